package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Standing is where a member stands, as a whole.
type Standing string

// The standings.
const (
	StandingPreviewing   Standing = "previewing"
	StandingAlreadyThere Standing = "already-there" // left out, since it has the version or a later one
	StandingCannotGo     Standing = "cannot-go"     // left out for a fault
	StandingLeftOut      Standing = "left-out"      // for either reason, in a preview that does not say which
	StandingWaiting      Standing = "waiting"       // for its first hop or its next
	StandingRunning      Standing = "running"
	StandingTroubled     Standing = "troubled"
	StandingSkipped      Standing = "skipped"
	StandingCancelled    Standing = "cancelled"
	StandingDone         Standing = "done"
)

// Standings lists every standing: first those that need a person, and last those that take no part.
var Standings = []Standing{
	StandingTroubled, StandingRunning, StandingWaiting, StandingPreviewing, StandingDone, StandingCancelled,
	StandingSkipped, StandingCannotGo, StandingLeftOut, StandingAlreadyThere,
}

// Standing says where the member stands.
func (m *Member) Standing() Standing {
	switch {
	case m.Skipped != "":
		return StandingSkipped
	case m.LeftOut != "":
		return cmp.Or(m.LeftOutAs, StandingLeftOut)
	case m.Cancelled:
		return StandingCancelled
	case m.PlanHash == "":
		return StandingPreviewing
	case m.trouble() != "":
		return StandingTroubled
	case m.Upgrade.State == Succeeded && m.Hop == len(m.Hops)-1:
		return StandingDone
	case m.Upgrade.Started && !m.Upgrade.State.Final():
		return StandingRunning
	}
	return StandingWaiting
}

func (m *Member) trouble() string {
	switch state := m.Upgrade.State; {
	case m.Ailing.Lasted:
		return "Since its upgrade, " + m.Ailing.Message
	case m.Delay.Lasted:
		return "It cannot be planned: " + m.Delay.Message
	case state == NeedsAttention, state.Final() && state != Succeeded:
		return cmp.Or(m.Upgrade.Status, "Its upgrade is "+string(state))
	}
	return ""
}

// TakesPart reports whether the member is neither left out nor skipped.
func (m *Member) TakesPart() bool { return m.LeftOut == "" && m.Skipped == "" }

// Pending reports whether the rollout may still upgrade the cluster.
func (m *Member) Pending() bool { return m.TakesPart() && !m.Cancelled && m.Standing() != StandingDone }

// NeedsPerson reports whether the member stands still until someone mends it, approves or resumes its own upgrade, or makes a commit.
func (m *Member) NeedsPerson() bool {
	u := m.Upgrade
	return m.Pending() && (m.trouble() != "" || u.State == AwaitingApproval && (!u.Covered || u.Started) || u.State == Paused || u.Asked != "")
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
	case m.Delay.Message != "":
		return "Waiting until it can be planned: " + m.Delay.Message
	case m.Ailing.Message != "":
		return "Looking again, since " + m.Ailing.Message
	}
	return m.Upgrade.Status
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), ". ")
}
