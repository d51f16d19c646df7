package notice

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Week is the time between two summaries of readiness.
const Week = 7 * 24 * time.Hour

// WeekStart returns the latest Monday at 08:00 UTC that is not after now.
func WeekStart(now time.Time) time.Time {
	const morning = 8 * time.Hour
	return now.UTC().Add(-morning).Truncate(Week).Add(morning) // Truncate counts from the zero time, which is a Monday
}

// VerdictCounts counts a receiver's clusters by their verdict for their next minor. Webhooks depend on its names.
type VerdictCounts struct {
	Ready   int `json:"ready"`
	Blocked int `json:"blocked"`
	Unknown int `json:"unknown"`
	Old     int `json:"old"` // of any verdict
}

// A summary is for a chat, so it has only the first few causes, each on a short line.
const (
	maxCauses = 5
	maxDetail = 300
)

// ReadinessSummary returns the week's summary of the clusters that the receiver's selector matches, and whether there is one.
// The previous summary may be zero. The first needs a verdict from before the week, so that a new server does not report on half a pass.
func (r Receiver) ReadinessSummary(all []*fleet.ClusterReadiness, previous Notice, now time.Time) (Notice, bool) {
	matches := r.Selector.Matcher()
	own := slices.DeleteFunc(slices.Clone(all), func(c *fleet.ClusterReadiness) bool { return !matches(c.Labels) })
	board := fleet.NewReadiness(own, fleet.NextMinor, now)
	earlier := func(change fleet.VerdictChange) bool { return change.At.Before(WeekStart(now)) }
	if !slices.ContainsFunc(board.Rows, func(row fleet.ReadinessRow) bool {
		return !row.At.IsZero() && (previous.Readiness != nil || slices.ContainsFunc(row.Cluster.History, earlier))
	}) {
		return Notice{}, false
	}

	counts := board.Counts()
	n := Notice{
		EventType: OnReadiness, At: now, Actor: fleet.System, Path: "/readiness",
		Title:     fmt.Sprintf("Ready for the next minor: %d of %s", counts.Ready, display.Count(counts.Total(), "cluster")),
		Message:   fmt.Sprintf("%d blocked, %d unknown, %d ready", counts.Blocked, counts.Unknown, counts.Ready),
		Readiness: &VerdictCounts{Ready: counts.Ready, Blocked: counts.Blocked, Unknown: counts.Unknown, Old: counts.Old},
	}
	if r.Selector != "" {
		n.Path += "?" + url.Values{"selector": {string(r.Selector)}}.Encode()
	}
	if counts.Old > 0 {
		n.Message += ". The verdict is old in " + display.Count(counts.Old, "cluster")
	}
	if before := previous.Readiness; before != nil {
		n.Message += ". Since " + previous.At.UTC().Format(time.DateOnly) + ": " + describeChange(*before, *n.Readiness)
	}
	for _, line := range slices.Concat(topCauses(board), firstEndOfSupport(own, now)) {
		n.Details = append(n.Details, display.Shorten(display.OneLine(line), maxDetail))
	}
	return n, true
}

func describeChange(before, now VerdictCounts) string {
	var changes []string
	for i, more := range []int{now.Blocked - before.Blocked, now.Unknown - before.Unknown, now.Ready - before.Ready} {
		if verdict := []string{"blocked", "unknown", "ready"}[i]; more > 0 {
			changes = append(changes, fmt.Sprint(more, " more ", verdict))
		} else if more < 0 {
			changes = append(changes, fmt.Sprint(-more, " fewer ", verdict))
		}
	}
	if len(changes) == 0 {
		return "the same counts"
	}
	return strings.Join(changes, ", ")
}

// topCauses lists what keeps clusters from being ready, and where Helm was left out.
func topCauses(board fleet.Readiness) []string {
	work := slices.DeleteFunc(board.Work(fleet.ByUnblocked), func(w fleet.WorkItem) bool { return w.Outcome == fleet.Warn || w.Optional })
	lines := display.Strings(work[:min(len(work), maxCauses)], fleet.WorkItem.Sentence)
	if more := len(work) - maxCauses; more > 0 {
		lines = append(lines, "And "+display.Count(more, "more cause"))
	}
	if n := board.HelmLeftOut(); n > 0 {
		lines = append(lines, "Helm was not checked in "+display.Count(n, "cluster"))
	}
	return lines
}

// firstEndOfSupport returns one line, or none if no date is known.
func firstEndOfSupport(clusters []*fleet.ClusterReadiness, now time.Time) []string {
	var end time.Time
	var names []string
	for _, c := range clusters {
		if !c.Support.IsZero() && (end.IsZero() || c.Support.Before(end)) {
			end, names = c.Support, nil
		}
		if c.Support.Equal(end) {
			names = append(names, c.Name)
		}
	}
	if end.IsZero() {
		return nil
	}
	verb := "ends"
	if end.Before(now) {
		verb = "ended"
	}
	return []string{"Support " + verb + " on " + end.UTC().Format(time.DateOnly) + " for " + display.ListNames(names)}
}
