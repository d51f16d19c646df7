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

// Endpoint is a receiver with the means to reach it.
type Endpoint struct {
	Receiver notice.Receiver
	URL      URL
	Secret   Secret // only a webhook has one
}

// URL is where a receiver listens. It is behind a pointer, so printing or encoding it shows nothing.
type URL struct{ text *string }

// ParseURL takes https, or http on this machine. Its errors do not quote the text.
func ParseURL(text string) (URL, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return URL{}, errors.New("it must be a whole URL that starts with https://, without spaces")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return URL{}, errors.New("its port must be between 1 and 65535")
	}
	u.Host = strings.ToLower(u.Host) // or a notice for LocalHost would go through the proxy
	if u.Scheme != "https" && (u.Scheme != "http" || !fleet.IsLoopback(u.Hostname())) {
		return URL{}, errors.New("it must start with https://, since http:// is allowed on loopback only")
	}
	return URL{new(u.String())}, nil
}

// Secret signs what a webhook is sent. Like a URL, it cannot be printed.
type Secret struct{ key *string }

// ParseSecret reads a secret as Standard Webhooks writes one: whsec_, which may be left out, and 24 to 64 bytes in base64.
func ParseSecret(text string) (Secret, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), "whsec_"))
	if err != nil || len(key) < 24 || len(key) > 64 {
		return Secret{}, errors.New(`it must be whsec_ and then 24 to 64 random bytes in base64: make one with echo "whsec_$(openssl rand -base64 32)"`)
	}
	return Secret{new(string(key))}, nil
}
