package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// Audit lists the audit trail.
func (p *Pages) Audit(c echo.Context) error {
	actions, err := p.read(c).AuditActions(c.Request().Context())
	if err != nil {
		return err
	}
	v := p.visit(c)
	return table(c, v, p.read(c).Audit, func(events fleet.List[fleet.Event]) views.Page { return v.Audit(events, actions) })
}

// DownloadAudit sends all of the audit trail that the page's filters match.
func (p *Pages) DownloadAudit(c echo.Context) error {
	q, err := queryOf(c)
	if err != nil {
		return err
	}
	return p.ExportAudit(c.Request().Context(), c.Response(), q, c.QueryParam("format"))
}
