package capi

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
)

func inEveryTrace(t *testing.T, test func(t *testing.T, tr trace)) {
	t.Helper()
	t.Parallel()
	for _, tr := range allTraces(t) {
		t.Run(tr.String(), func(t *testing.T) { test(t, tr) })
	}
}

func (f frame) observe(r roll) fleet.Observation { return f.observeRoll(r.step, time.Time{}) }

func TestNoGateSaysDoneBeforeARecordedRollIsOver(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		for _, r := range []roll{tr.controlPlane, tr.workers} {
			for _, f := range tr.frames[tr.controlPlane.patched:r.over] {
				if seen := f.observe(r); seen.Verdict != fleet.Waiting && seen.Verdict != fleet.NotStarted {
					t.Fatalf("at %s: %s %q", f.at, verdictNames[seen.Verdict], seen.Summary)
				}
			}
		}
	})
}

// The driver reads owners first, so their status can be any number of events older than the Machines.
func TestNoGateSaysDoneEarlyWhenTheOwnersWereReadBeforeTheMachines(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		for _, r := range []roll{tr.controlPlane, tr.workers} {
			for i := r.patched; i < r.over; i++ {
				for _, lag := range []int{2, 16} {
					f, earlier := tr.frames[i], tr.frames[i-lag]
					f.controlPlane, f.deployments = earlier.controlPlane, earlier.deployments
					if seen := f.observe(r); seen.Verdict == fleet.Done {
						t.Fatalf("at %s, with owners from %s: %q", f.at, earlier.at, seen.Summary)
					}
				}
			}
		}
	})
}

// The driver reads MachineSets and Machines side by side, so either can be the older.
func TestNoGateSaysDoneEarlyWhicheverOfMachineSetsAndMachinesIsOlder(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		r := tr.workers
		for i := r.patched; i < r.over; i++ {
			for _, lag := range []int{2, 16} {
				earlier := tr.frames[max(i-lag, r.patched)]
				oldSets, oldMachines := earlier, earlier
				oldSets.machines, oldMachines.sets = tr.frames[i].machines, tr.frames[i].sets
				if oldSets.observe(r).Verdict == fleet.Done || oldMachines.observe(r).Verdict == fleet.Done {
					t.Fatalf("at %s, with some objects from %s", tr.frames[i].at, earlier.at)
				}
			}
		}
	})
}

// Each frame is what the watch's caches hold after one event.
func TestARecordedRollIsFollowedFromCachesAndEndedOnlyByAFreshRead(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		r := tr.controlPlane
		for _, f := range tr.frames[r.patched:] {
			u := fleet.Upgrade{
				State: fleet.Running, Plan: fleet.Plan{Steps: []fleet.Step{r.step, {Phase: fleet.PhaseVerify}}},
				Progress: []fleet.Progress{{State: fleet.StepRunning, Write: fleet.WriteAccepted}, {State: fleet.StepPending}},
			}
			seen := f.observe(r)
			u.Progress[0].Size = seen.Want // only a fresh read may set it
			if kept := u.KeepWaiting(0, seen, time.Now()); kept != (seen.Verdict == fleet.Waiting) || u.Current() != 0 {
				t.Fatalf("at %s, %q was kept: %t, and the step is %s", f.at, seen.Summary, kept, u.Progress[0].State)
			}
		}
	})
}

func TestDiscoveryDescribesARecordedRollAlikeFromTrimmedMachines(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		now := time.Now()
		for _, f := range tr.frames {
			whole, trimmed := f.objects, f.objects
			var listed []*listedMachine
			for _, m := range whole.machines {
				listed = append(listed, new(trimMachine(*m)))
			}
			trimmed.machines = expand(listed)
			want, _ := whole.source(now)
			if got, _ := trimmed.source(now); !reflect.DeepEqual(got, want) {
				t.Fatalf("at %s: got %+v, want %+v", f.at, got, want)
			}
		}
	})
}

func TestEachGateSaysDoneOnceARecordedRollIsOverAndKeepsToIt(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		for _, r := range []roll{tr.controlPlane, tr.workers} {
			done := slices.IndexFunc(tr.frames, func(f frame) bool { return f.observe(r).Verdict == fleet.Done })
			if stuck := r.settled == 0; stuck != (done < 0) || stuck != (r.over == len(tr.frames)) {
				t.Fatalf("%s: settled at %s, over at frame %d of %d, done at frame %d", r.step.Object, r.settled, r.over, len(tr.frames), done)
			} else if stuck {
				continue
			}
			at := tr.frames[done].at
			t.Logf("%s is done %s after its roll is over", r.step.Object, at-tr.frames[r.over].at)
			if at > r.settled {
				t.Errorf("done at %s, where the controllers had settled by %s", at, r.settled)
			}
			for _, f := range tr.frames[done:] {
				expect(t, f.observe(r), fleet.Done, "3 machines ready")
			}
		}
	})
}

func TestRecordedWorkersAreReleasedOnlyAfterTheControlPlaneIsOver(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		for _, f := range tr.frames[tr.controlPlane.patched:tr.controlPlane.over] {
			if seen := f.observe(tr.workers); seen.Verdict != fleet.Waiting {
				t.Fatalf("at %s: %s %q", f.at, verdictNames[seen.Verdict], seen.Summary)
			}
		}
		if tr.workers.patched < len(tr.frames) {
			expect(t, tr.frames[tr.workers.patched-1].observe(tr.workers), fleet.NotStarted, "ready to be written")
		}
	})
}

func TestARecordedControlPlaneMayStartUntilItIsPatchedAndNeverAgain(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		r := tr.controlPlane
		expect(t, tr.frames[r.patched-1].observe(r), fleet.NotStarted, "ready to be written")
		if slices.ContainsFunc(tr.frames[r.patched:], func(f frame) bool { return f.observe(r).Verdict == fleet.NotStarted }) {
			t.Error("it would be written twice")
		}
	})
}

func TestWhatHeldUpARecordedRollIsNamed(t *testing.T) {
	t.Parallel()
	for _, tr := range allTraces(t) {
		switch tr.name {
		case "stuck":
			last := tr.frames[len(tr.frames)-1]
			now := last.raw["Machine"]["demo-xljn7"].Meta.Created.Add(6 * time.Minute)
			expect(t, last.observeRoll(tr.controlPlane.step, now), fleet.Waiting, "Waiting for 3 of 3 control plane machines: demo-xljn7 has no Node after 6 min")
		case "drain-blocked":
			if !slices.ContainsFunc(tr.frames, func(f frame) bool { return strings.Contains(f.observe(tr.workers).Summary, "disruption budget") }) {
				t.Errorf("%s: the disruption budget is never named", tr)
			}
		}
	}
}
