package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func tokenClaiming(claims string) string {
	return "token: e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func certificateUntil(end time.Time) string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: end}
	cert := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return fmt.Sprintf("client-certificate-data: %s, client-key-data: %s",
		pemData("CERTIFICATE", cert), pemData("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(key))))
}

func TestAnInspectionSaysWhenTheCredentialExpires(t *testing.T) {
	server := serveObjects(t, smallCluster)
	early, late, unknown := time.Unix(1_800_000_000, 0), time.Unix(1_900_000_000, 0), time.Time{}
	for _, c := range []struct {
		name, user string
		want       time.Time
	}{
		{"a certificate", certificateUntil(early), early},
		{"a JWT", tokenClaiming(`{"exp": 1800000000}`), early},
		{"a JWT with a fraction", tokenClaiming(`{"exp": 1800000000.5}`), early},
		{"a JWT before a certificate", tokenClaiming(`{"exp": 1800000000}`) + ", " + certificateUntil(late), early},
		{"a certificate before a JWT", tokenClaiming(`{"exp": 1900000000}`) + ", " + certificateUntil(early), early},
		{"a certificate beside a JWT without an end", tokenClaiming(`{}`) + ", " + certificateUntil(late), late},
		{"a certificate without an end", certificateUntil(time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)), unknown},
		{"an opaque token", someToken, unknown},
		{"a bootstrap token", "token: abcdef.0123456789abcdef", unknown},
		{"three parts that are no JWT", "token: a.b.c", unknown},
		{"a JWT without an end", tokenClaiming(`{"sub": "slipway"}`), unknown},
		{"an end in words", tokenClaiming(`{"exp": "soon"}`), unknown},
		{"an end in milliseconds", tokenClaiming(`{"exp": 1800000000000}`), unknown},
		{"an end past all integers", tokenClaiming(`{"exp": 1e300}`), unknown},
		{"a negative end", tokenClaiming(`{"exp": -1e12}`), unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			report, _, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), c.user)})
			must(t, err)
			wantEqual(t, report.CredentialExpires, c.want)
		})
	}
}
