package fleet

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/fault"
)

// ProxyURL is the proxy for an API server. It prints without its user and password, which are credentials.
type ProxyURL string

// NoProxy asks for a direct connection where the account has a default proxy.
const NoProxy ProxyURL = "none"

const maxProxyURL = 2000

var proxyHost = regexp.MustCompile(`^([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?$`)

// ParseProxyURL reads a proxy as a person typed it. Empty text gives none. No error quotes the text, which may hold a password.
func ParseProxyURL(typed string) (ProxyURL, error) {
	text := strings.TrimSpace(typed)
	switch {
	case text == "" || strings.EqualFold(text, string(NoProxy)):
		return ProxyURL(strings.ToLower(text)), nil
	case len(text) > maxProxyURL:
		return "", fault.Errorf(fault.Invalid, "the proxy URL is longer than the limit of 2,000 characters")
	case !strings.Contains(text, "://"): // as curl reads it
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || !proxyHost.MatchString(strings.ToLower(u.Host)) || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", fault.Errorf(fault.Invalid, "the proxy URL must be a host and a port with no path, such as proxy.internal:3128: "+
			"a user and a password go before the host, percent-encoded")
	}
	if !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return "", fault.Errorf(fault.Invalid, "the proxy URL must start with http://, https:// or socks5://")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", fault.Errorf(fault.Invalid, "the port of the proxy URL must be from 1 to 65535")
	}
	// Go lets a SOCKS proxy resolve host names with either scheme.
	clean := url.URL{Scheme: strings.Replace(u.Scheme, "socks5h", "socks5", 1), User: u.User, Host: strings.ToLower(u.Host)}
	return ProxyURL(clean.String()), nil
}

// Redacted returns the proxy without its user and password.
func (p ProxyURL) Redacted() ProxyURL {
	if p == NoProxy {
		return p
	}
	u, err := url.Parse(string(p))
	if err != nil || u.Host == "" {
		return ""
	}
	return ProxyURL(u.Scheme + "://" + u.Host)
}

func (p ProxyURL) String() string { return string(p.Redacted()) }

// MarshalText keeps the credential out of JSON, the database and structured logs.
func (p ProxyURL) MarshalText() ([]byte, error) { return []byte(p.String()), nil }
