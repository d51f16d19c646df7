package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/views"
)

// ConfigStatus shows when the config file was last loaded, and the checks that are in force.
func (p *Pages) ConfigStatus(c echo.Context) error {
	v := p.view(c)
	return render(c, v, v.Config(p.Config.Status(), p.Rules()), nil)
}

// ReloadConfig reads the config file now.
func (p *Pages) ReloadConfig(c echo.Context) error {
	_, err := p.Config.Reload(c.Request().Context(), userOf(c))
	return redirect(c, views.ConfigPath, err)
}
