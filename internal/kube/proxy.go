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
	"time"

	"k8s.io/client-go/rest"

	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

// Proxy returns the config's proxy, or "" for a direct connection.
func (c Config) Proxy() fleet.ProxyURL { return fleet.ProxyURL(strings.TrimSpace(c.Cluster.ProxyURL)) }

// useProxy sends a client's connections through a proxy. The config's TLS settings must be in place.
func useProxy(config *rest.Config, address fleet.ProxyURL) error {
	proxy, err := url.Parse(string(address))
	if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) || proxy.Host == "" {
		return invalid("the kubeconfig's proxy-url must be an http, https or socks5 URL")
	}
	// net/http would hold the proxy's certificate to the cluster's CA and name. So it is given a plain proxy, on connections that are TLS already.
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

// proxyCredentials returns each form in which a proxy might repeat its user's credential.
func proxyCredentials(address fleet.ProxyURL) []string {
	proxy, err := url.Parse(string(address))
	if err != nil || proxy.User == nil {
		return nil
	}
	password, _ := proxy.User.Password()
	basic := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	return []string{basic, cmp.Or(password, proxy.User.Username())}
}
