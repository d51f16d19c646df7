package fleet_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// history is an upgrade under random events, and an account of them kept apart from the upgrade's own.
type history struct {
	upgrade *fleet.Upgrade
	now     time.Time

	approvedAt map[fleet.Stage]time.Time
	stopped    bool // by a person, who has not let it go on
	proven     int  // how many steps, from the first, a driver has called done or skipped
	writes     int

	found     []string        // the PDBs that the last preflight found
	skewed    bool            // it found version skew too
	checkedAt time.Time       // when that was
	waived    map[string]bool // the PDBs that someone entitled has overridden
	begun     bool            // a write may have landed
}

func (h *history) stage() fleet.Stage {
	if plan := h.upgrade.Plan; plan.HoldWorkers && plan.Steps[h.proven].Phase == fleet.PhaseWorkers {
		return fleet.StageWorkers
	}
	return fleet.StagePlan
}

func (h *history) decide(t *rapid.T, d fleet.Decision) {
	u, before := h.upgrade, snapshot(h.upgrade)
	if err := u.Decide(d, h.now); err != nil {
		if !reflect.DeepEqual(u, before) {
			t.Fatalf("a refused %s changed the upgrade", d.Action)
		}
		return
	}
	h.stopped = d.Action == fleet.Pause || d.Action == fleet.Reject || d.Action == fleet.Cancel
	entitled := (d.By.ID == approver.ID || d.By.ID == admin.ID) && (d.By.ID != u.Requester.ID || d.By.ID == admin.ID && d.Reason != "")
	if d.Action == fleet.Approve && entitled && d.PlanHash == u.Plan.Hash() && (d.Stage == "" || d.Stage == h.stage()) {
		h.approvedAt[h.stage()] = h.now
	}
	for _, name := range h.found {
		h.waived[name] = h.waived[name] || d.Action == fleet.Override && entitled && d.Reason != ""
	}
}

func (h *history) recheck(t *rapid.T) {
	h.found, h.skewed, h.checkedAt = oneOf(t, "budgets", nil, []string{"web"}, []string{"web", "db"}), oneOf(t, "skew", false, false, false, true), h.now
	results := blockingPDBs(h.found...)
	if h.skewed {
		results = append(results, skew)
	}
	h.upgrade.RecordPreflight(results, h.now)
}

func (h *history) cleared() bool {
	return h.now.Sub(h.checkedAt) < 2*time.Minute && !h.skewed && !slices.ContainsFunc(h.found, func(name string) bool { return !h.waived[name] })
}

// actAtRandom takes any action as anyone, and is mostly refused.
func (h *history) actAtRandom(t *rapid.T) {
	h.decide(t, fleet.Decision{
		BlockersHash: h.upgrade.Preflight.Hash(),
		Action:       oneOf(t, "action", fleet.Actions...),
		By:           oneOf(t, "user", approver, admin, operator, viewer),
		PlanHash:     oneOf(t, "hash", h.upgrade.Plan.Hash(), "", fleet.Plan{}.Hash()),
		Stage:        oneOf(t, "stage", "", fleet.StagePlan, fleet.StageWorkers),
		Reason:       oneOf(t, "reason", "", "urgent"),
	})
}

// help unblocks the upgrade, so that histories reach its later steps.
func (h *history) help(t *rapid.T) {
	for _, action := range []fleet.Action{fleet.Approve, fleet.Resume, oneOf(t, "way on", fleet.Override, fleet.Retry), fleet.Retry} {
		h.decide(t, fleet.Decision{Action: action, By: admin, PlanHash: h.upgrade.Plan.Hash(), BlockersHash: h.upgrade.Preflight.Hash(), Reason: "urgent"})
	}
}

func (h *history) observe(t *rapid.T) {
	const unknown fleet.Verdict = 99
	u := h.upgrade
	step := min(max(h.proven+oneOf(t, "offset", 0, 0, 0, 0, -1, 1), 0), verifyStep)
	verdict := oneOf(t, "verdict", fleet.NotStarted, fleet.Done, fleet.NotStarted, fleet.Done, fleet.Waiting, fleet.Skipped, fleet.Drifted, unknown)
	followed := u.NeedsReconcile()

	next := u.Advance(step, fleet.Observation{Verdict: verdict}, h.now)
	if next == fleet.RunPreflight {
		h.recheck(t)
		next = u.Advance(step, fleet.Observation{Verdict: verdict}, h.now)
	}
	u.CheckStall(time.Hour, h.now)
	if followed && step == h.proven && (verdict == fleet.Done || verdict == fleet.Skipped) {
		h.proven++
	}
	if next != fleet.Write {
		return
	}
	switch {
	case step != h.proven || verdict != fleet.NotStarted:
		t.Fatalf("step %d is written on verdict %d, with %d steps proven", step, verdict, h.proven)
	case h.stopped:
		t.Fatalf("step %d is written after a person stopped the upgrade", step)
	case h.now.Sub(h.approvedAt[h.stage()]) >= fleet.ApprovalLifetime:
		t.Fatalf("step %d is written at %s, with the approvals %v", step, h.now, h.approvedAt)
	case !h.begun && !h.cleared():
		t.Fatalf("the first write follows a preflight at %s that found %v, skew %t, with %v overridden", h.checkedAt, h.found, h.skewed, h.waived)
	case u.Progress[step].Write != fleet.WriteIntended:
		t.Fatalf("step %d is written with no intent on record", step)
	}
	h.writes++
	code := oneOf(t, "answer", "", "crash", fault.Unavailable, fault.Refused, fault.Conflict)
	if h.begun = h.begun || code != fault.Refused; code == "" {
		u.RecordWrite(step, "", nil, h.now)
	} else if code != "crash" {
		u.RecordWrite(step, "", fault.Errorf(code, "no"), h.now)
	}
}

func (h *history) check(t *rapid.T) {
	u := h.upgrade
	for i, p := range u.Progress {
		if ended := p.State == fleet.StepDone || p.State == fleet.StepSkipped; ended != (i < h.proven) {
			t.Fatalf("step %d is %s, with %d steps proven", i, p.State, h.proven)
		}
	}
	if (u.State == fleet.Succeeded) != (h.proven == len(u.Progress)) {
		t.Fatalf("the upgrade is %s, with %d steps proven", u.State, h.proven)
	}
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func TestWhateverHappensAWriteNeedsAnApprovalAndAPreflightAndAStepNeedsEvidence(t *testing.T) {
	testkit.Seed(t, 100)
	var writes, successes int
	rapid.Check(t, func(t *rapid.T) {
		plan := samplePlan()
		plan.HoldWorkers = rapid.Bool().Draw(t, "hold")
		h := &history{
			upgrade:    requested(plan, oneOf(t, "requester", approver, admin, operator)),
			now:        noon,
			approvedAt: map[fleet.Stage]time.Time{},
			waived:     map[string]bool{},
		}
		wait := func(t *rapid.T) { h.now = h.now.Add(oneOf(t, "wait", fleet.ApprovalLifetime/2, time.Minute)) }
		outage := func(*rapid.T) { h.upgrade.RecordReadFailure(fault.Errorf(fault.Unavailable, "down"), h.now) }
		events := []func(*rapid.T){h.observe, h.actAtRandom, h.observe, h.help, h.observe, wait, h.actAtRandom, outage}
		for i := 0; i < 100 && h.upgrade.State != fleet.Succeeded; i++ {
			events[rapid.IntRange(0, len(events)-1).Draw(t, "event")](t)
			h.check(t)
		}
		writes += h.writes
		if h.upgrade.State == fleet.Succeeded {
			successes++
		}
	})
	if writes == 0 || successes == 0 {
		t.Errorf("the histories prove nothing: they had %d writes and %d successes", writes, successes)
	}
}
