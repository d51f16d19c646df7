//go:build e2e

package bench

import (
	"bytes"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

// link is a TCP proxy on loopback that stands for a slow network. It may be changed while it is in use.
type link struct {
	roundTrip     atomic.Int64 // a time.Duration
	bitsPerSecond atomic.Int64 // for each connection and direction; zero means no limit
	received      atomic.Int64 // bytes from the servers
}

// carry returns a kubeconfig that reaches the same server over the link.
func (l *link) carry(b *testing.B, kubeconfig []byte) []byte {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	must(b, err)
	server, err := url.Parse(config.Host)
	must(b, err)
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { must(b, listener.Close()) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.connect(b, client, server.Host)
		}
	}()
	return bytes.ReplaceAll(kubeconfig, []byte(server.Host), []byte(listener.Addr().String()))
}

func (l *link) connect(b *testing.B, client net.Conn, address string) {
	time.Sleep(time.Duration(l.roundTrip.Load())) // TCP's handshake
	server, err := new(net.Dialer).DialContext(b.Context(), "tcp", address)
	if err != nil {
		_ = client.Close() // that tells the client
		return
	}
	go l.forward(server, client, new(atomic.Int64))
	l.forward(client, server, &l.received)
}

// forward delivers each packet half a round trip after the link has had time to send it.
func (l *link) forward(to, from net.Conn, count *atomic.Int64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices a connection that has ended
		}
	}()
	var sent time.Time
	for buffer := make([]byte, 16<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if now := time.Now(); now.After(sent) {
			sent = now
		}
		if rate := l.bitsPerSecond.Load(); rate > 0 {
			sent = sent.Add(time.Duration(n) * 8 * time.Second / time.Duration(rate))
		}
		count.Add(int64(n))
		inFlight <- packet{bytes.Clone(buffer[:n]), sent.Add(time.Duration(l.roundTrip.Load()) / 2)}
	}
}
