package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
)

// Advance takes the rollout as far as its members allow. It starts none of them: Due says which may start.
func (r *Rollout) Advance(now time.Time) {
	if r.State == Previewing && CountMembers(r.Members)[MemberPreviewing] == 0 {
		r.seal(now)
	}
	if r.State == AwaitingApproval && r.StartedAt.IsZero() && !slices.ContainsFunc(r.Members, (*Member).Pending) {
		r.fail("every cluster is left out or skipped, so there is nothing to approve"+CountMembers(r.Members).with(), now)
	}
	if !r.State.Final() {
		r.reopen()
	}
	for r.State == Running && r.step(now) { //nolint:revive // each step changes the rollout
	}
}

// reopen takes the rollout back to a wave whose tolerated cluster has come back to life, so that it soaks like any other.
func (r *Rollout) reopen() {
	for _, m := range r.Members {
		wave, standing := &r.Waves[m.Wave], m.State()
		if !wave.EndedAt.IsZero() && (standing == MemberWaiting || standing == MemberRunning || standing == MemberDone && m.ProbedAt.IsZero()) {
			wave.EndedAt, wave.SoakFrom = time.Time{}, time.Time{}
		}
	}
}

func (r *Rollout) seal(now time.Time) {
	r.PlanHash = r.hash()
	if pending := r.where((*Member).Pending); len(pending) == 0 {
		r.fail("every cluster is left out, so there is nothing to approve"+CountMembers(r.Members).with(), now)
	} else {
		r.awaitApproval(now)
	}
}

// step reads top to bottom as the reasons not to go on. It reports whether a wave has ended.
func (r *Rollout) step(now time.Time) bool {
	i := r.CurrentWave()
	wave, members := &r.Waves[i], r.InWave(i)
	tally := CountMembers(members)
	troubled := r.where(func(m *Member) bool { return m.State() == MemberTroubled })
	if sick := slices.IndexFunc(troubled, func(m *Member) bool { return m.Unhealthy.PastGrace }); sick >= 0 || len(troubled) > r.Tolerance {
		r.halt(troubled[max(sick, 0)], len(troubled), now)
		return false
	}
	if r.Stage(now) != "" {
		r.awaitApproval(now)
		return false
	}
	if !wave.EndedAt.IsZero() {
		r.finish(troubled, now)
		return false
	}
	if tally.TakingPart() == 0 {
		r.passOver(i, now)
		return true
	}
	if wave.StartedAt.IsZero() {
		wave.StartedAt = now
		r.log(now, System, "rollout.wave", wave.Name+" has begun")
	}
	if tally[MemberWaiting]+tally[MemberRunning] > 0 {
		wave.SoakFrom, r.Status = time.Time{}, wave.Name+": "+progressOf(members)
		return false
	}

	if tally[MemberTroubled] > 0 && tally[MemberDone] == 0 { // there is nothing to soak, so the wave has proven nothing
		r.halt(troubled[len(troubled)-1], len(troubled), now)
		return false
	}
	if wave.SoakFrom.IsZero() {
		wave.SoakFrom = now
	}
	unseen := slices.IndexFunc(members, func(m *Member) bool {
		return m.State() == MemberDone && !m.healthy(wave.SoakEnd())
	})
	switch {
	case unseen < 0:
		wave.EndedAt = now
		r.log(now, System, "rollout.wave", wave.Name+" has ended, with "+progressOf(members))
	case now.Before(wave.SoakEnd()):
		r.Status = fmt.Sprintf("%s soaks until %s", wave.Name, wave.SoakEnd().UTC().Format("2006-01-02 15:04 UTC"))
	default:
		r.Status = fmt.Sprintf("%s: waiting to see %s healthy after the soak", wave.Name, members[unseen].ClusterName)
	}
	return unseen < 0
}

// passOver ends a wave in which no cluster takes part, so that it has nothing to soak.
func (r *Rollout) passOver(i int, now time.Time) {
	wave := &r.Waves[i]
	wave.StartedAt, wave.SoakFrom, wave.EndedAt = cmp.Or(wave.StartedAt, now), time.Time{}, now
	r.log(now, System, "rollout.wave", cmp.Or(r.WhyUnproven(i), wave.Name+" has nothing to upgrade"+CountMembers(r.InWave(i)).with()))
	for later := i + 1; later < len(r.Waves); later++ {
		if next := &r.Waves[later]; next.EndedAt.IsZero() { // if this wave was reopened, that one began on a proof that is gone
			next.StartedAt = time.Time{}
		}
	}
}

// progressOf names a cluster that holds its wave up, since nothing else would show why.
func progressOf(members []*Member) string {
	tally := CountMembers(members)
	text := fmt.Sprintf("%d of %s done", tally[MemberDone], display.Count(tally.TakingPart(), "cluster"))
	if tally[MemberRunning] > 0 {
		text += fmt.Sprintf(" and %d under way", tally[MemberRunning])
	}
	i := slices.IndexFunc(members, func(m *Member) bool {
		return m.Skipped == "" && (m.Unhealthy.Message != "" || m.NeedsPerson() && m.trouble() == "")
	})
	if i < 0 && tally[MemberRunning] == 0 {
		i = slices.IndexFunc(members, func(m *Member) bool { return m.State() == MemberWaiting && m.Detail() != "" })
	}
	if i >= 0 {
		text += ". " + members[i].ClusterName + ": " + members[i].Detail()
	}
	return text
}

// finish ends a rollout whose waves are through. A cluster whose trouble was tolerated is never passed off as done.
func (r *Rollout) finish(troubled []*Member, now time.Time) {
	if len(troubled) > 0 {
		r.halt(troubled[0], len(troubled), now)
		return
	}
	tally := CountMembers(r.Members)
	if tally[MemberDone] == 0 {
		r.fail(sentences("no cluster was upgraded to "+r.Version+" and soaked"+tally.with(), r.stoppedShort()), now)
		return
	}
	r.end(Succeeded, sentences(fmt.Sprintf("Upgraded %s to %s%s", display.Count(tally[MemberDone], "cluster"), r.Version, tally.with()), r.stoppedShort()), now)
	r.log(now, System, "rollout.succeed", r.Status)
}

func (r *Rollout) fail(why string, now time.Time) {
	r.end(Failed, "Failed: "+why, now)
	r.log(now, System, "rollout.fail", r.Status)
}

// halt lasts until a person acts, even if the trouble passes.
func (r *Rollout) halt(first *Member, troubled int, now time.Time) {
	who := first.ClusterName
	if troubled > 1 {
		who += fmt.Sprintf(" and %d more", troubled-1)
	}
	r.State, r.Status = NeedsAttention, "Halted by "+who+": "+first.Detail()
	r.log(now, System, "rollout.halt", r.Status)
}

// Stage returns the approval that the rollout lacks right now, or "" if it lacks none.
func (r *Rollout) Stage(now time.Time) Stage {
	i := r.CurrentWave()
	toWrite := func(m *Member) bool { return m.Pending() && m.Wave <= i }
	switch wave := r.Waves[i]; {
	case !r.approved(StagePlan, now) && (r.StartedAt.IsZero() || slices.ContainsFunc(r.Members, toWrite)):
		return StagePlan
	case wave.StartedAt.IsZero() && (wave.Approval || r.WhyNeedsApproval(i) != "") && !r.approved(waveStage(i), now) && slices.ContainsFunc(r.InWave(i), (*Member).Pending):
		return waveStage(i)
	}
	return ""
}

func waveStage(i int) Stage { return Stage(fmt.Sprint("wave-", i+1)) }

func (r *Rollout) approved(stage Stage, now time.Time) bool {
	return len(r.Policy.Counted(r.Approvals, stage, r.PlanHash, now)) >= r.Policy.Needs()
}

func (r *Rollout) awaitApproval(now time.Time) {
	r.State, r.Status = AwaitingApproval, r.awaited(now)
	r.log(now, System, "rollout.hold", r.Status)
}

func (r *Rollout) awaited(now time.Time) string {
	stage, what, why := r.Stage(now), "the rollout", ""
	if stage != StagePlan {
		what, why = r.Waves[r.CurrentWave()].Name, r.WhyNeedsApproval(r.CurrentWave())
	} else if !r.StartedAt.IsZero() {
		what = "the rest of the rollout, since its approval is no longer valid"
	}
	return sentences(why, r.Policy.awaited(len(r.Policy.Counted(r.Approvals, stage, r.PlanHash, now)), r.Requester, what))
}

func (r *Rollout) end(state UpgradeState, status string, now time.Time) {
	r.State, r.Status, r.EndedAt = state, status, now
}

// Due returns the members of the current wave that may start now, in their order, and how many of them there is room for.
// None may while a cluster that has been upgraded is not known to be healthy.
func (r *Rollout) Due() (due []*Member, room int) {
	wave := r.Waves[r.CurrentWave()]
	members := r.InWave(r.CurrentWave())
	if r.State != Running || wave.StartedAt.IsZero() || slices.ContainsFunc(members, func(m *Member) bool { return m.upgraded() && !m.healthy(time.Time{}) }) {
		return nil, 0
	}
	// A cluster whose trouble is tolerated takes no room, or it could hold its wave for good.
	room = max(wave.Concurrency-CountMembers(members)[MemberRunning], 0)
	due = slices.DeleteFunc(members, func(m *Member) bool {
		state := m.Upgrade.State
		return room == 0 || m.State() != MemberWaiting || state != Scheduled && state != Succeeded && m.UpgradeID != ""
	})
	// One that could not be planned goes last, and one that is between two hops first.
	slices.SortStableFunc(due, func(a, b *Member) int {
		return cmp.Or(a.PlanFailure.Since.Compare(b.PlanFailure.Since), cmp.Compare(b.NextHop(), a.NextHop()))
	})
	return due, room
}

// DueProbes returns the members to look at now: each of the current wave once its upgrade has ended, then every so often, and when the soak's time is up.
func (r *Rollout) DueProbes(every time.Duration, now time.Time) []*Member {
	wave := r.Waves[r.CurrentWave()]
	if r.State != Running || !wave.EndedAt.IsZero() {
		return nil
	}
	return slices.DeleteFunc(r.InWave(r.CurrentWave()), func(m *Member) bool {
		last := !wave.SoakFrom.IsZero() && !now.Before(wave.SoakEnd()) && m.ProbedAt.Before(wave.SoakEnd())
		return !m.upgraded() || !last && now.Sub(m.ProbedAt).Abs() < every
	})
}
