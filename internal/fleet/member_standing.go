package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MemberState is where a member stands, as a whole.
type MemberState string

// The standings.
const (
	MemberPreviewing   MemberState = "previewing"
	MemberAlreadyThere MemberState = "already-there" // left out, since it has the version or a later one
	MemberCannotGo     MemberState = "cannot-go"     // left out for a fault
	MemberLeftOut      MemberState = "left-out"      // for either reason, in a preview that does not say which
	MemberWaiting      MemberState = "waiting"       // for its first hop or its next
	MemberRunning      MemberState = "running"
	MemberTroubled     MemberState = "troubled"
	MemberSkipped      MemberState = "skipped"
	MemberCancelled    MemberState = "cancelled"
	MemberDone         MemberState = "done"
)

// MemberStates lists every standing: first those that need a person, and last those that take no part.
var MemberStates = []MemberState{
	MemberTroubled, MemberRunning, MemberWaiting, MemberPreviewing, MemberDone, MemberCancelled,
	MemberSkipped, MemberCannotGo, MemberLeftOut, MemberAlreadyThere,
}

// State says where the member stands.
func (m *Member) State() MemberState {
	switch {
	case m.Skipped != "":
		return MemberSkipped
	case m.LeftOut != "":
		return cmp.Or(m.LeftOutAs, MemberLeftOut)
	case m.Cancelled:
		return MemberCancelled
	case m.PlanHash == "":
		return MemberPreviewing
	case m.trouble() != "":
		return MemberTroubled
	case m.Upgrade.State == Succeeded && m.Hop == len(m.Hops)-1:
		return MemberDone
	case m.Upgrade.Started && !m.Upgrade.State.Final():
		return MemberRunning
	}
	return MemberWaiting
}

func (m *Member) trouble() string {
	switch state := m.Upgrade.State; {
	case m.Unhealthy.PastGrace:
		return "Since its upgrade, " + m.Unhealthy.Message
	case m.PlanFailure.PastGrace:
		return "It cannot be planned: " + m.PlanFailure.Message
	case state == NeedsAttention, state.Final() && state != Succeeded:
		return cmp.Or(m.Upgrade.Status, "Its upgrade is "+string(state))
	}
	return ""
}

// TakesPart reports whether the member is neither left out nor skipped.
func (m *Member) TakesPart() bool { return m.LeftOut == "" && m.Skipped == "" }

// Pending reports whether the rollout may still upgrade the cluster.
func (m *Member) Pending() bool { return m.TakesPart() && !m.Cancelled && m.State() != MemberDone }

// NeedsPerson reports whether the member stands still until someone mends it, approves or resumes its own upgrade, or makes a commit.
func (m *Member) NeedsPerson() bool {
	u := m.Upgrade
	return m.Pending() && (m.trouble() != "" || u.State == AwaitingApproval && (!u.CoveredByRollout || u.Started) || u.State == Paused || u.AwaitedTool != "")
}

// Reached returns the version of the last hop that the member has finished, or "" if it has finished none.
func (m *Member) Reached() string {
	if next := m.NextHop(); next > 0 {
		return m.Hops[next-1].Version
	}
	return ""
}

// PartwayTo returns the version of a hop that has written to the cluster or asked for a commit, and not finished, or "" if there is none.
func (m *Member) PartwayTo() string {
	if m.Upgrade.State != Succeeded && (m.Partway || m.Upgrade.Written) {
		return m.Hops[m.Hop].Version
	}
	return ""
}

// Changed reports whether the rollout has written to the cluster.
func (m *Member) Changed() bool { return m.Reached() != "" || m.PartwayTo() != "" }

// howFar says in a sentence how far the member has got, or returns "" if it is as it was.
func (m *Member) howFar() string {
	switch reached, partway := m.Reached(), m.PartwayTo(); {
	case reached != "" && partway != "":
		return fmt.Sprintf("It was upgraded to %s, and is partway to %s", reached, partway)
	case partway != "":
		return "It is partway to " + partway
	case reached != "" && m.NextHop() < len(m.Hops):
		return fmt.Sprintf("It was upgraded to %s, hop %d of %d", reached, m.NextHop(), len(m.Hops))
	case reached != "":
		return "It was upgraded to " + reached
	}
	return ""
}

// Detail says why the member stands where it does. Of one that goes no further, it also says how far it got.
func (m *Member) Detail() string {
	switch state := m.Upgrade.State; {
	case m.LeftOut != "":
		return m.LeftOut
	case m.Skipped != "":
		return sentences(m.howFar(), m.Skipped)
	case m.Cancelled && state != Cancelled: // it had no upgrade just then
		return sentences(m.howFar(), "Its rollout ended before its turn")
	case state.Final() && state != Succeeded:
		return sentences(m.howFar(), m.trouble())
	case m.trouble() != "":
		return m.trouble()
	case m.PlanFailure.Message != "":
		return "Waiting until it can be planned: " + m.PlanFailure.Message
	case m.Unhealthy.Message != "":
		return "Looking again, since " + m.Unhealthy.Message
	}
	return m.Upgrade.Status
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), ". ")
}
