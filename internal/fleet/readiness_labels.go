package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"
)

// label is one of a cluster's labels. A fleet is grouped by lists of these, since fetching each cluster's map from memory would take a sixth of a large page's time.
type label struct{ key, value unique.Handle[string] }

func labelsOf(set map[string]string) []label {
	labels := make([]label, 0, len(set))
	for key, value := range set {
		labels = append(labels, label{unique.Make(key), unique.Make(value)})
	}
	return labels
}

// LabelGroup is the clusters that have one value of a label.
type LabelGroup struct {
	Value   string
	Missing bool // they lack the label
	VerdictCounts
	Support time.Time // the first end of support among those that are not there yet
}

// ByLabel groups the rows by a label's value, the group with the most blocked clusters first.
func (r Readiness) ByLabel(key string) []LabelGroup {
	wanted, groups, missing := unique.Make(key), map[unique.Handle[string]]*LabelGroup{}, LabelGroup{Missing: true}
	for i := range r.Rows {
		row, g := &r.Rows[i], &missing
		if at := slices.IndexFunc(row.Cluster.labels, func(l label) bool { return l.key == wanted }); at >= 0 {
			value := row.Cluster.labels[at].value
			if g = groups[value]; g == nil {
				g = &LabelGroup{Value: value.Value()}
				groups[value] = g
			}
		}
		if g.add(row); row.Verdict != VerdictThere && deadline(row.Cluster.Support) < deadline(g.Support) {
			g.Support = row.Cluster.Support
		}
	}
	var sorted []LabelGroup
	for _, g := range groups {
		sorted = append(sorted, *g)
	}
	slices.SortFunc(sorted, func(a, b LabelGroup) int {
		return cmp.Or(b.Blocked-a.Blocked, b.Unknown-a.Unknown, strings.Compare(a.Value, b.Value))
	})
	if missing.Total() > 0 {
		sorted = append(sorted, missing)
	}
	return sorted
}

// LabelKeys lists the labels that the clusters have.
func (r Readiness) LabelKeys() []string {
	keys := map[string]bool{}
	for _, row := range r.Rows {
		for _, l := range row.Cluster.labels {
			keys[l.key.Value()] = true
		}
	}
	return slices.Sorted(maps.Keys(keys))
}
