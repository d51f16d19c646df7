package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

var readinessListing = listing[api.Readiness]{
	plural:  "clusters",
	heading: []string{"CLUSTER", "VERSION", "TARGET", "VERDICT", "CHECKED", "END OF SUPPORT", "WHY"},
	row: func(r api.Readiness) []string {
		verdict := r.Verdict + when(r.Old, ",old") + when(r.Pending, ",pending")
		why := []string{r.Why}
		for _, f := range r.Findings {
			if f.Blocks || f.Outcome == string(fleet.Unchecked) && !f.Optional {
				why = append(why, f.Message+when(f.Fix != "", " ("+f.Fix+")"))
			}
		}
		why = append(why, when(r.HelmLeftOut, "Helm was not checked"))
		return []string{r.Name, r.Version, r.Target, verdict, ago(r.At), formatDate(r.EndOfSupport), joined("; ", why...)}
	},
}

func (f *readinessFlags) print(ctx context.Context, s *session, query url.Values) error {
	if f.byLabel != "" {
		query.Set("label", f.byLabel)
	}
	switch grouped := f.byCause || f.byLabel != ""; {
	case f.format != "":
		query.Set("format", f.format)
		return s.printReport(ctx, "/readiness/export?"+query.Encode())
	case grouped && len(query["sort"]) > 0:
		return errors.New("--sort orders clusters, which --by-cause and --by-label do not print")
	case !grouped && len(query["order"]) > 0:
		return errors.New("--order goes with --by-cause")
	case !grouped:
		return readinessListing.print(ctx, s, "/readiness", query, 0)
	}
	summary, err := get[api.ReadinessSummary](ctx, s.client, "/readiness/summary?"+query.Encode())
	if err != nil {
		return err
	}
	return show(s, summary, func(p *printer, summary api.ReadinessSummary) {
		if f.byCause {
			describeWork(p, summary)
		}
		if f.byCause && f.byLabel != "" {
			p.row()
		}
		if f.byLabel != "" {
			describeGroups(p, summary)
		}
	})
}

func describeWork(p *printer, summary api.ReadinessSummary) {
	p.row("FINDING", "CLUSTERS", "UNBLOCKS", "END OF SUPPORT", "WHAT")
	for _, w := range summary.Work {
		p.row(w.Finding, strconv.Itoa(w.Clusters), strconv.Itoa(w.Unblocks), formatDate(w.EndOfSupport), w.Summary)
	}
	describeRest(p, summary.WorkTotal-len(summary.Work))
}

func describeGroups(p *printer, summary api.ReadinessSummary) {
	p.row("VALUE", "BLOCKED", "UNKNOWN", "READY", "THERE", "OLD", "END OF SUPPORT")
	for _, g := range summary.Groups {
		cells := []string{cmp.Or(when(g.Missing, "(none)"), g.Value)}
		for _, n := range []int{g.Counts.Blocked, g.Counts.Unknown, g.Counts.Ready, g.Counts.AlreadyThere, g.Counts.Old} {
			cells = append(cells, strconv.Itoa(n))
		}
		p.row(append(cells, formatDate(g.EndOfSupport))...)
	}
	describeRest(p, summary.GroupsTotal-len(summary.Groups))
}

func describeRest(p *printer, more int) {
	if more > 0 {
		p.line("and %d more", more)
	}
}

func describeCounts(n api.VerdictCounts) string {
	count := func(n int, what string) string { return when(n > 0, fmt.Sprint(n, " ", what)) }
	return joined("; ",
		joined(", ", count(n.Blocked, "blocked"), count(n.Unknown, "unknown"), count(n.Ready, "ready"), count(n.AlreadyThere, "already there")),
		count(n.Old, "with an old verdict"))
}

func formatDate(t time.Time) string { return when(!t.IsZero(), t.UTC().Format(time.DateOnly)) }
