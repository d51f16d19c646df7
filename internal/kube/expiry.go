package kube

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// never is where an expiry stops being one. X.509 says "no end" with the year 9999, and JSON can hold no later time.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// credentialExpires returns when the first of the client's credentials ends, or zero if none says.
func (c *Client) credentialExpires() time.Time {
	end := tokenExpires(c.config.BearerToken)
	if pair, err := tls.X509KeyPair(c.config.CertData, c.config.KeyData); err == nil && pair.Leaf.NotAfter.Before(end) {
		end = pair.Leaf.NotAfter
	}
	if end.Equal(never) {
		return time.Time{}
	}
	return end.UTC()
}

// tokenExpires reads the exp claim of a JWT. It leaves the signature to the server, which has the key.
func tokenExpires(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return never
	}
	var claims struct {
		Exp float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 || claims.Exp > float64(never.Unix()) {
		return never
	}
	return time.Unix(int64(claims.Exp), 0)
}
