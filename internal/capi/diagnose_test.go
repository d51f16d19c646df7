package capi

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func noWorkload(context.Context) (*kube.Client, error) { return nil, errors.ErrUnsupported }

// explained observes and diagnoses a frame. The traces hold no pods, so queries of the workload cluster fail.
func (f frame) explained(ctx context.Context, r roll, pending bool, now time.Time) fleet.Observation {
	seen := f.observeRoll(r.step, now)
	if seen.Verdict == fleet.Waiting {
		f.addDiagnoses(ctx, noWorkload, r.step, pending, now, &seen)
	}
	return seen
}

// began is when the recording did, near enough: its first Machines are made within seconds of that.
func (tr trace) began() time.Time {
	return slices.MinFunc(tr.frames[tr.controlPlane.patched].machines, byAge).Meta.Created.Time
}

// stalls follows a roll as the runner would, with a stall timeout of half the time that it took.
func (tr trace) stalls(ctx context.Context, r roll) bool {
	frames := tr.frames[r.patched:min(r.over+1, len(tr.frames))]
	stallTimeout := (frames[len(frames)-1].at - frames[0].at) / 2
	u := fleet.Upgrade{
		State: fleet.Running, Plan: fleet.Plan{Steps: []fleet.Step{r.step}},
		Progress: []fleet.Progress{{State: fleet.StepPending, Write: fleet.WriteAccepted}},
	}
	return slices.ContainsFunc(frames, func(f frame) bool {
		now := tr.began().Add(f.at)
		u.CheckStall(stallTimeout, now) // as the timer would, just before the event
		stalled := u.Stalled()
		u.Advance(0, f.explained(ctx, r, false, now), now)
		return stalled
	})
}

func TestAHealthyRecordedRollRaisesNoAlarmAndNoStall(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		if tr.name == "stuck" || tr.name == "drain-blocked" {
			return
		}
		for _, r := range []roll{tr.controlPlane, tr.workers} {
			for i := tr.controlPlane.patched; i < len(tr.frames); i++ {
				f := tr.frames[i]
				for _, d := range f.explained(t.Context(), r, i < r.patched, tr.began().Add(f.at)).Diagnoses {
					if d.Alarm {
						t.Fatalf("at %s: %+v", f.at, d)
					}
				}
			}
			if tr.stalls(t.Context(), r) {
				t.Errorf("%s stalls", r.step.Object)
			}
		}
	})
}

func TestATroubledRecordedRollIsDiagnosed(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		switch tr.name {
		case "stuck":
			last := tr.frames[len(tr.frames)-1]
			found := last.explained(t.Context(), tr.controlPlane, false, tr.began().Add(last.at+fleet.JoinGrace+time.Minute)).Diagnoses
			if len(found) != 1 || found[0].Cause != fleet.CauseNoNode || found[0].Machine != "demo-xljn7" || !found[0].Alarm {
				t.Errorf("got %+v", found)
			}
			if !tr.stalls(t.Context(), tr.controlPlane) {
				t.Error("it never stalls")
			}
		case "drain-blocked":
			if !slices.ContainsFunc(tr.frames[tr.workers.patched:], func(f frame) bool {
				return strings.Contains(f.explained(t.Context(), tr.workers, false, tr.began().Add(f.at)).Summary, "disruption budget")
			}) {
				t.Error("the budget is never named")
			}
		}
	})
}
