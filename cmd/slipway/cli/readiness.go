package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/display"
)

// readinessPoll is the time between two reads while a refresh is under way.
const readinessPoll = 500 * time.Millisecond

// readinessFlags keeps what selects clusters apart from what narrows the output, so that --verdict ready cannot open the gate.
type readinessFlags struct {
	selection, view  filterFlags
	refresh, byCause bool
	timeout          time.Duration
	byLabel, format  string
}

func (a *app) readinessCommand() *cobra.Command {
	var f readinessFlags
	cmd := a.command("readiness", "Say whether clusters are ready for a minor, and exit with 0 only if all are", f.run)
	a.addClientFlags(cmd)
	f.selection.register(a, cmd, []filter{{"version", "version", "the `minor` to be ready for, such as 1.35 (default each cluster's next)"}, selectorFilter, searchFilter}, true)
	f.view.register(a, cmd, []filter{
		{"verdict", "verdict", "print only those with this `verdict`: ready, blocked, unknown or already-there"},
		{"finding", "finding", "print only those with this `finding`, as --by-cause names it"},
		{"old", "old", "print only those whose verdict is old, or is not: `true` or false"},
		{"sort", "sort", "the `order` of the clusters, which a leading - reverses: verdict, name, version, support or checked"},
		{"order", "order", "the `order` of the causes: unblocks or support"},
	}, false)
	flags := cmd.Flags()
	flags.BoolVar(&f.refresh, "refresh", false, "check the clusters now, and wait for their verdicts")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "stop waiting for a refresh after this `time`")
	flags.BoolVar(&f.byCause, "by-cause", false, "print the work by cause, in place of the clusters")
	flags.StringVar(&f.byLabel, "by-label", "", "print the counts for each value of the label with this `key`, in place of the clusters")
	flags.StringVar(&f.format, "format", "", "print a document in this `format`: markdown or csv")
	return cmd
}

func (f *readinessFlags) run(ctx context.Context, s *session, _ []string) error {
	selection, err := f.selection.query(ctx, s.client)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(selection["version"], func(v string) bool { return strings.TrimSpace(v) == "" }): // for example from an unset variable
		return errors.New("--version is empty: leave it out for each cluster's next minor")
	case f.timeout <= 0:
		return errors.New("--timeout must be more than 0")
	}
	// One summary decides, since a verdict that changes between two pages of a list could be on neither.
	summary, err := s.readinessSummary(ctx, selection)
	if err == nil && f.refresh && summary.Counts.Total > 0 {
		summary, err = s.refreshReadiness(ctx, selection, summary.Counts.Total, f.timeout)
	}
	if err != nil {
		return err
	}
	view, err := f.view.query(ctx, s.client)
	if err != nil {
		return err
	}
	maps.Copy(view, selection)
	if err := f.print(ctx, s, view); err != nil {
		return err
	}
	return s.gate(summary)
}

func (c *client) readinessSummary(ctx context.Context, query url.Values) (api.ReadinessSummary, error) {
	summary, err := get[api.ReadinessSummary](ctx, c, "/readiness/summary?"+query.Encode())
	return summary.value, err
}

// refreshReadiness returns the summary once no check is pending. The server keeps the request across a restart, so this waits through one.
func (s *session) refreshReadiness(ctx context.Context, selection url.Values, clusters int, timeout time.Duration) (none api.ReadinessSummary, _ error) {
	begun, err := post[api.ReadinessRefreshed](ctx, s.client, "/readiness/refresh", api.ReadinessRefresh{
		Version: selection.Get("version"), Selector: selection.Get("selector"), Search: selection.Get("q"), ClusterID: selection.Get("clusterId"),
	})
	if err != nil {
		return none, err
	}
	if others := clusters - begun.value.Selected; others > 0 {
		s.note("Your role cannot refresh %s, whose last verdicts count", display.Count(others, "cluster"))
	}
	s.note("Checking %s", display.Count(begun.value.Pending, "cluster"))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pending := begun.value.Pending; ; {
		summary, err := s.readinessSummary(ctx, selection)
		if err == nil {
			pending = summary.Counts.Pending
		}
		switch {
		case err == nil && pending == 0:
			return summary, nil
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return none, fail(exitTimeout, "stopped waiting after %s, with %s still to check; the server goes on", timeout, display.Count(pending, "cluster"))
		case ctx.Err() != nil, err != nil && !failedWith(err, exitUnavailable):
			return none, cmp.Or(err, ctx.Err())
		}
		select {
		case <-ctx.Done():
		case <-time.After(readinessPoll):
		}
	}
}

// gate turns the verdicts into the exit code.
func (s *session) gate(summary api.ReadinessSummary) error {
	n, target := summary.Counts, summary.Target
	if target == "next" {
		target = "the next minor"
	}
	if summary.HelmLeftOut > 0 {
		s.note("Helm was not checked in %s", display.Count(summary.HelmLeftOut, "cluster"))
	}
	switch {
	case n.Total == 0:
		return fail(exitNotFound, "no cluster matches, so none is known to be ready")
	case n.Blocked > 0:
		return fail(exitBlocked, "not ready for %s: %s", target, describeCounts(n))
	case summary.Clear < n.Total:
		return fail(exitUnknown, "not known to be ready for %s: %s", target, describeCounts(n))
	}
	s.note("Ready for %s: %s", target, describeCounts(n))
	return nil
}
