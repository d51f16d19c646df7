package views

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// NewRolloutPath is the address of the form for a new rollout.
const NewRolloutPath = "/rollouts/new"

// RolloutForm is a new rollout as it was typed, and what helps to fill it in.
type RolloutForm struct {
	Version, Tolerance string
	Waves              []WaveForm
	Pattern, SaveAs    string
	Done               string // what the button that was pressed has done

	Fleet    []fleet.Candidate
	Patterns []fleet.Pattern
	Catalog  fleet.Catalog
}

// WaveForm is a wave as it was typed, and what comes of that.
type WaveForm struct {
	Name, Selector, Clusters, Concurrency, Soak string
	Approval                                    bool

	Matches []fleet.Candidate
	Problem string
}

// Blank reports whether nothing has been typed that could pick a cluster.
func (w WaveForm) Blank() bool { return strings.Trim(w.Selector+w.Clusters, ", \t\r\n") == "" }

// WaveField names a form field of the wave with that index.
func WaveField(wave int, name string) string { return fmt.Sprintf("wave.%d.%s", wave, name) }

// NewRollout is the form for a new rollout.
func (v Visit) NewRollout(f RolloutForm) Page {
	return Page{Title: "New rollout", Section: "/rollouts", Content: v.newRollout(f)}
}

func editPath(do string) string { return NewRolloutPath + "?do=" + do }

// match is a cluster that a wave picks.
type match struct {
	fleet.Candidate
	clash string // why the wave cannot have it
}

// matches returns each wave's clusters, those that clash first, and how many clusters are in any wave.
func (f RolloutForm) matches() (waves [][]match, picked int) {
	waveOf := map[string]int{}
	for i, w := range f.Waves {
		var clashing, free []match
		for _, c := range w.Matches {
			switch earlier, twice := waveOf[c.ID]; {
			case twice:
				clashing = append(clashing, match{c, fmt.Sprint("already in wave ", earlier+1)})
				continue
			case c.RolloutID != "":
				clashing = append(clashing, match{c, "in another rollout"})
			default:
				free = append(free, match{Candidate: c})
			}
			waveOf[c.ID] = i
		}
		waves = append(waves, append(clashing, free...))
	}
	return waves, len(waveOf)
}

func clashes(matches []match) int {
	if free := slices.IndexFunc(matches, func(m match) bool { return m.clash == "" }); free >= 0 {
		return free
	}
	return len(matches)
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

// minors suggests those that the catalog has.
func (f RolloutForm) minors() (minors []string) {
	for _, entry := range f.Catalog {
		minors = append(minors, strings.TrimPrefix(entry.Version.Series(), "v"))
	}
	slices.Sort(minors)
	return slices.Compact(minors)
}
