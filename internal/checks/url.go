package checks

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/publicsuffix"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

var (
	scheme   = regexp.MustCompile(`(?i)^https?://`)
	dnsLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	// fixedDomain matches what follows a host's last placeholder: the rest of its DNS label, a domain that is no IP address, and a port.
	fixedDomain = regexp.MustCompile(`^[A-Za-z0-9-]*\.((?:[A-Za-z0-9-]+\.)+[A-Za-z][A-Za-z0-9-]*)\.?(?::\d+)?(?:[/?]|$)`)
)

// ValidateURL checks a check's URL and the places of its placeholders. Its errors never quote the URL.
func ValidateURL(text string, hasToken bool) error {
	values, err := sampleValues(text)
	if err != nil {
		return err
	}
	u, err := fillURL(text, values)
	switch {
	case err != nil:
		return err
	case display.HasCredential(u.String()):
		return errors.New("it must hold no password, token or key: use tokenFromEnv")
	case hasToken && u.Scheme != "https" && !fleet.IsLoopback(u.Hostname()):
		return errors.New("it must start with https://, since a token is sent over http:// on loopback only")
	}
	return nil
}

// fillURL escapes each value for its part of the URL. An escaped value holds no / or ?, so only the config decides where a part begins.
func fillURL(text string, values map[string]string) (*url.URL, error) {
	start := scheme.FindString(text)
	if start == "" {
		return nil, errors.New("it must start with https:// or http://")
	}
	var filled, afterHostValue string
	rest := text[len(start):]
	for span := fleet.Placeholder.FindStringIndex(rest); span != nil; span = fleet.Placeholder.FindStringIndex(rest) {
		value, err := lookUp(rest[span[0]:span[1]], values)
		if err != nil {
			return nil, err
		}
		switch filled, rest = filled+rest[:span[0]], rest[span[1]:]; {
		case strings.Contains(filled, "?"):
			filled += url.QueryEscape(value)
		case strings.Contains(filled, "/"):
			filled += url.PathEscape(value)
		case dnsLabel.MatchString(value):
			filled, afterHostValue = filled+value, rest+"/"
		default:
			return nil, fmt.Errorf("%q cannot be in a host name, which takes only letters, digits and -", display.Sanitize(value))
		}
	}
	u, err := parseURL(start + filled + rest)
	if afterHostValue != "" && (err != nil || !staysInDomain(u.Hostname(), afterHostValue)) {
		return nil, errors.New("a placeholder cannot choose the domain or the port: put it before a domain of your own, as in https://{{cluster}}.example.com")
	}
	return u, err
}

// staysInDomain reports whether the config's own text holds all of the domain that someone has registered.
func staysInDomain(host, afterValue string) bool {
	fixed := fixedDomain.FindStringSubmatch(afterValue)
	registered, err := publicsuffix.EffectiveTLDPlusOne(strings.TrimSuffix(host, "."))
	return fixed != nil && err == nil && strings.HasSuffix("."+strings.ToLower(fixed[1]), "."+registered)
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) || strings.Contains(text, "#") {
		return nil, errors.New("it must be a whole URL, without spaces or #")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("its port must be between 1 and 65535")
	}
	// Many proxies decode a path before they resolve its dots, so an escaped slash counts too.
	segments := strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' || r == '\\' })
	if slices.Contains(segments, ".") || slices.Contains(segments, "..") {
		return nil, errors.New("its path must not have . or .. as a segment")
	}
	// With a character such as | in the path, net/url would drop our escapes and write %2F as a slash.
	if u.RawPath != "" && u.EscapedPath() != u.RawPath {
		return nil, errors.New("its path has a character that must be percent-encoded")
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}
