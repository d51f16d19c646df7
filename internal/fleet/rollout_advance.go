package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Advance takes the rollout as far as its members allow. It starts none of them: Due says which may start.
func (r *Rollout) Advance(now time.Time) {
	if r.State == Previewing && Tally(r.Members)[StandingPreviewing] == 0 {
		r.seal(now)
	}
	for r.State == Running && r.step(now) { //nolint:revive // each step changes the rollout
	}
}

func (r *Rollout) seal(now time.Time) {
	r.PlanHash = r.hash()
	if pending := r.where((*Member).Pending); len(pending) == 0 {
		r.end(Failed, "Failed: every cluster is left out, so there is nothing to approve", now)
		r.log(now, System, "rollout.fail", r.Status)
	} else {
		r.awaitApproval(now)
	}
}

// step reads top to bottom as the reasons not to go on. It reports whether a wave has ended.
func (r *Rollout) step(now time.Time) bool {
	i := r.CurrentWave()
	wave, members := &r.Waves[i], r.InWave(i)
	tally := Tally(members)
	troubled := r.where(func(m *Member) bool { return m.Standing() == StandingTroubled })
	if sick := slices.IndexFunc(troubled, func(m *Member) bool { return m.Ailing.Lasted }); sick >= 0 || len(troubled) > r.Tolerance {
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
	if wave.StartedAt.IsZero() {
		wave.StartedAt = now
		r.log(now, System, "rollout.wave", wave.Name+" has begun")
	}
	if tally[StandingWaiting]+tally[StandingRunning] > 0 {
		wave.SoakFrom, r.Status = time.Time{}, wave.Name+": "+progressOf(members)
		return false
	}

	if wave.SoakFrom.IsZero() {
		wave.SoakFrom = now
	}
	unproven := slices.IndexFunc(members, func(m *Member) bool {
		return m.Standing() == StandingDone && (m.ProbedAt.Before(wave.SoakEnd()) || m.Ailing.Message != "")
	})
	switch {
	case unproven < 0:
		wave.EndedAt = now
		r.log(now, System, "rollout.wave", wave.Name+" has ended, with "+progressOf(members))
	case now.Before(wave.SoakEnd()):
		r.Status = fmt.Sprintf("%s soaks until %s", wave.Name, wave.SoakEnd().UTC().Format("2006-01-02 15:04 UTC"))
	default:
		r.Status = fmt.Sprintf("%s: waiting to see %s healthy after the soak", wave.Name, members[unproven].ClusterName)
	}
	return unproven < 0
}

// progressOf names a cluster that waits if none runs, since nothing else would show why.
func progressOf(members []*Member) string {
	tally := Tally(members)
	text := fmt.Sprintf("%d of %s done", tally[StandingDone], Count(len(members)-tally[StandingLeftOut]-tally[StandingSkipped], "cluster"))
	if tally[StandingRunning] > 0 {
		return fmt.Sprintf("%s and %d under way", text, tally[StandingRunning])
	}
	if i := slices.IndexFunc(members, func(m *Member) bool { return m.Standing() == StandingWaiting }); i >= 0 && members[i].Detail() != "" {
		return text + ". " + members[i].ClusterName + ": " + members[i].Detail()
	}
	return text
}

// finish ends a rollout whose waves are through. A cluster whose trouble was tolerated is never passed off as done.
func (r *Rollout) finish(troubled []*Member, now time.Time) {
	switch pending := r.where((*Member).Pending); {
	case len(troubled) > 0:
		r.halt(troubled[0], len(troubled), now)
	case len(pending) > 0:
		r.Status = "Every wave is through, with " + progressOf(r.Members)
	default:
		tally := Tally(r.Members)
		status := fmt.Sprintf("Upgraded %s to %s", Count(tally[StandingDone], "cluster"), r.Version)
		if tally[StandingSkipped]+tally[StandingLeftOut] > 0 {
			status += fmt.Sprintf(", with %d skipped and %d left out", tally[StandingSkipped], tally[StandingLeftOut])
		}
		r.end(Succeeded, status, now)
		r.log(now, System, "rollout.succeed", status)
	}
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
	waiting := func(m *Member) bool { return m.Standing() == StandingWaiting && m.Wave <= i }
	switch wave := r.Waves[i]; {
	case !r.approved(StagePlan, now) && (r.StartedAt.IsZero() || slices.ContainsFunc(r.Members, waiting)):
		return StagePlan
	case wave.Approval && wave.StartedAt.IsZero() && !r.approved(waveStage(i), now) && slices.ContainsFunc(r.InWave(i), (*Member).Pending):
		return waveStage(i)
	}
	return ""
}

func waveStage(i int) Stage { return Stage(fmt.Sprint("wave-", i+1)) }

func (r *Rollout) approved(stage Stage, now time.Time) bool {
	return len(r.Policy.counted(r.Approvals, stage, r.PlanHash, now)) >= r.Policy.Needs()
}

func (r *Rollout) awaitApproval(now time.Time) {
	r.State, r.Status = AwaitingApproval, r.awaited(now)
	r.log(now, System, "rollout.hold", r.Status)
}

func (r *Rollout) awaited(now time.Time) string {
	stage, what := r.Stage(now), "the rollout"
	if stage != StagePlan {
		what = r.Waves[r.CurrentWave()].Name
	} else if !r.StartedAt.IsZero() {
		what = "the rest of the rollout, since its approval is no longer valid"
	}
	return r.Policy.awaited(len(r.Policy.counted(r.Approvals, stage, r.PlanHash, now)), r.Requester, what)
}

func (r *Rollout) end(state UpgradeState, status string, now time.Time) {
	r.State, r.Status, r.EndedAt = state, status, now
}

// Due returns the members that may start now, those between two hops first, and how many more each wave has room for.
// A cluster whose trouble is tolerated takes no room, or it could hold its wave for good.
func (r *Rollout) Due() (due []*Member, room []int) {
	room = make([]int, len(r.Waves))
	for i, w := range r.Waves {
		if r.State == Running && !w.StartedAt.IsZero() {
			room[i] = w.Concurrency - Tally(r.InWave(i))[StandingRunning]
		}
	}
	due = r.where(func(m *Member) bool {
		state := m.Upgrade.State
		return room[m.Wave] > 0 && m.Standing() == StandingWaiting && (state == Scheduled || state == Succeeded || m.UpgradeID == "")
	})
	slices.SortStableFunc(due, func(a, b *Member) int { return cmp.Compare(b.NextHop(), a.NextHop()) })
	return due, room
}

// Probes returns the members that the soak is to look at now. It looks every so often, and once more when its time is up.
func (r *Rollout) Probes(every time.Duration, now time.Time) []*Member {
	i := r.CurrentWave()
	wave := r.Waves[i]
	if r.State != Running || wave.SoakFrom.IsZero() || !wave.EndedAt.IsZero() {
		return nil
	}
	return r.where(func(m *Member) bool {
		last := !now.Before(wave.SoakEnd()) && m.ProbedAt.Before(wave.SoakEnd())
		return m.Wave == i && m.Standing() == StandingDone && (last || now.Sub(m.ProbedAt).Abs() >= every)
	})
}
