package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/fleet"
)

// The states of a wave in which no cluster takes part.
const (
	provesNothing = "proves-nothing"
	nothingToDo   = "nothing-to-do"
)

// group is the members that share a standing.
type group struct {
	standing fleet.MemberState
	members  []*fleet.Member // those that need a person first
}

func groupsOf(members []*fleet.Member) (groups []group) {
	urgent, rest := map[fleet.MemberState][]*fleet.Member{}, map[fleet.MemberState][]*fleet.Member{}
	for _, m := range members {
		if standing := m.State(); m.NeedsPerson() {
			urgent[standing] = append(urgent[standing], m)
		} else {
			rest[standing] = append(rest[standing], m)
		}
	}
	for _, standing := range fleet.MemberStates {
		if all := slices.Concat(urgent[standing], rest[standing]); len(all) > 0 {
			groups = append(groups, group{standing, all})
		}
	}
	return groups
}

func (g group) title() string { return MemberFilter(g.standing).count(len(g.members)) }

// heldAs returns the state of a member's own upgrade, where its standing alone would say that all is moving. Otherwise it returns "".
func heldAs(m *fleet.Member) string {
	switch u := m.Upgrade; {
	case !m.Pending() || m.State() == fleet.MemberTroubled:
		return ""
	case u.AwaitedTool != "":
		return askedState(u.AwaitedTool)
	case m.NeedsPerson(), u.Started && u.State == fleet.Scheduled:
		return string(u.State)
	}
	return ""
}

// tileLook is that of the member's standing, unless something holds it.
func tileLook(m *fleet.Member) look { return lookOf(cmp.Or(heldAs(m), string(m.State()))) }

// explains reports whether a member's tile says why it stands there. The rest take one line, so that hundreds fit.
func (g group) explains(m *fleet.Member) bool {
	switch g.standing {
	case fleet.MemberTroubled, fleet.MemberRunning:
		return true
	case fleet.MemberWaiting:
		return m.PlanFailure.Message != "" || m.Upgrade.Started || m.NeedsPerson()
	case fleet.MemberDone:
		return m.Unhealthy.Message != ""
	case fleet.MemberCancelled:
		return m.Changed()
	}
	return m.Changed() || len(g.members) <= 5
}

// quiet reports whether the group needs nobody's eye, so that a long one may scroll and a long reason be cut.
func (g group) quiet() bool {
	return g.standing != fleet.MemberTroubled && g.standing != fleet.MemberRunning
}

// memberPath leads to the member's latest upgrade, or else to its cluster.
func memberPath(m *fleet.Member) string {
	if m.UpgradeID == "" {
		return ClusterPath(m.ClusterID)
	}
	return UpgradePath(m.UpgradeID)
}

// waveState is how far a wave has got.
func waveState(r *fleet.Rollout, i int, now time.Time) string {
	switch w := r.Waves[i]; {
	case r.WhyUnproven(i) != "":
		return provesNothing
	case !slices.ContainsFunc(r.InWave(i), (*fleet.Member).TakesPart):
		return nothingToDo
	case !w.EndedAt.IsZero():
		return string(fleet.StepDone)
	case i == r.CurrentWave() && r.State != fleet.Running && (!w.StartedAt.IsZero() || r.Stage(now) != "" && !r.State.Final()):
		return rolloutState(r)
	case w.StartedAt.IsZero():
		return notStarted
	case !w.SoakFrom.IsZero():
		return soaking
	}
	return string(fleet.Running)
}

// terms says how a wave runs.
func terms(w fleet.WaveSpec) string {
	parts := []string{fmt.Sprint(w.Concurrency, " at once"), "no soak"}
	if w.Soak > 0 {
		parts[1] = "soaks " + Soak(w.Soak)
	}
	if w.Approval {
		parts = append(parts, "own approval")
	}
	if w.Selector != "" {
		parts = append(parts, string(w.Selector))
	}
	return strings.Join(parts, " · ")
}

// breadth gives a wave with many clusters more of the board, and most of all while it is the current one.
func breadth(members int, current bool) string {
	switch {
	case members > 20 && current:
		return "broadest"
	case members > 20:
		return "broad"
	}
	return ""
}
