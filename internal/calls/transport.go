package calls

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"slipway/internal/loopback"
)

const maxHeaders = 64 << 10

// NewTransport returns a transport to a server that the config names. A CA, in PEM, is trusted in place of the system's.
func NewTransport(ca string) *http.Transport {
	transport := &http.Transport{Proxy: loopback.Proxy(http.ProxyFromEnvironment), MaxResponseHeaderBytes: maxHeaders}
	if ca != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(ca)) // with none, nothing is trusted
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return transport
}
