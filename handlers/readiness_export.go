package handlers

import (
	"cmp"
	"context"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

// ReadinessExport asks for the readiness in view as a document.
type ReadinessExport struct {
	ReadinessQuery
	Format string
	Sort   string // of the clusters
	Order  string // of the work
	Label  string // to group by; empty means team, if a cluster has that label
}

var exportParameters = []string{"format", "version", "selector", "q", "cluster", "verdict", "finding", "old", "sort", "order", "label", "limit", "cursor"}

// DownloadReadiness sends the readiness that the page's filters match, from all its pages.
func (p *Pages) DownloadReadiness(c echo.Context) error {
	if err := CheckParameters(c.QueryString(), exportParameters); err != nil {
		return err
	}
	get := c.QueryParam
	document, err := p.ExportReadiness(c.Request().Context(), ReadinessExport{
		ReadinessQuery: ReadinessQuery{
			Version: get("version"), Selector: get("selector"), Search: get("q"), ClusterID: get("cluster"), Verdict: get("verdict"), Finding: get("finding"), Old: get("old"),
		},
		Format: get("format"), Sort: get("sort"), Order: get("order"), Label: get("label"),
	})
	if err != nil {
		return err
	}
	return document.send(c)
}

// ExportReadiness returns the readiness as Markdown, unless the format is csv.
func (s Services) ExportReadiness(ctx context.Context, e ReadinessExport) (Download, error) {
	format, err1 := parseReportFormat(e.Format)
	order, err2 := input.ParseChoice("order", e.Order, fleet.WorkOrders)
	r, err3 := s.SelectReadiness(ctx, e.ReadinessQuery)
	rows, err4 := r.Sorted(e.Sort)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return Download{}, err
	}
	name := "readiness-next"
	if r.Minor != fleet.NextMinor {
		name = "readiness-" + fleet.SeriesOf(r.Minor)
	}
	if name += formatUTC(r.Now, "-2006-01-02"); format == "csv" {
		body, err := readinessAsCSV(rows)
		return Download{name + ".csv", CSV, body}, err
	}
	var m markdown
	m.readinessHeadline(r, e.ReadinessQuery)
	m.readinessWork(r.Work(order))
	m.readinessByLabel(r, strings.TrimSpace(e.Label))
	m.readinessRows(rows)
	return Download{name + ".md", Markdown, m}, nil
}
