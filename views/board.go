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

// group is the rollout members that are in one state.
type group struct {
	state   fleet.MemberState
	members []*fleet.Member // those that need a person first
}

func groupsOf(members []*fleet.Member) (groups []group) {
	byState := map[fleet.MemberState][]*fleet.Member{}
	for _, m := range slices.Concat(partition(members, (*fleet.Member).NeedsPerson)) {
		byState[m.State()] = append(byState[m.State()], m)
	}
	for _, state := range fleet.MemberStates {
		if len(byState[state]) > 0 {
			groups = append(groups, group{state, byState[state]})
		}
	}
	return groups
}

func (g group) title() string { return MemberFilter(g.state).count(len(g.members)) }

// heldState returns the state of a member's upgrade if that upgrade is held, which the member's own state would hide. Otherwise it returns "".
func heldState(m *fleet.Member) string {
	switch u := m.Upgrade; {
	case !m.Pending() || m.State() == fleet.MemberTroubled:
		return ""
	case u.State == fleet.Running && len(m.CheckIssues()) > 0:
		return heldByCheck
	case u.AwaitedTool != "":
		return awaitingToolState(u.AwaitedTool, u.AwaitsMerge)
	case m.NeedsPerson(), u.Started && u.State == fleet.Scheduled:
		return string(u.State)
	}
	return ""
}

// tileStyle follows the member's state, unless its upgrade is held.
func tileStyle(m *fleet.Member) style { return styleOf(cmp.Or(heldState(m), string(m.State()))) }

// explains reports whether a member's tile shows the reason for its state. Other tiles take one line, so that hundreds fit.
func (g group) explains(m *fleet.Member) bool {
	switch g.state {
	case fleet.MemberTroubled, fleet.MemberRunning:
		return true
	case fleet.MemberWaiting:
		return m.PlanFailure.Message != "" || m.Upgrade.Started || m.NeedsPerson()
	case fleet.MemberDone:
		return m.Unhealthy.Message != "" || len(m.CheckIssues()) > 0
	case fleet.MemberCancelled:
		return m.Changed()
	}
	return m.Changed() || len(g.members) <= 5
}

// quiet reports whether the group needs no attention, so that its list may scroll and long reasons may be truncated.
func (g group) quiet() bool {
	return g.state != fleet.MemberTroubled && g.state != fleet.MemberRunning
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

// waveSummary describes a wave's concurrency, soak time, approval and selector.
func waveSummary(w fleet.WaveSpec) string {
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

// widthClass gives a wave with many clusters more of the board, and the most while it is the current wave.
func widthClass(members int, current bool) string {
	switch {
	case members > 20 && current:
		return "broadest"
	case members > 20:
		return "broad"
	}
	return ""
}
