package forge

import (
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// ParsePrivateKey checks a GitHub App's private key, and returns it with clean lines.
func ParsePrivateKey(pem string) (fleet.BearerToken, error) {
	// An environment variable often holds the key with \n spelled out, and a pasted one is often indented.
	var clean strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(pem, "\ufeff"), `\n`, "\n")) {
		if line = strings.TrimSpace(line); line != "" {
			clean.WriteString(line + "\n")
		}
	}
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(clean.String())); err != nil {
		return "", fault.Errorf(fault.Invalid, "the private key is not an RSA key in PEM without a passphrase; use the whole .pem file that GitHub generates in the app's settings")
	}
	return fleet.BearerToken(clean.String()), nil
}
