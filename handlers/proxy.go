package handlers

import (
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// withheld stands in a form for a proxy's user and password.
const withheld = "://…@"

// submittedProxy reads the proxy field, and returns what that field may show if the form comes back.
// A password stays on the server as a draft. Text that is no proxy URL is not shown again, since a password may be anywhere in it.
func (p *Pages) submittedProxy(c echo.Context) (proxy fleet.ProxyURL, shown string, err error) {
	user, typed := CallerOf(c.Request().Context()).User, strings.TrimSpace(c.FormValue("proxyUrl"))
	if strings.Contains(typed, withheld) {
		proxy, held := p.proxies.find(user, typed)
		if !held {
			return "", "", fault.Errorf(fault.Invalid, "Slipway does not hold the password of that proxy: type the whole proxy URL again")
		}
		return proxy, typed, nil
	}
	if proxy, err = fleet.ParseProxyURL(typed); proxy == proxy.Redacted() {
		return proxy, proxy.String(), err
	}
	shown = strings.Replace(proxy.String(), "://", withheld, 1)
	p.proxies.keep(user, shown, proxy)
	return proxy, shown, nil
}

// typedProxy returns the proxy field of the form that a page answers. One with a password was not held.
func typedProxy(c echo.Context) string { return c.Request().PostForm.Get("proxyUrl") }
