package views

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// NewRolloutPath is the address of the form for a new rollout.
const NewRolloutPath = "/rollouts/new"

// RolloutForm holds the typed fields of a new rollout, and the suggestions for them.
type RolloutForm struct {
	Name, Version, Tolerance string
	Patch                    bool
	Waves                    []WaveForm
	Pattern, SaveAs          string
	AsOf                     int64  // in Unix milliseconds: a pattern that was saved after this is newer than the form
	Done                     string // confirms the last action, such as saving a pattern

	Fleet    []fleet.Candidate
	Patterns []fleet.Pattern
	Catalog  fleet.Catalog
}

// WaveForm holds a wave's typed fields, and the clusters that they match.
type WaveForm struct {
	Name, Selector, Clusters, Concurrency, Soak string
	Approval                                    bool

	Matches fleet.Matches
	Rest    bool // it is the last, and takes whatever is left
	Problem string
}

// Blank reports whether nothing has been typed that could pick a cluster.
func (w WaveForm) Blank() bool { return strings.Trim(w.Selector+w.Clusters, ", \t\r\n") == "" }

// WaveField names a form field of the wave with that index.
func WaveField(wave int, name string) string { return fmt.Sprintf("wave.%d.%s", wave, name) }

// NewRollout is the form for a new rollout.
func (v View) NewRollout(f RolloutForm) Page {
	return Page{Title: "New rollout", Section: "/rollouts", Content: v.newRollout(f)}
}

func editPath(do string) string { return NewRolloutPath + "?do=" + do }

// picked counts the clusters that are in any wave.
func (f RolloutForm) picked() (n int) {
	for _, w := range f.Waves {
		n += len(w.Matches.Clusters)
	}
	return n
}

// clusters returns the wave's clusters, starting with those that are busy in another rollout, and the number of those.
func (w WaveForm) clusters() (all []fleet.Candidate, busy int) {
	taken, free := partition(w.Matches.Clusters, func(c fleet.Candidate) bool { return c.RolloutID != "" })
	return append(taken, free...), len(taken)
}

// taken names the wave's matches that already belong to earlier waves.
func (w WaveForm) taken() string {
	names := display.Strings(w.Matches.Taken, func(c fleet.Candidate) string { return c.Name })
	return "Earlier waves take " + display.ListNames(names) + "."
}

// selectors suggests the labels that the fleet has, the commonest first.
func (f RolloutForm) selectors() []string {
	counts := map[string]int{}
	for _, c := range f.Fleet {
		for key, value := range c.Labels {
			counts[key+"="+value]++
		}
	}
	labels := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(labels, func(a, b string) int { return counts[b] - counts[a] })
	return labels[:min(len(labels), 100)]
}

// minors returns the catalog's minor versions, as suggestions.
func (f RolloutForm) minors() []string {
	minors := display.Strings(f.Catalog, func(e fleet.CatalogEntry) string { return strings.TrimPrefix(e.Version.Series(), "v") })
	slices.Sort(minors)
	return slices.Compact(minors)
}
