// Package sandbox simulates a fleet of Kubernetes clusters for the demo and for tests.
//
// Every cluster is an API server on loopback that ordinary client-go can use. Management
// clusters also run simulated Cluster API controllers, which roll machines and mislead in the
// ways the real ones do: status lags, and counts look complete before a roll has begun.
// Package anywhere adds the controllers of managed etcd and EKS Anywhere.
// A simulated AWS, which the ordinary SDK can use, holds VPCs, secrets and EKS clusters.
package sandbox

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
	"sync/atomic"
	"time"
)

// Sandbox serves any number of clusters from one listener, each under its own path, and AWS from another.
type Sandbox struct {
	tick    time.Duration
	address string
	ca      []byte // PEM
	mux     *http.ServeMux
	aws     *AWS
	servers []*http.Server
	serving sync.WaitGroup
	wire    atomic.Pointer[Wire]

	// Controllers hold stepping for reading, so that Close can wait for the steps under way.
	stepping sync.RWMutex
	closed   bool
}

// Start returns an empty sandbox whose controllers take one step per tick.
// Upgrading three control plane machines and three workers takes about 30 steps.
func Start(tick time.Duration) (*Sandbox, error) {
	cert, err := selfSigned()
	if err != nil {
		return nil, fmt.Errorf("make the sandbox's certificate: %w", err)
	}
	s := &Sandbox{
		tick: tick,
		ca:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		mux:  http.NewServeMux(),
		aws:  newAWS(),
	}
	s.aws.sandbox = s
	if s.address, err = s.listen(s.mux, &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}); err != nil {
		return nil, err
	}
	awsAddress, err := s.listen(http.HandlerFunc(s.aws.serve), nil)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.aws.URL = "http://" + awsAddress
	return s, nil
}

// listen serves on a free loopback port until Close, in plain HTTP if secure is nil.
func (s *Sandbox) listen(handler http.Handler, secure *tls.Config) (address string, err error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("start the sandbox: %w", err)
	}
	server := &http.Server{
		Handler:           s.behindWire(handler),
		TLSConfig:         secure,
		ReadHeaderTimeout: time.Minute,
		// Clients that give up during a handshake are routine here.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	serve := server.Serve
	if secure != nil {
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	s.servers = append(s.servers, server)
	s.serving.Go(func() {
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the sandbox stopped serving", "error", err)
		}
	})
	return listener.Addr().String(), nil
}

// Close stops the controllers and cuts every connection.
func (s *Sandbox) Close() {
	s.stepping.Lock()
	s.closed = true
	s.stepping.Unlock()
	for _, server := range s.servers {
		if err := server.Close(); err != nil {
			slog.Error("closing the sandbox", "error", err)
		}
	}
	s.serving.Wait()
}

// AddStandalone adds a cluster without Cluster API. Its first Node is the control plane.
func (s *Sandbox) AddStandalone(name, version string, nodes int) *Server {
	server := s.newServer(name, version, builtin)
	server.furnish(nodes)
	return server
}

// selfSigned makes a certificate for loopback that is its own authority.
func selfSigned() (tls.Certificate, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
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
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}
