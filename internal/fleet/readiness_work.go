package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// FindingKey identifies a finding across clusters.
type FindingKey struct {
	Outcome Outcome
	Cause   Cause
	Subject string
}

// Key returns what the finding has in common with the same one in other clusters.
func (r Result) Key() FindingKey { return FindingKey{r.Outcome, r.Cause, r.Subject} }

// String returns the key as a query takes it, as in "blocker/addon-support/cert-manager 1.12".
func (k FindingKey) String() string {
	return strings.TrimSuffix(string(k.Outcome)+"/"+string(k.Cause)+"/"+k.Subject, "/")
}

// Title names the finding, as in "cert-manager 1.12".
func (k FindingKey) Title() string { return cmp.Or(k.Subject, k.Cause.Advice().Title) }

// WorkItem is one finding, and the clusters that have it.
type WorkItem struct {
	FindingKey
	Clusters int
	// Unblocks counts the clusters in which it is the only blocker.
	Unblocks int
	Support  time.Time // the first end of support among the clusters; zero if none is known
	Fixes    []FixCount
	Optional bool   // it is a check that was left out, and changes no verdict
	Example  string // the message of the first cluster that has it
}

// FixCount is a finding's Fix, and how many clusters need it. Clusters at different minors may need different releases.
type FixCount struct {
	Fix      string
	Clusters int
}

// WorkOrder is an order of the work.
type WorkOrder string

// The orders. Each breaks its ties by the other.
const (
	ByUnblocked WorkOrder = "unblocks"
	BySupport   WorkOrder = "support"
)

// WorkOrders lists every order, the default first.
var WorkOrders = []WorkOrder{ByUnblocked, BySupport}

// Work groups the findings by cause: blockers first, then what could not be checked, then warnings.
func (r Readiness) Work(order WorkOrder) (items []WorkItem) {
	index := map[FindingKey]int{}
	var seen []int // the items that the row has counted in
	for i := range r.Rows {
		row, blockers, blocker := &r.Rows[i], 0, 0
		seen = seen[:0]
		for j := range row.Findings {
			f := &row.Findings[j]
			key := f.Key()
			at, known := index[key]
			if !known {
				at, index[key] = len(items), len(items)
				items = append(items, WorkItem{FindingKey: key, Optional: true, Example: f.Message})
			} else if slices.Contains(seen, at) {
				continue
			}
			seen = append(seen, at)
			if items[at].add(f, row.Cluster.Support); f.Outcome == Blocker {
				blockers, blocker = blockers+1, at
			}
		}
		if blockers == 1 {
			items[blocker].Unblocks++
		}
	}
	slices.SortFunc(items, func(a, b WorkItem) int {
		first, second := cmp.Or(b.Unblocks-a.Unblocks, b.Clusters-a.Clusters), cmp.Compare(deadline(a.Support), deadline(b.Support))
		if order == BySupport {
			first, second = second, first
		}
		return cmp.Or(a.Outcome.Compare(b.Outcome), first, second, strings.Compare(a.String(), b.String()))
	})
	for _, item := range items {
		slices.SortStableFunc(item.Fixes, func(a, b FixCount) int { return b.Clusters - a.Clusters })
	}
	return items
}

func (w *WorkItem) add(f *Result, support time.Time) {
	w.Clusters, w.Optional = w.Clusters+1, w.Optional && f.Optional
	if deadline(support) < deadline(w.Support) {
		w.Support = support
	}
	if i := slices.IndexFunc(w.Fixes, func(c FixCount) bool { return c.Fix == f.Fix }); i >= 0 {
		w.Fixes[i].Clusters++
	} else if f.Fix != "" {
		w.Fixes = append(w.Fixes, FixCount{f.Fix, 1})
	}
}

// Sentence says what the finding does, as in "cert-manager 1.12 blocks 14 clusters: move to 1.19".
func (w WorkItem) Sentence() string {
	clusters := display.Count(w.Clusters, "cluster")
	var text string
	switch {
	case w.Subject == "" && w.Outcome == Unchecked:
		text = "The check “" + w.Title() + "” was not made in full in " + clusters
	case w.Subject == "":
		text = w.Title() + " in " + clusters
	case w.Outcome == Blocker:
		text = w.Subject + " blocks " + clusters
	case w.Outcome == Unchecked:
		text = w.Subject + " could not be checked in " + clusters
	case w.Cause == CauseRetiredAddon:
		text = w.Subject + " is retired, and runs in " + clusters
	default:
		text = w.Subject + " has a warning in " + clusters
	}
	if len(w.Fixes) == 1 && w.Fixes[0].Clusters == w.Clusters {
		return text + ": " + w.Fixes[0].Fix
	} else if len(w.Fixes) > 0 {
		return text + ": " + strings.Join(display.Strings(w.Fixes, func(f FixCount) string { return fmt.Sprintf("%s (%d)", f.Fix, f.Clusters) }), "; ")
	}
	return text
}
