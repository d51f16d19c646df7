package notify

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"slipway/internal/fleet"
	"slipway/internal/notice"
)

// Endpoint is a receiver with its URL and secret.
type Endpoint struct {
	Receiver notice.Receiver
	URL      URL
	Secret   Secret // only a webhook has one
}

// URL is a receiver's address. The text is behind a pointer, so that printing or encoding a URL does not reveal it.
type URL struct{ text *string }

// ParseURL accepts https, or http on loopback. Its errors never quote the URL.
func ParseURL(text string) (URL, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return URL{}, errors.New("it must be a whole URL that starts with https://, without spaces")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return URL{}, errors.New("its port must be between 1 and 65535")
	}
	u.Host = strings.ToLower(u.Host) // otherwise a notice for LocalHost would go through the proxy
	if u.Scheme != "https" && (u.Scheme != "http" || !fleet.IsLoopback(u.Hostname())) {
		return URL{}, errors.New("it must start with https://, since http:// is allowed on loopback only")
	}
	return URL{new(u.String())}, nil
}

// Secret signs webhook payloads. Like a URL, it cannot be printed.
type Secret struct{ key *string }

// ParseSecret parses a Standard Webhooks secret: an optional whsec_ prefix, then 24 to 64 bytes in base64.
func ParseSecret(text string) (Secret, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), "whsec_"))
	if err != nil || len(key) < 24 || len(key) > 64 {
		return Secret{}, errors.New(`it must be whsec_ and then 24 to 64 random bytes in base64: make one with echo "whsec_$(openssl rand -base64 32)"`)
	}
	return Secret{new(string(key))}, nil
}
