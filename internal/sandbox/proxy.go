package sandbox

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Proxy is an HTTP proxy inside a VPC. It takes CONNECT, with a password, and only to the private endpoints.
type Proxy struct {
	Address, Password string

	// Tunnels counts the connections that it has passed on, and Bytes what their clients sent.
	// Bypasses counts the connections that tried a private endpoint directly.
	Tunnels, Bytes, Bypasses atomic.Int64

	sandbox *Sandbox
	private string // the address that private endpoints have
}

// AddProxy starts a proxy, which lasts until the sandbox is closed.
func (s *Sandbox) AddProxy() *Proxy {
	p := &Proxy{sandbox: s, Password: rand.Text()}
	p.Address = p.listen(&http.Server{Handler: http.HandlerFunc(p.serve), ReadHeaderTimeout: time.Minute})
	// The port stays taken, so that nothing else can come to answer there.
	p.private = p.listen(&http.Server{ReadHeaderTimeout: time.Minute, ConnState: func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.Bypasses.Add(1)
			_ = conn.Close()
		}
	}})
	return p
}

// listen keeps the server off the sandbox's wire, which is for whole requests.
func (p *Proxy) listen(server *http.Server) (address string) {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	p.sandbox.servers = append(p.sandbox.servers, server)
	p.sandbox.serving.Go(func() { _ = server.Serve(listener) })
	return listener.Addr().String()
}

// URL returns the proxy's URL, with its user and password.
func (p *Proxy) URL() string { return "http://slipway:" + p.Password + "@" + p.Address }

// Hide gives a cluster a private endpoint, which answers only through the proxy.
func (p *Proxy) Hide(c *EKSCluster) {
	c.aws.locked(func() { c.private, c.endpoint = true, strings.Replace(c.Endpoint(), p.sandbox.address, p.private, 1) })
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	answer := func(status int, words string) { _, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n\r\n", status, words) }
	switch given := r.Header.Get("Proxy-Authorization"); {
	case given != "Basic "+base64.StdEncoding.EncodeToString([]byte("slipway:"+p.Password)):
		answer(http.StatusProxyAuthRequired, "Proxy Authentication Required "+given) // a careless proxy repeats what it was given
		return
	case r.Method != http.MethodConnect || r.Host != p.private:
		answer(http.StatusForbidden, "Forbidden")
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", p.sandbox.address)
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
