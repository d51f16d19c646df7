package sim

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Host runs the simulators. It serves every API server from one TLS listener on loopback, each under its own path.
type Host struct {
	Tick       time.Duration // the time between two steps of a controller
	Address    string        // of the TLS listener
	CA         []byte        // in PEM
	Mux        *http.ServeMux
	Middleware func(http.Handler) http.Handler // wraps every simulated API

	servers []*http.Server
	serving sync.WaitGroup

	// Controllers hold stepping for reading, so that Close can wait for the steps under way.
	stepping sync.RWMutex
	closed   bool
	timers   sync.Map // a set of *time.Timer
}

// Start returns a host that listens until Close.
func Start(tick time.Duration, middleware func(http.Handler) http.Handler) (*Host, error) {
	cert, ca, err := SelfSigned()
	if err != nil {
		return nil, fmt.Errorf("make the sandbox's certificate: %w", err)
	}
	h := &Host{Tick: tick, CA: ca, Mux: http.NewServeMux(), Middleware: middleware}
	h.Address, err = h.Listen(middleware(h.Mux), func(s *http.Server) {
		s.TLSConfig = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	})
	return h, err
}

// Listen serves on a free loopback port until Close, in plain HTTP unless an option sets a TLSConfig.
func (h *Host) Listen(handler http.Handler, options ...func(*http.Server)) (address string, err error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("start the sandbox: %w", err)
	}
	// The error log is discarded because clients that give up during a handshake are routine here.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	for _, option := range options {
		option(server)
	}
	serve := server.Serve
	if server.TLSConfig != nil {
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	h.servers = append(h.servers, server)
	h.serving.Go(func() {
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the sandbox stopped serving", "error", err)
		}
	})
	return listener.Addr().String(), nil
}

// RunStep runs one step of a controller while it holds mu, unless the host is closed.
func (h *Host) RunStep(mu *sync.Mutex, step func()) {
	h.stepping.RLock()
	defer h.stepping.RUnlock()
	mu.Lock()
	defer mu.Unlock()
	if !h.closed {
		step()
	}
}

// NewTimer returns a stopped timer that runs step. Close stops it too, since a running one keeps the whole simulation in memory.
func (h *Host) NewTimer(step func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, step)
	timer.Stop()
	h.timers.Store(timer, nil)
	return timer
}

// Close stops the controllers and cuts every connection.
func (h *Host) Close() {
	h.stepping.Lock()
	h.closed = true
	h.stepping.Unlock()
	for _, server := range h.servers {
		if err := server.Close(); err != nil {
			slog.Error("closing the sandbox", "error", err)
		}
	}
	h.serving.Wait()
	for timer := range h.timers.Range {
		timer.(*time.Timer).Stop()
	}
}

// SelfSigned makes a self-signed certificate for loopback, and also returns it in PEM as the CA.
func SelfSigned() (_ tls.Certificate, ca []byte, _ error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	cert := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sandbox"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(10, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, private.Public(), private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
