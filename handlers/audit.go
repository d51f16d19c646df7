package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
)

// Audit lists the audit trail.
func (p *Pages) Audit(c echo.Context) error {
	var events fleet.List[fleet.Event]
	q, err := auditQuery(c)
	if err == nil {
		events, err = p.read(c).Audit(c.Request().Context(), q)
	}
	if err != nil {
		return err
	}
	v := p.visit(c)
	return render(c, v, v.Audit(events), nil)
}

// DownloadAudit sends all of the audit trail that the page's filters match.
func (p *Pages) DownloadAudit(c echo.Context) error {
	q, err := auditQuery(c)
	if err != nil {
		return err
	}
	return p.ExportAudit(c.Request().Context(), c.Response(), q, c.QueryParam("format"))
}

func auditQuery(c echo.Context) (q fleet.Query, err error) {
	if q, err = queryOf(c); err != nil {
		return q, err
	}
	q.Trail = fleet.TrailFilter{Actor: c.QueryParam("actor"), ClusterName: c.QueryParam("clusterName"), Action: c.QueryParam("action")}
	q.Trail.Since, q.Trail.Until, err = fleet.ParsePeriod(c.QueryParam("since"), c.QueryParam("until"))
	return q, err
}
