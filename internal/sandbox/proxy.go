package sandbox

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/sandbox/sim"
)

// Proxy is an HTTP proxy inside a VPC. It requires a password, and accepts CONNECT only to private endpoints.
type Proxy struct {
	Address, Password string

	// Tunnels counts the connections that it has forwarded, and Bytes what their clients sent. Bypasses counts direct connections to a private endpoint.
	Tunnels, Bytes, Bypasses atomic.Int64

	sandbox *Sandbox
	private string // the address that private endpoints have
}

// AddProxy starts a proxy, which lasts until the sandbox is closed.
func (s *Sandbox) AddProxy() *Proxy {
	p := &Proxy{sandbox: s, Password: rand.Text()}
	p.Address = sim.Must(s.Listen(http.HandlerFunc(p.serve)))
	// Keep the private port open, so that no other process can take it.
	p.private = sim.Must(s.Listen(http.NotFoundHandler(), func(server *http.Server) { server.ConnState = p.rejectBypass }))
	return p
}

func (p *Proxy) rejectBypass(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		p.Bypasses.Add(1)
		_ = conn.Close()
	}
}

// URL returns the proxy's URL, with its user and password.
func (p *Proxy) URL() string { return "http://slipway:" + p.Password + "@" + p.Address }

// Hide gives a cluster a private endpoint, which answers only through the proxy.
func (p *Proxy) Hide(c *awssim.EKSCluster) { c.MakePrivate(p.private) }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	answer := func(status int, words string) { _, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n\r\n", status, words) }
	switch given := r.Header.Get("Proxy-Authorization"); {
	case given != "Basic "+base64.StdEncoding.EncodeToString([]byte("slipway:"+p.Password)):
		answer(http.StatusProxyAuthRequired, "Proxy Authentication Required "+given) // echo the credentials, as a careless proxy might
		return
	case r.Method != http.MethodConnect || r.Host != p.private:
		answer(http.StatusForbidden, "Forbidden")
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", p.sandbox.Address)
	if err != nil {
		answer(http.StatusBadGateway, "Bad Gateway")
		return
	}
	p.Tunnels.Add(1)
	answer(http.StatusOK, "Connection established")
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	_, _ = io.Copy(counting{server, &p.Bytes}, buffered)
	_ = server.Close()
}

type counting struct {
	io.Writer
	bytes *atomic.Int64
}

func (c counting) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	return c.Writer.Write(data)
}
