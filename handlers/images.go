package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// ImageList lists what each group of the fleet runs, and whether it is behind.
func (p *Pages) ImageList(c echo.Context) error {
	counts, err := p.read(c).ImageCounts(c.Request().Context())
	if err != nil {
		return err
	}
	v := p.view(c)
	return table(c, v, p.read(c).Images, func(list fleet.List[fleet.ImageStatus]) views.Page { return v.Images(list, counts) })
}
