package handlers

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

var readinessColumns = []string{
	"cluster", "clusterId", "kind", "version", "target", "verdict", "old", "at", "note", "endOfSupport", "blockers", "notChecked", "warnings", "labels",
}

// readinessAsCSV has one row for each cluster. A cell with several items has one on each line.
func readinessAsCSV(rows []fleet.ReadinessRow) ([]byte, error) {
	lines := [][]string{readinessColumns}
	for _, r := range rows {
		c := r.Cluster
		lines = append(lines, []string{
			asText(c.Name), c.ID, string(c.Kind), asText(c.Version), r.Target(), string(r.Verdict), strconv.FormatBool(r.Old), formatUTC(r.At, time.RFC3339),
			asText(readinessNote(r)), formatUTC(c.Support, time.DateOnly),
			cellOf(r.With(fleet.Blocker), describeFinding), cellOf(r.With(fleet.Unchecked), describeFinding), cellOf(r.With(fleet.Warn), describeFinding),
			cellOf(slices.Sorted(maps.Keys(c.Labels)), func(key string) string { return key + "=" + c.Labels[key] }),
		})
	}
	return asCSV(lines)
}

// readinessNote says what limits a verdict.
func readinessNote(r fleet.ReadinessRow) string {
	var notes []string
	if why := r.Why(); why != "" {
		notes = append(notes, display.OneLine(why))
	}
	if r.HelmLeftOut() {
		notes = append(notes, "Helm was not checked")
	}
	return strings.Join(notes, ". ")
}

func describeFinding(f fleet.Result) string {
	text := f.Message
	if len(f.Objects) > 0 {
		text += " (" + strings.Join(f.Objects, "; ")
		if f.More > 0 {
			text += "; and " + strconv.Itoa(f.More) + " more"
		}
		text += ")"
	}
	if f.Fix != "" {
		text += ". Fix: " + f.Fix
	}
	return text
}
