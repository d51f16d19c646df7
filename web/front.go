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

// Front is what stands between browsers and the server. The zero Front is nothing.
type Front struct {
	URL     string         // where people open Slipway, with no path
	Proxies []netip.Prefix // whose word on a request counts
}

func (f Front) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(f.Proxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

func peer(r *http.Request) netip.Addr { return parseAddress(r.RemoteAddr) }

// parseAddress takes an address with or without a port, as proxies write both. Anything else is the zero Addr.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

// client follows X-Forwarded-For back for as long as a trusted proxy vouches for it.
// What lies before that is the caller's own word, and would let anyone dodge the sign-in limit.
func (f Front) client(r *http.Request) string {
	address := peer(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values(echo.HeaderXForwardedFor), ","), ",")) {
		before := parseAddress(hop)
		if !f.trusts(address) || !before.IsValid() {
			break
		}
		address = before
	}
	return address.String()
}

// scheme says whether the browser speaks HTTPS, which decides only if its cookie is Secure.
func (f Front) scheme(r *http.Request) string {
	switch from := peer(r); {
	// A form from a plain page, as through a port-forward, would never get a Secure cookie back.
	case strings.HasPrefix(f.URL, "https:") && !strings.HasPrefix(r.Header.Get(echo.HeaderOrigin), "http:"):
		return "https"
	case len(f.Proxies) == 0: // any private address may then say so, which can only make its own cookie stricter
		return echo.ExtractSchemeFromHeaders()(r)
	case f.trusts(from):
		return echo.ExtractSchemeFromHeaders(echo.TrustIPRange(&net.IPNet{IP: from.AsSlice(), Mask: net.CIDRMask(from.BitLen(), from.BitLen())}))(r)
	}
	return echo.ExtractSchemeDirect()(r)
}

// isOrigin reports whether a request comes from a page at the external URL, whatever a proxy has made of its Host.
func (f Front) isOrigin(r *http.Request) bool {
	return f.URL != "" && strings.EqualFold(r.Header.Get(echo.HeaderOrigin), f.URL)
}

// mayOpenSocket admits a program, which sends no origin, and Slipway's own pages.
func (f Front) mayOpenSocket(r *http.Request) bool {
	if len(r.Header.Values(echo.HeaderOrigin)) == 0 || f.isOrigin(r) {
		return true
	}
	origin, err := url.Parse(r.Header.Get(echo.HeaderOrigin))
	return err == nil && strings.EqualFold(origin.Host, r.Host)
}
