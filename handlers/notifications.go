package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/views"
)

// Notifications lists the receivers, and what was sent to them.
func (p *Pages) Notifications(c echo.Context) error {
	v := p.view(c)
	return table(c, v, p.read(c).Deliveries, func(deliveries fleet.List[notice.Delivery]) views.Page {
		return v.Notifications(p.Notifier.Receivers(), deliveries)
	})
}

// TestReceiver queues a test notice.
func (p *Pages) TestReceiver(c echo.Context) error {
	_, err := p.Notifier.Test(c.Request().Context(), userOf(c), c.FormValue("receiver"))
	return redirect(c, "/notifications", err)
}
