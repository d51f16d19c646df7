package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
)

// Advance updates the rollout's state from its members. It starts no upgrade: Due says which may start.
func (r *Rollout) Advance(now time.Time) {
	if r.State == Previewing && CountMembers(r.Members)[MemberPreviewing] == 0 {
		r.finishPreview(now)
	}
	if r.State == AwaitingApproval && r.StartedAt.IsZero() && !slices.ContainsFunc(r.Members, (*Member).Pending) {
		r.fail("every cluster is left out or skipped, so there is nothing to approve"+CountMembers(r.Members).excludedNote(), now)
	}
	if !r.State.Final() {
		r.reopen()
	}
	r.timeSoak(now)
	for r.State == Running && r.step(now) { //nolint:revive // each step changes the rollout
	}
	r.timeSoak(now)
}

// timeSoak stops the soak's clock while the rollout does not run, since nothing is watched then.
func (r *Rollout) timeSoak(now time.Time) {
	switch wave := &r.Waves[r.CurrentWave()]; {
	case wave.SoakFrom.IsZero() || !wave.EndedAt.IsZero():
		wave.StoppedAt = time.Time{}
	case r.State != Running:
		wave.StoppedAt = cmp.Or(wave.StoppedAt, now)
	case !wave.StoppedAt.IsZero():
		wave.SoakFrom, wave.StoppedAt = wave.SoakFrom.Add(max(now.Sub(wave.StoppedAt), 0)), time.Time{}
	}
}

// reopen reopens an ended wave if one of its failed clusters has resumed, so that this cluster is soaked too.
func (r *Rollout) reopen() {
	for _, m := range r.Members {
		wave, state := &r.Waves[m.Wave], m.State()
		if !wave.EndedAt.IsZero() && (state == MemberWaiting || state == MemberRunning || state == MemberDone && m.ProbedAt.IsZero()) {
			wave.EndedAt, wave.SoakFrom = time.Time{}, time.Time{}
		}
	}
}

func (r *Rollout) finishPreview(now time.Time) {
	r.PlanHash = r.hash()
	if !slices.ContainsFunc(r.Members, (*Member).Pending) {
		r.fail("every cluster is left out, so there is nothing to approve"+CountMembers(r.Members).excludedNote(), now)
	} else {
		r.awaitApproval(now)
	}
}

// step advances the current wave, checking each reason to stop in order. It reports whether the wave ended.
func (r *Rollout) step(now time.Time) bool {
	i := r.CurrentWave()
	wave, members := &r.Waves[i], r.InWave(i)
	counts := CountMembers(members)
	troubled := r.where(func(m *Member) bool { return m.State() == MemberTroubled })
	if unhealthy := slices.IndexFunc(troubled, (*Member).halts); unhealthy >= 0 || len(troubled) > r.Tolerance {
		r.halt(troubled[max(unhealthy, 0)], len(troubled), now)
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
	if counts.TakingPart() == 0 {
		r.skipEmptyWave(i, now)
		return true
	}
	if wave.StartedAt.IsZero() {
		wave.StartedAt = now
		r.log(now, System, "rollout.wave", wave.Name+" has begun")
	}
	if counts[MemberWaiting]+counts[MemberRunning] > 0 {
		wave.SoakFrom, r.Status = time.Time{}, wave.Name+": "+progressOf(members)
		return false
	}

	if counts[MemberTroubled] > 0 && counts[MemberDone] == 0 { // no cluster succeeded, so the next wave must not start
		r.halt(troubled[len(troubled)-1], len(troubled), now)
		return false
	}
	if wave.SoakFrom.IsZero() {
		wave.SoakFrom = now
	}
	unconfirmed := slices.IndexFunc(members, func(m *Member) bool {
		return m.State() == MemberDone && !m.healthy(wave.SoakEnd())
	})
	switch {
	case unconfirmed < 0:
		wave.EndedAt = now
		r.log(now, System, "rollout.wave", wave.Name+" has ended, with "+progressOf(members))
	case now.Before(wave.SoakEnd()):
		r.Status = fmt.Sprintf("%s soaks until %s", wave.Name, wave.SoakEnd().UTC().Format("2006-01-02 15:04 UTC"))
	default:
		r.Status = fmt.Sprintf("%s: waiting to see %s healthy after the soak", wave.Name, members[unconfirmed].ClusterName)
	}
	return unconfirmed < 0
}

// skipEmptyWave ends a wave in which no cluster takes part, without a soak.
func (r *Rollout) skipEmptyWave(i int, now time.Time) {
	wave := &r.Waves[i]
	wave.StartedAt, wave.SoakFrom, wave.EndedAt = cmp.Or(wave.StartedAt, now), time.Time{}, now
	r.log(now, System, "rollout.wave", cmp.Or(r.WhyUnproven(i), wave.Name+" has nothing to upgrade"+CountMembers(r.InWave(i)).excludedNote()))
	for later := i + 1; later < len(r.Waves); later++ {
		if next := &r.Waves[later]; next.EndedAt.IsZero() { // if this wave was reopened, later waves started on a result that no longer holds
			next.StartedAt = time.Time{}
		}
	}
}

// progressOf summarizes a wave's progress, and names a cluster that is delaying it.
func progressOf(members []*Member) string {
	counts := CountMembers(members)
	text := fmt.Sprintf("%d of %s done", counts[MemberDone], display.Count(counts.TakingPart(), "cluster"))
	if counts[MemberRunning] > 0 {
		text += fmt.Sprintf(" and %d under way", counts[MemberRunning])
	}
	i := slices.IndexFunc(members, func(m *Member) bool {
		return m.Skipped == "" && (m.Unhealthy.Message != "" || len(m.CheckIssues()) > 0 || m.NeedsPerson() && m.failure() == "")
	})
	if i < 0 && counts[MemberRunning] == 0 {
		i = slices.IndexFunc(members, func(m *Member) bool { return m.State() == MemberWaiting && m.Detail() != "" })
	}
	if i >= 0 {
		text += ". " + members[i].ClusterName + ": " + members[i].Detail()
	}
	return text
}

// finish ends a rollout after its last wave. It halts instead if any cluster failed, even within the tolerance.
func (r *Rollout) finish(troubled []*Member, now time.Time) {
	if len(troubled) > 0 {
		r.halt(troubled[0], len(troubled), now)
		return
	}
	counts := CountMembers(r.Members)
	if counts[MemberDone] == 0 {
		r.fail(sentences("no cluster was upgraded to "+r.goal()+" and soaked"+counts.excludedNote(), r.unfinishedNote()), now)
		return
	}
	r.end(Succeeded, sentences(fmt.Sprintf("Upgraded %s to %s%s", display.Count(counts[MemberDone], "cluster"), r.goal(), counts.excludedNote()), r.unfinishedNote()), now)
	r.log(now, System, "rollout.succeed", r.Status)
}

func (r *Rollout) fail(why string, now time.Time) {
	r.end(Failed, "Failed: "+why, now)
	r.log(now, System, "rollout.fail", r.Status)
}

// halt stops the rollout until a user acts, even if the problem clears.
func (r *Rollout) halt(first *Member, troubled int, now time.Time) {
	who := first.ClusterName
	if troubled > 1 {
		who += fmt.Sprintf(" and %d more", troubled-1)
	}
	r.State, r.Status = NeedsAttention, "Halted by "+who+": "+first.Detail()
	if first.TakesPart() && first.Checks.Failure.PastGrace { // nothing is asked during a halt, so resuming would repeat this
		r.Status += ". Retry to soak it again, or waive"
	}
	r.log(now, System, "rollout.halt", r.Status)
}

// Stage returns the stage that needs an approval now, or "" if none does.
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
	return len(r.Policy.ValidApprovals(r.Approvals, stage, r.PlanHash, now)) >= r.Policy.RequiredApprovals()
}

func (r *Rollout) awaitApproval(now time.Time) {
	r.State, r.Status = AwaitingApproval, r.approvalStatus(now)
	r.log(now, System, "rollout.hold", r.Status)
}

func (r *Rollout) approvalStatus(now time.Time) string {
	stage, what, why := r.Stage(now), "the rollout", ""
	if stage != StagePlan {
		what, why = r.Waves[r.CurrentWave()].Name, r.WhyNeedsApproval(r.CurrentWave())
	} else if !r.StartedAt.IsZero() {
		what = "the rest of the rollout, since its approval is no longer valid"
	}
	return sentences(why, r.Policy.waitingStatus(len(r.Policy.ValidApprovals(r.Approvals, stage, r.PlanHash, now)), r.Requester, what))
}

func (r *Rollout) end(state UpgradeState, status string, now time.Time) {
	r.State, r.Status, r.EndedAt = state, status, now
}

// Due returns the members of the current wave that may start now, in order, and the number of free slots.
// It returns none until every upgraded cluster of the wave is known to be healthy, and no check holds any.
func (r *Rollout) Due() (due []*Member, room int) {
	wave := r.Waves[r.CurrentWave()]
	members := r.InWave(r.CurrentWave())
	inDoubt := func(m *Member) bool { return m.upgraded() && !m.healthy(time.Time{}) || len(m.CheckIssues()) > 0 }
	if r.State != Running || wave.StartedAt.IsZero() || slices.ContainsFunc(members, inDoubt) {
		return nil, 0
	}
	// A failed cluster within the tolerance uses no slot, or it could block the wave forever.
	room = max(wave.Concurrency-CountMembers(members)[MemberRunning], 0)
	due = slices.DeleteFunc(members, func(m *Member) bool {
		state := m.Upgrade.State
		return room == 0 || m.State() != MemberWaiting || state != Scheduled && state != Succeeded && m.UpgradeID != ""
	})
	// Members between two hops go first, and members that could not be planned go last.
	slices.SortStableFunc(due, func(a, b *Member) int {
		return cmp.Or(a.PlanFailure.Since.Compare(b.PlanFailure.Since), cmp.Compare(b.NextHop(), a.NextHop()))
	})
	return due, room
}

// Watched returns the upgraded members of the current wave, which are probed and checked until it ends.
func (r *Rollout) Watched() []*Member {
	if r.State != Running || !r.Waves[r.CurrentWave()].EndedAt.IsZero() {
		return nil
	}
	return slices.DeleteFunc(r.InWave(r.CurrentWave()), func(m *Member) bool { return !m.upgraded() })
}

// DueProbes returns the watched members that need a health probe: after their upgrade, at each interval, and at the end of the soak.
func (r *Rollout) DueProbes(every time.Duration, now time.Time) []*Member {
	wave := r.Waves[r.CurrentWave()]
	return slices.DeleteFunc(r.Watched(), func(m *Member) bool {
		last := !wave.SoakFrom.IsZero() && !now.Before(wave.SoakEnd()) && m.ProbedAt.Before(wave.SoakEnd())
		return !last && now.Sub(m.ProbedAt).Abs() < every
	})
}

// WhyUnproven explains that a wave tests nothing because all its clusters are excluded, or returns "".
// A wave whose clusters were all at the target version already counts as proven. That does not hold for
// a patch: they may have another minor's image, or one whose soak has failed. A revert needs no proof.
func (r *Rollout) WhyUnproven(wave int) string {
	counts := CountMembers(r.InWave(wave))
	if counts.TakingPart() > 0 || counts.Total() == 0 || r.Reverts != "" || !r.Patch && counts.Total() == counts[MemberAlreadyThere] {
		return ""
	}
	return r.Waves[wave].Name + " proves nothing: no cluster of it is upgraded and soaked" + counts.excludedNote()
}

// WhyNeedsApproval explains that a wave needs an extra approval because it follows an unproven wave, or returns "".
// It looks back as far as the last wave in which a cluster took part.
func (r *Rollout) WhyNeedsApproval(wave int) string {
	takesPart := func(i int) bool { return slices.ContainsFunc(r.InWave(i), (*Member).TakesPart) }
	if !takesPart(wave) {
		return ""
	}
	for i := wave - 1; i >= 0 && !takesPart(i); i-- {
		if why := r.WhyUnproven(i); why != "" {
			return why
		}
	}
	return ""
}
