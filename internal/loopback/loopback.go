// Package loopback keeps a process from reaching beyond its own machine. The demo and the tests use it.
//
// Go has no hook that sees every connection, so every HTTP client except the default one gets its proxy from [Proxy]
// or calls [Check] for each request. Neither has any effect until [Only] is called.
package loopback

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"slipway/internal/fleet"
)

// Variable is the environment variable that makes any slipway command call [Only].
const Variable = "SLIPWAY_LOOPBACK_ONLY"

// ErrRefused is the cause of every refusal.
var ErrRefused = errors.New("this process reaches loopback only")

var (
	confine  sync.Once
	confined atomic.Bool
)

// Only refuses any address but loopback, and any DNS query, for the rest of the process's life.
// The first call must come before anything dials.
func Only() {
	confine.Do(func() {
		confined.Store(true)
		// Go's own resolver still finds localhost in the hosts file.
		net.DefaultResolver.PreferGo = true
		net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, ErrRefused }
		transport := http.DefaultTransport.(*http.Transport)
		transport.Proxy = Proxy(transport.Proxy)
	})
}

// Check returns an error if the process may not reach the URL's host.
func Check(u *url.URL) error {
	if !confined.Load() || fleet.IsLoopback(u.Hostname()) {
		return nil
	}
	return &net.OpError{Op: "dial", Net: u.Host, Err: ErrRefused}
}

// ProxyFunc is how net/http, client-go and gorilla/websocket choose the proxy for a request. Nil chooses none.
type ProxyFunc = func(*http.Request) (*url.URL, error)

// Proxy checks both the request's host and the proxy that choose picks. A transport calls it before each request,
// including redirects. Checking only the dialled address is not enough, since a proxy on loopback can forward anywhere.
func Proxy(choose ProxyFunc) ProxyFunc {
	return func(r *http.Request) (*url.URL, error) {
		if err := Check(r.URL); err != nil || choose == nil {
			return nil, err
		}
		proxy, err := choose(r)
		if err != nil || proxy == nil {
			return nil, err
		}
		return proxy, Check(proxy)
	}
}
