package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/views"
)

// Markdown is the content type of a report.
const Markdown = "text/markdown; charset=utf-8"

// Report sends an upgrade's report as a download.
func (p *Pages) Report(c echo.Context) error {
	u, err := p.read(c).Upgrade(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="upgrade-`+u.ID+`.md"`)
	return c.Blob(http.StatusOK, Markdown, views.Report(&u))
}
