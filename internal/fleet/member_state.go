package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
)

// MemberState is a member's overall state.
type MemberState string

// The states of a member.
const (
	MemberPreviewing   MemberState = "previewing"
	MemberAlreadyThere MemberState = "already-there" // left out, because it is at the target version or past it
	MemberCannotGo     MemberState = "cannot-go"     // left out, because planning failed
	MemberLeftOut      MemberState = "left-out"      // left out, in an older preview that does not say why
	MemberWaiting      MemberState = "waiting"       // for its first hop or its next
	MemberRunning      MemberState = "running"
	MemberTroubled     MemberState = "troubled"
	MemberSkipped      MemberState = "skipped"
	MemberCancelled    MemberState = "cancelled"
	MemberDone         MemberState = "done"
)

// MemberStates lists every state in display order: members that need attention first, excluded ones last.
var MemberStates = []MemberState{
	MemberTroubled, MemberRunning, MemberWaiting, MemberPreviewing, MemberDone, MemberCancelled,
	MemberSkipped, MemberCannotGo, MemberLeftOut, MemberAlreadyThere,
}

// State derives the member's state.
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
	case m.failure() != "":
		return MemberTroubled
	case m.Upgrade.State == Succeeded && m.Hop == len(m.Hops)-1:
		return MemberDone
	case m.Upgrade.Started && !m.Upgrade.State.Final():
		return MemberRunning
	}
	return MemberWaiting
}

func (m *Member) failure() string {
	switch state := m.Upgrade.State; {
	case m.Unhealthy.PastGrace:
		return "Since its upgrade, " + m.Unhealthy.Message
	case m.Checks.Failure.PastGrace:
		return "Since its upgrade, " + m.Checks.Failure.Message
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

// NeedsPerson reports whether the member is blocked until a user repairs it, approves or resumes its upgrade, or commits a change.
func (m *Member) NeedsPerson() bool {
	u := m.Upgrade
	return m.Pending() && (m.failure() != "" || u.State == AwaitingApproval && (!u.CoveredByRollout || u.Started) || u.State == Paused || u.AwaitedTool != "")
}

// Reached returns the version of the last hop that the member has finished, or "" if it has finished none.
func (m *Member) Reached() string {
	if next := m.NextHop(); next > 0 {
		return m.Hops[next-1].Version
	}
	return ""
}

// PartwayTo returns the version of an unfinished hop that has already written or asked for a commit, or "".
func (m *Member) PartwayTo() string {
	if m.Upgrade.State != Succeeded && (m.Partway || m.Upgrade.Written) {
		return m.Hops[m.Hop].Version
	}
	return ""
}

// Changed reports whether the rollout has written to the cluster.
func (m *Member) Changed() bool { return m.Reached() != "" || m.PartwayTo() != "" }

// progressSentence says how far the member got, or returns "" if the cluster is unchanged.
func (m *Member) progressSentence() string {
	switch reached, partway := m.Reached(), m.PartwayTo(); {
	case reached != "" && m.Hops[0].keepsMinor():
		return "It went to " + m.Hops[0].Title()
	case partway != "" && m.Hops[0].keepsMinor():
		return "It is partway to " + m.Hops[0].Title()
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

// Detail explains the member's state. For a member that has stopped, it also says how far it got.
func (m *Member) Detail() string {
	switch state := m.Upgrade.State; {
	case m.LeftOut != "":
		return m.LeftOut
	case m.Skipped != "":
		return sentences(m.progressSentence(), m.Skipped)
	case m.Cancelled && state != Cancelled: // it had no active upgrade when the rollout ended
		return sentences(m.progressSentence(), "Its rollout ended before its turn")
	case state.Final() && state != Succeeded:
		return sentences(m.progressSentence(), m.failure())
	case m.failure() != "":
		return m.failure()
	case m.PlanFailure.Message != "":
		return "Waiting until it can be planned: " + m.PlanFailure.Message
	case m.Unhealthy.Message != "":
		return "Checking its health again, since " + m.Unhealthy.Message
	case m.Checks.Failure.Message != "":
		return "Asking again, since " + m.Checks.Failure.Message
	}
	return m.Upgrade.Status
}

// sentences joins the non-empty sentences.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), ". ")
}

// Counts is the number of members in each state.
type Counts map[MemberState]int

// CountMembers counts members by state.
func CountMembers(members []*Member) Counts {
	counts := Counts{}
	for _, m := range members {
		counts[m.State()]++
	}
	return counts
}

// Total counts all the members.
func (c Counts) Total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

// LeftOut counts the members that have no plan, for any reason.
func (c Counts) LeftOut() int {
	return c[MemberAlreadyThere] + c[MemberCannotGo] + c[MemberLeftOut]
}

// TakingPart counts the members that are neither left out nor skipped.
func (c Counts) TakingPart() int { return c.Total() - c.LeftOut() - c[MemberSkipped] }

// excludedNote returns a clause that counts the excluded members, as in ", with 1 skipped and 2 already there".
func (c Counts) excludedNote() string {
	var parts []string
	for _, each := range []struct {
		state MemberState
		words string
	}{{MemberSkipped, "skipped"}, {MemberCannotGo, "that cannot go"}, {MemberLeftOut, "left out"}, {MemberAlreadyThere, "already there"}} {
		if n := c[each.state]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", each.words))
		}
	}
	switch last := len(parts) - 1; last {
	case -1:
		return ""
	case 0:
		return ", with " + parts[0]
	default:
		return ", with " + strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
}

// unfinishedNote returns a sentence that names the clusters that the rollout changed but did not finish, or "".
func (r *Rollout) unfinishedNote() string {
	changed := r.where(func(m *Member) bool { return m.State() != MemberDone && m.Changed() })
	if len(changed) == 0 {
		return ""
	}
	return "Changed, but not finished: " + listClusters(changed)
}

func listClusters(members []*Member) string {
	return display.ListNames(display.Strings(members, func(m *Member) string { return m.ClusterName }))
}
