package kube

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"slipway/internal/fleet"
)

// noExpiry is the expiry of a credential that has none. X.509 uses the year 9999 for that, and JSON can hold no later time.
var noExpiry = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// credentialExpires returns the earliest expiry of the client's credentials, or zero if none has one.
func (c *Client) credentialExpires() time.Time {
	end := tokenExpires(c.config.BearerToken)
	if pair, err := tls.X509KeyPair(c.config.CertData, c.config.KeyData); err == nil && pair.Leaf.NotAfter.Before(end) {
		end = pair.Leaf.NotAfter
	}
	if end.Equal(noExpiry) {
		return time.Time{}
	}
	return end.UTC()
}

// tokenExpires reads the exp claim of a JWT, without verifying the signature.
func tokenExpires(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return noExpiry
	}
	var claims struct {
		Exp float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 || claims.Exp > float64(noExpiry.Unix()) {
		return noExpiry
	}
	return time.Unix(int64(claims.Exp), 0)
}

func (c *Client) fingerprint() fleet.Fingerprint {
	var f fleet.Fingerprint
	if c.config.Proxy == nil && c.config.ServerName == "" {
		f.Address = fleet.EndpointKey(c.config.Host)
	}
	// Over plain HTTP, or without verification, the kubeconfig's CA proves nothing.
	if strings.HasPrefix(c.config.Host, "https://") && !c.config.Insecure {
		f.Authority = digest(pemBlocks(c.config.CAData))
	}
	// A password is left out, since it could be guessed from its hash.
	f.Credentials = digest(c.config.BearerToken + pemBlocks(c.config.KeyData))
	return f
}

// pemBlocks returns a canonical form of PEM data, whatever its order, duplicates and formatting.
func pemBlocks(text []byte) string {
	var blocks []string
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, string(block.Bytes))
	}
	slices.Sort(blocks)
	return strings.Join(slices.Compact(blocks), "")
}

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
