package kube

import (
	"encoding/base64"
	"net/http"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"slipway/internal/calls"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

// transport sends a client's requests. It signs each with a current token, puts it in the
// metrics, limits the size of the answer, and keeps the credentials out of that.
type transport struct {
	config *rest.Config
	proxy  fleet.ProxyURL
	token  fleet.TokenSource // nil if the config has the credentials

	mu sync.Mutex
	// base is client-go's transport, which pings a silent HTTP/2 connection and closes it if it is dead.
	// It is nil while the client is not in use, since it takes more memory than all the rest.
	base http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	// client-go shares no connections between configurations with a proxy function, so loopback.Proxy is not
	// used for all. The environment's proxy needs no check: net/http never takes it to loopback.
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
			// The caller must not take this for the API server's refusal: the request was never sent.
			return nil, fleet.CauseOf(err).Errorf(fault.Unavailable, "%s", fault.MessageOf(err))
		}
		r = utilnet.CloneRequest(r)
		r.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := calls.Kubernetes.Do(r, base.RoundTrip)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		answer.Body = limitBody(r, answer.Body)
	}
	basic := base64.StdEncoding.EncodeToString([]byte(t.config.Username + ":" + t.config.Password))
	return calls.RedactResponse(answer, append(proxyCredentials(t.proxy), token, t.config.Password, basic)...)
}

func (t *transport) connect() (_ http.RoundTripper, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == nil {
		t.base, err = rest.TransportFor(t.config)
	}
	return t.base, err
}

// disconnect closes the idle connections. Requests and watches under way go on, and the next request connects again.
func (t *transport) disconnect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base != nil {
		utilnet.CloseIdleConnectionsFor(t.base)
		t.base = nil
	}
}
