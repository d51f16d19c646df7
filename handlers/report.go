package handlers

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// Download is a document that a browser saves under its name.
type Download struct {
	Name, ContentType string
	Body              []byte
}

func (d Download) send(c echo.Context) error {
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+d.Name+`"`)
	return c.Blob(http.StatusOK, d.ContentType, d.Body)
}

func parseReportFormat(format string) (string, error) {
	if input.Keyword(format) == "md" {
		format = "markdown"
	}
	return input.ParseChoice("format", format, []string{"markdown", "csv"})
}

// RolloutReport sends a rollout's report as a download.
func (p *Pages) RolloutReport(c echo.Context) error {
	report, err := p.RolloutReportOf(c.Request().Context(), c.Param("id"), c.QueryParam("format"))
	if err != nil {
		return err
	}
	return report.send(c)
}

// RolloutReportOf returns a rollout's report, as Markdown unless the format is csv.
func (s Services) RolloutReportOf(ctx context.Context, id, format string) (Download, error) {
	format, err := parseReportFormat(format)
	if err != nil {
		return Download{}, err
	}
	read := s.Read(ctx)
	r, err := read.Rollout(ctx, id)
	if err != nil {
		return Download{}, err
	}
	records, err := recordsOf(ctx, read, &r)
	if err != nil {
		return Download{}, err
	}
	if format == "csv" {
		body, err := reportAsCSV(r.Report(records))
		return Download{"rollout-" + r.ID + ".csv", CSV, body}, err
	}
	return Download{"rollout-" + r.ID + ".md", Markdown, reportAsMarkdown(r.Report(records), s.Now())}, nil
}

func recordsOf(ctx context.Context, read db.Reader, r *fleet.Rollout) (records fleet.RolloutRecords, _ error) {
	var err1, err2, err3, err4, err5 error
	var single []fleet.Upgrade
	records.Upgrades, err1 = read.RolloutUpgrades(ctx, r.ID)
	records.Checks, err2 = read.RolloutChecks(ctx, r.ID)
	records.Timeline, err3 = wholeTimeline(ctx, read, r.ID)
	records.Reverts, err4 = read.RolloutRevertUpgrades(ctx, r.ID)
	single, err5 = singleReverts(ctx, read, r, records.Upgrades)
	records.Reverts = append(records.Reverts, single...)
	slices.SortStableFunc(records.Reverts, func(a, b fleet.Upgrade) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return records, cmp.Or(err1, err2, err3, err4, err5)
}

func wholeTimeline(ctx context.Context, read db.Reader, rolloutID string) (events []fleet.Event, _ error) {
	for q := (fleet.Query{Sort: "time", Limit: fleet.MaxPageSize}); ; {
		page, err := read.RolloutTimeline(ctx, rolloutID, q)
		if events, q.Cursor = append(events, page.Items...), page.Next; err != nil || page.Next == "" {
			return events, err
		}
	}
}

// singleReverts returns the reverts that people asked for one by one. The audit trail names the few upgrades that have one.
func singleReverts(ctx context.Context, read db.Reader, r *fleet.Rollout, upgrades []fleet.Upgrade) (reverts []fleet.Upgrade, _ error) {
	reverted := map[string]bool{}
	err := read.WalkAudit(ctx, fleet.Query{Audit: fleet.AuditFilter{Action: "upgrade.revert", Since: r.CreatedAt}}, func(events []fleet.Event) error {
		for _, e := range events {
			reverted[e.UpgradeID] = true
		}
		return nil
	})
	for i := 0; err == nil && i < len(upgrades); i++ {
		if reverted[upgrades[i].ID] {
			var revert fleet.Upgrade
			if revert, err = read.RevertOf(ctx, upgrades[i]); err == nil {
				reverts = append(reverts, revert)
			}
			err = fault.IgnoreNotFound(err)
		}
	}
	return reverts, err
}
