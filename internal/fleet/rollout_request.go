package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// RolloutRequest is what a person asks for.
type RolloutRequest struct {
	Name      string
	Version   string
	Patch     bool // in place of Version
	Waves     []WaveSpec
	Tolerance int
}

// maxRolloutName matches the limit on other names. A rollout's name is only displayed, so any printable character is allowed.
const maxRolloutName = 253

// NewRollout returns a rollout in the Previewing state. Its clusters are assigned to waves now, and never reassigned.
func NewRollout(typed RolloutRequest, fleet []Candidate, rules Rules, by account.User, now time.Time) (Rollout, error) {
	version, err := typed.version()
	if err != nil {
		return Rollout{}, err
	}
	name := display.OneLine(typed.Name)
	if utf8.RuneCountInString(name) > maxRolloutName {
		return Rollout{}, fault.Errorf(fault.Invalid, "the name of a rollout has at most %d characters", maxRolloutName)
	}
	if err := checkTolerance(typed.Tolerance); err != nil {
		return Rollout{}, err
	}
	waves, err := CleanWaves(typed.Waves)
	if err != nil {
		return Rollout{}, err
	}
	picks, err := Assign(waves, typed.Among(fleet))
	if err != nil {
		return Rollout{}, err
	}

	r := newRollout(name, typed.Tolerance, by, now)
	r.Version, r.Patch = version, typed.Patch
	r.Policy = rules.PolicyFor(picks[0].Clusters[0].Labels)
	for i, spec := range waves {
		r.Waves = append(r.Waves, Wave{WaveSpec: spec})
		for _, c := range picks[i].Clusters {
			m := &Member{ClusterID: c.ID, ClusterName: c.Name, Wave: i, Preview: Preview{From: c.Version}}
			r.Members = append(r.Members, m)
			r.TightenPolicy(m, c.Labels, rules)
		}
	}
	message := fmt.Sprintf("Requested %s for %s in %s", cmp.Or(r.Version, "patches"), display.Count(len(r.Members), "cluster"), display.Count(len(waves), "wave"))
	if name != "" {
		message += ", as “" + name + "”"
	}
	r.log(now, by.Name, "rollout.request", message)
	return r, nil
}

func newRollout(name string, tolerance int, by account.User, now time.Time) Rollout {
	return Rollout{ID: NewID(), Name: name, Tolerance: tolerance, Requester: by, State: Previewing, Status: "Planning each cluster", CreatedAt: now}
}

func checkTolerance(tolerance int) error {
	if tolerance < 0 || tolerance > MaxMembers {
		return fault.Errorf(fault.Invalid, "the tolerance must be between 0 and %d", MaxMembers)
	}
	return nil
}

// version returns the version as a rollout stores it.
func (typed RolloutRequest) version() (string, error) {
	version, anyPatch, err := ParseTarget(typed.Version)
	switch {
	case typed.Patch && strings.TrimSpace(typed.Version) != "":
		return "", fault.Errorf(fault.Invalid, "a patch rollout keeps each cluster's minor, so it takes no version")
	case typed.Patch:
		return "", nil
	case err != nil:
		return "", fault.Errorf(fault.Invalid, "%q is not a Kubernetes version, such as 1.34 or v1.34.1", display.Sanitize(typed.Version))
	case anyPatch:
		return version.Series(), nil
	}
	return version.String(), nil
}

// Among returns the fleet as the request sees it: no other rollout keeps a cluster from a patch.
func (typed RolloutRequest) Among(fleet []Candidate) []Candidate {
	if typed.Patch {
		fleet = slices.Clone(fleet)
		for i := range fleet {
			fleet[i].RolloutID = ""
		}
	}
	return fleet
}

// CheckNotTaken refuses the first approval of a rollout to a version if another one, with any of the same clusters, was approved since its request.
func (r *Rollout) CheckNotTaken(fleet []Candidate) error {
	if r.Patch || !r.StartedAt.IsZero() {
		return nil
	}
	for _, c := range fleet {
		if c.RolloutID == "" {
			continue
		}
		if m := r.Member(c.ID); m != nil && m.TakesPart() {
			return fault.Errorf(fault.Conflict, "%s is in another active rollout, %s: let that end, or skip the cluster in one of the two", c.Name, c.RolloutID)
		}
	}
	return nil
}
