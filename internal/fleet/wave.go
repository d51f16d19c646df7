package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
	"slipway/internal/selector"
)

// The limits of a rollout.
const (
	MaxWaves   = 50
	MaxMembers = 5000
	MaxSoak    = 30 * 24 * time.Hour
)

// WaveSpec is a wave as a person asks for it. It picks clusters by their IDs or by a selector.
type WaveSpec struct {
	Name        string            `json:"name"`
	ClusterIDs  []string          `json:"clusterIds,omitempty"`
	Selector    selector.Selector `json:"selector,omitempty"`
	Concurrency int               `json:"concurrency"`
	Soak        time.Duration     `json:"soak,omitempty"`
	Approval    bool              `json:"approval,omitempty"` // the wave needs its own approval
}

// CleanWaves reads waves as a person typed them, and fills in the defaults.
func CleanWaves(typed []WaveSpec) ([]WaveSpec, error) {
	if len(typed) == 0 || len(typed) > MaxWaves {
		return nil, fault.Errorf(fault.Invalid, "a rollout has between 1 and %d waves, not %d", MaxWaves, len(typed))
	}
	waves := slices.Clone(typed)
	for i := range waves {
		if err := waves[i].clean(i); err != nil {
			return nil, InWave(i, err)
		}
	}
	return waves, nil
}

// InWave prefixes a validation error with the number of the wave at index i.
func InWave(i int, err error) error {
	return fault.Errorf(fault.Invalid, "wave %d: %s", i+1, fault.MessageOf(err))
}

func (w *WaveSpec) clean(i int) (err error) {
	if w.Name, err = input.CleanName(cmp.Or(strings.TrimSpace(w.Name), fmt.Sprint("Wave ", i+1))); err != nil {
		return err
	}
	if w.Selector, err = selector.Parse(string(w.Selector)); err != nil {
		return err
	}
	switch w.Concurrency = cmp.Or(w.Concurrency, 1); {
	case (w.Selector == "") == (len(w.ClusterIDs) == 0):
		return fault.Errorf(fault.Invalid, "give either a selector or the IDs of clusters")
	case len(w.ClusterIDs) > MaxMembers:
		return fault.Errorf(fault.Invalid, "it names more clusters than the limit of %d", MaxMembers)
	case w.Concurrency < 1 || w.Concurrency > MaxMembers:
		return fault.Errorf(fault.Invalid, "the concurrency must be between 1 and %d", MaxMembers)
	case w.Soak < 0 || w.Soak > MaxSoak:
		return fault.Errorf(fault.Invalid, "the soak time must be between 0 and %s", display.Duration(MaxSoak))
	}
	w.ClusterIDs = slices.Clone(w.ClusterIDs)
	for j, id := range w.ClusterIDs {
		w.ClusterIDs[j] = input.Keyword(id)
	}
	return nil
}

// Candidate holds the fields of a cluster that wave assignment needs.
type Candidate struct {
	ID, Name  string
	Labels    map[string]string
	Version   string
	RolloutID string // the approved rollout to a version that has it, if any
}

// Matches holds the clusters that a wave's selector or ID list matches.
type Matches struct {
	Clusters []Candidate // in the order of the ID list, or else of the fleet
	Taken    []Candidate // matching clusters that an earlier wave already has
}

// Assign gives each cluster to the first wave that matches it. It returns the matches even with an error.
func Assign(waves []WaveSpec, fleet []Candidate) (picks []Matches, err error) {
	byID, waveOf := make(map[string]Candidate, len(fleet)), map[string]int{}
	for _, c := range fleet {
		byID[c.ID] = c
	}
	refuse := func(code fault.Code, format string, args ...any) {
		err = cmp.Or(err, fault.Errorf(code, format, args...))
	}
	picks = make([]Matches, len(waves))
	for i, w := range waves {
		var matched []Candidate
		for _, id := range w.ClusterIDs {
			if c, known := byID[id]; known {
				matched = append(matched, c)
			} else {
				refuse(fault.Invalid, "wave %d: there is no cluster with the ID %q", i+1, display.Sanitize(id))
			}
		}
		if w.Selector != "" {
			matches := w.Selector.Matcher()
			matched = slices.DeleteFunc(slices.Clone(fleet), func(c Candidate) bool { return !matches(c.Labels) })
		}
		pick := &picks[i]
		for _, c := range matched {
			switch earlier, taken := waveOf[c.ID]; {
			case taken && earlier == i:
				refuse(fault.Invalid, "wave %d names %s twice", i+1, c.Name)
			case taken:
				pick.Taken = append(pick.Taken, c)
			default:
				if c.RolloutID != "" {
					refuse(fault.Conflict, "%s is in another active rollout, %s: let that end, or skip the cluster there", c.Name, c.RolloutID)
				}
				waveOf[c.ID], pick.Clusters = i, append(pick.Clusters, c)
			}
		}
		switch {
		case len(matched) == 0:
			refuse(fault.Invalid, "wave %d: the selector %s matches no cluster (letter case counts)", i+1, w.Selector)
		case len(pick.Clusters) == 0 && !TakesTheRest(waves, i): // its clusters would be upgraded early, and without this wave's approval
			refuse(fault.Invalid, "wave %d: earlier waves take every cluster that it matches: move it before them, or remove it", i+1)
		}
	}
	if len(waveOf) > MaxMembers {
		refuse(fault.Invalid, "the waves have %d clusters, more than the limit of %d", len(waveOf), MaxMembers)
	}
	return picks, err
}

// TakesTheRest reports whether wave i is the last and selects every cluster. Such a wave may be empty.
func TakesTheRest(waves []WaveSpec, i int) bool {
	return i == len(waves)-1 && waves[i].Selector == selector.Everything
}
