package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
)

// ProxyConfig describes the reverse proxies between browsers and the server. The zero value means that there are none.
type ProxyConfig struct {
	URL     string         // the external URL, without a path
	Trusted []netip.Prefix // the proxies whose forwarded headers are trusted
}

func (p ProxyConfig) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(p.Trusted, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func peer(r *http.Request) netip.Addr { return parseAddress(r.RemoteAddr) }

// parseAddress accepts an address with or without a port, since proxies send both. Anything else gives the zero Addr.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

// client returns the client's address. It reads X-Forwarded-For from the right, only through trusted proxies.
// The client controls the earlier entries, and could use them to evade the sign-in rate limit.
func (p ProxyConfig) client(r *http.Request) string {
	address := peer(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values(echo.HeaderXForwardedFor), ","), ",")) {
		before := parseAddress(hop)
		if !p.trusts(address) || !before.IsValid() {
			break
		}
		address = before
	}
	return address.String()
}

// scheme returns the scheme that the browser uses. It only decides whether cookies are Secure.
func (p ProxyConfig) scheme(r *http.Request) string {
	switch from := peer(r); {
	// A page served over plain HTTP, as through a port-forward, could not use a Secure cookie.
	case strings.HasPrefix(p.URL, "https:") && !strings.HasPrefix(r.Header.Get(echo.HeaderOrigin), "http:"):
		return "https"
	case len(p.Trusted) == 0: // any private address may then claim HTTPS, which only makes its own cookie stricter
		return echo.ExtractSchemeFromHeaders()(r)
	case p.trusts(from):
		return echo.ExtractSchemeFromHeaders(echo.TrustIPRange(&net.IPNet{IP: from.AsSlice(), Mask: net.CIDRMask(from.BitLen(), from.BitLen())}))(r)
	}
	return echo.ExtractSchemeDirect()(r)
}

// isOrigin reports whether a request comes from a page at the external URL, even if a proxy has rewritten its Host.
func (p ProxyConfig) isOrigin(r *http.Request) bool {
	return p.URL != "" && strings.EqualFold(r.Header.Get(echo.HeaderOrigin), p.URL)
}

// mayOpenSocket allows Slipway's own pages, and programs, which send no Origin.
func (p ProxyConfig) mayOpenSocket(r *http.Request) bool {
	if len(r.Header.Values(echo.HeaderOrigin)) == 0 || p.isOrigin(r) {
		return true
	}
	origin, err := url.Parse(r.Header.Get(echo.HeaderOrigin))
	return err == nil && strings.EqualFold(origin.Host, r.Host)
}
