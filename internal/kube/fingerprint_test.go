package kube

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFingerprintVouchesOnlyForWhatTheConnectionChecks(t *testing.T) {
	server := serveObjects(t, nil)
	own := clientOf(t, server).fingerprint()
	if own.Address != server.URL || own.Authority == "" || own.Credentials == "" || strings.Contains(fmt.Sprint(own), canary) {
		t.Fatalf("got %+v", own)
	}
	ca := "certificate-authority-data: " + pemData("CERTIFICATE", server.Certificate().Raw)
	for name, c := range map[string]struct {
		cluster, user                   string
		address, authority, credentials bool
	}{
		"another address":  {`server: "https://127.0.0.1:1", ` + ca, someToken, false, true, true},
		"another token":    {trusting(server), "token: other", true, true, false},
		"a proxy":          {trusting(server) + `, proxy-url: "http://127.0.0.1:1"`, someToken, false, true, true},
		"another TLS name": {trusting(server) + ", tls-server-name: other", someToken, false, true, true},
		"plain HTTP":       {`server: "http://127.0.0.1:1", ` + ca, someToken, false, false, true},
		"no verification":  {`server: "https://127.0.0.1:1", insecure-skip-tls-verify: true`, someToken, false, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			got := clientFrom(t, kubeconfigWith(c.cluster, c.user)).fingerprint()
			wantEqual(t, []bool{got.Address == own.Address, got.Authority == own.Authority, got.Credentials == own.Credentials}, []bool{c.address, c.authority, c.credentials})
		})
	}
}
