package kube

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"slipway/internal/calls"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

// transport sends a client's requests. It adds a current token, records metrics,
// limits the size of the response, and redacts the credentials from it.
type transport struct {
	config *rest.Config
	proxy  fleet.ProxyURL
	token  fleet.TokenSource // nil if the config has the credentials

	mu sync.Mutex
	// base is client-go's transport, which pings a silent HTTP/2 connection and closes it if it is dead.
	// It is nil while the client is idle, since it takes most of a client's memory.
	base http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	// Setting loopback.Proxy on every config would stop client-go from sharing connections, so the check is made here.
	// The environment's proxy needs no check: net/http never uses it for loopback addresses.
	if err := loopback.Check(r.URL); err != nil {
		return nil, err
	}
	base, err := t.connect()
	if err != nil {
		return nil, err
	}
	token := t.config.BearerToken
	if t.token != nil {
		if token, err = t.token.Token(r.Context()); err != nil {
			// This is Unavailable, not a refusal by the API server: the request was never sent.
			return nil, fleet.CauseOf(err).Errorf(fault.Unavailable, "%s", fault.MessageOf(err))
		}
		r = utilnet.CloneRequest(r)
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := calls.Kubernetes.Do(r, base.RoundTrip)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		response.Body = limitBody(r, response.Body)
	}
	basic := base64.StdEncoding.EncodeToString([]byte(t.config.Username + ":" + t.config.Password))
	return calls.RedactResponse(response, append(proxyCredentials(t.proxy), token, t.config.Password, basic)...)
}

func (t *transport) connect() (_ http.RoundTripper, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == nil {
		t.base, err = rest.TransportFor(t.config)
	}
	return t.base, err
}

// Close closes the idle connections. Requests and watches under way go on, and the next request connects again.
func (t *transport) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base != nil {
		utilnet.CloseIdleConnectionsFor(t.base)
		t.base = nil
	}
}

// Proxy returns the config's proxy, or "" for a direct connection.
func (c Config) Proxy() fleet.ProxyURL { return fleet.ProxyURL(strings.TrimSpace(c.Cluster.ProxyURL)) }

// useProxy sends a client's connections through a proxy. The config's TLS settings must be in place.
func useProxy(config *rest.Config, address fleet.ProxyURL) error {
	proxy, err := url.Parse(string(address))
	if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) || proxy.Host == "" {
		return invalid("the kubeconfig's proxy-url must be an http, https or socks5 URL")
	}
	// net/http would verify the proxy's certificate against the cluster's CA and name. So it gets a plain HTTP proxy, and Dial does the TLS.
	if proxy.Scheme == "https" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return err
		}
		roots.AppendCertsFromPEM(config.CAData)
		verify := &tls.Config{RootCAs: roots, InsecureSkipVerify: config.Insecure} //nolint:gosec // only if the kubeconfig asks
		config.Dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: 30 * time.Second}, Config: verify}).DialContext
		proxy.Scheme, proxy.Host = "http", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443"))
	}
	config.Proxy = loopback.Proxy(http.ProxyURL(proxy))
	return nil
}

// proxyCredentials returns each form in which a proxy might echo its credentials.
func proxyCredentials(address fleet.ProxyURL) []string {
	proxy, err := url.Parse(string(address))
	if err != nil || proxy.User == nil {
		return nil
	}
	password, _ := proxy.User.Password()
	basic := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	return []string{basic, cmp.Or(password, proxy.User.Username())}
}
