package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// keyPair is the server's certificate. Each handshake reads its files, so a renewal needs no restart and no signal.
type keyPair struct {
	certFile, keyFile string
	log               *slog.Logger

	mu        sync.Mutex
	cert, key []byte // as last read
	current   *tls.Certificate
}

// tlsConfig returns nil for plain HTTP.
func tlsConfig(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	} else if certFile == "" || keyFile == "" {
		return nil, errors.New("give both --tls-cert and --tls-key, or neither")
	}
	pair := &keyPair{certFile: certFile, keyFile: keyFile, log: log}
	if err := pair.reload(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its key: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get}, nil
}

// get falls back to the last valid pair, because a renewal writes one file before the other.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.reload(); err != nil {
		p.log.Warn("the TLS files have changed and cannot be used, so the old certificate stays", "error", err)
	}
	return p.current, nil
}

// reload does nothing while the files are unchanged, so each problem is logged only once.
func (p *keyPair) reload() error {
	cert, err1 := os.ReadFile(p.certFile)
	key, err2 := os.ReadFile(p.keyFile)
	if p.current != nil && bytes.Equal(cert, p.cert) && bytes.Equal(key, p.key) {
		return nil
	}
	p.cert, p.key = cert, key
	if err := cmp.Or(err1, err2); err != nil {
		// Omit the path, because someone may have passed the key itself instead of a file name.
		return fmt.Errorf("a file cannot be read: %w", errors.Unwrap(err))
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err == nil {
		p.current = &pair
	}
	return err
}
