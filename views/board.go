package views

import (
	"fmt"
	"strings"
	"time"

	"slipway/internal/fleet"
)

// The states that the board groups clusters by. The order is that of the board: what needs a person comes first.
var boardStates = []string{
	string(fleet.StandingTroubled), string(fleet.AwaitingApproval), string(fleet.StandingRunning), string(fleet.Paused), string(fleet.StandingWaiting),
	string(fleet.StandingDone), string(fleet.StandingCancelled), string(fleet.StandingSkipped), string(fleet.StandingLeftOut),
}

// boardState is a member's standing, told apart further where one word would mislead.
func boardState(m *fleet.Member) string {
	switch standing, u := m.Standing(), m.Upgrade; {
	case !m.Pending() || standing == fleet.StandingTroubled:
		return string(standing)
	case u.State == fleet.AwaitingApproval && (!u.Covered || u.Started), u.State == fleet.Paused:
		return string(u.State)
	case u.State == fleet.Scheduled:
		return string(fleet.StandingWaiting)
	default:
		return string(standing)
	}
}

// group is the members that share a state on the board.
type group struct {
	state   string
	members []*fleet.Member
}

func groupsOf(members []*fleet.Member) (groups []group) {
	byState := map[string][]*fleet.Member{}
	for _, m := range members {
		state := boardState(m)
		byState[state] = append(byState[state], m)
	}
	for _, state := range boardStates {
		if len(byState[state]) > 0 {
			groups = append(groups, group{state, byState[state]})
		}
	}
	return groups
}

func (g group) title() string {
	return fmt.Sprint(len(g.members), " ", strings.ToLower(label(g.state)))
}

// explains reports whether a member's tile says why it stands there. The rest take one line, so that hundreds fit.
func (g group) explains(m *fleet.Member) bool {
	switch fleet.Standing(g.state) {
	case fleet.StandingWaiting:
		return m.Delay.Message != "" || m.Upgrade.Started
	case fleet.StandingDone:
		return m.Ailing.Message != ""
	case fleet.StandingSkipped, fleet.StandingLeftOut:
		return len(g.members) <= 5
	}
	return g.state != string(fleet.StandingCancelled)
}

// quiet reports whether the group needs nobody's eye, so that a long one may scroll and a long reason be cut.
func (g group) quiet() bool {
	l := lookOf(g.state)
	return l == good || l.tone == idle.tone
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
