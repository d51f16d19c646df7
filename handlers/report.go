package handlers

import (
	"cmp"
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/views"
)

// Markdown is the content type of a report.
const Markdown = "text/markdown; charset=utf-8"

// ReportOf writes up the upgrade with an ID.
func (s Services) ReportOf(ctx context.Context, id string) ([]byte, error) {
	u, err1 := s.Read(ctx).Upgrade(ctx, id)
	decisions, err2 := s.Read(ctx).Decisions(ctx, id)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	return views.Report(&u, decisions), nil
}

// Report sends an upgrade's report as a download.
func (p *Pages) Report(c echo.Context) error {
	report, err := p.ReportOf(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="upgrade-`+c.Param("id")+`.md"`)
	return c.Blob(http.StatusOK, Markdown, report)
}
