package demo

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// passesBeforePeak is how often the canary's checks pass, before its writes and in its soak, until its traffic peaks.
const passesBeforePeak = 10

// haltPatch patches the canary, and lets its traffic peak during the soak. The alert that follows halts the rollout.
func (s scene) haltPatch(ctx context.Context, simulated Fleet) error {
	if simulated.BehindCanary == nil {
		return nil
	}
	canary, err1 := s.awaitStable(ctx, simulated.Canary.Name)
	second, err2 := s.awaitStable(ctx, simulated.BehindCanary.Name)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	simulated.Canary.SetTick(min(s.tick, 30*time.Millisecond))
	defer simulated.Canary.SetTick(s.tick)
	r, err := s.launch(ctx, fleet.RolloutRequest{Name: "Kernel security fixes", Patch: true, Waves: []fleet.WaveSpec{
		{Name: "Canary", ClusterIDs: []string{canary.ID}, Soak: 3 * time.Minute},
		{Name: "Production", ClusterIDs: []string{second.ID}},
	}})
	if err != nil {
		return err
	}
	err = s.DB.Await(ctx, func() (bool, error) {
		r, err = s.DB.Rollout(ctx, r.ID)
		return r.State != fleet.Running || !r.Waves[0].SoakFrom.IsZero(), err
	})
	for err == nil && r.State == fleet.Running {
		r, err = s.soak(ctx, r.ID, simulated.traffic)
	}
	return err
}

// soak waits for the checks to be due, and runs them. The rollout's own timer is slower, and would delay the demo's start.
func (s scene) soak(ctx context.Context, id string, t *traffic) (fleet.Rollout, error) {
	select {
	case <-time.After(checkInterval):
	case <-ctx.Done():
	}
	if err := s.Rollouts.Reconcile(ctx, id); err != nil {
		return fleet.Rollout{}, err
	}
	checks, err := s.DB.RolloutChecks(ctx, id)
	if err != nil {
		return fleet.Rollout{}, err
	}
	if slices.ContainsFunc(checks, func(c fleet.CheckSummary) bool { return c.Passed >= passesBeforePeak }) {
		t.peak.Store(true)
	}
	return s.DB.Rollout(ctx, id)
}

// schedulePatches saves a pattern whose first draft is days away.
func (s scene) schedulePatches(ctx context.Context, _ Fleet) error {
	operator := s.users[account.Operator]
	p, err := s.Rollouts.SavePattern(ctx, operator, "monthly-patches", []fleet.WaveSpec{
		{Name: "Development", Selector: "env=dev", Concurrency: 2, Soak: time.Minute},
		{Name: "Staging", Selector: "env=staging", Concurrency: 3, Soak: time.Minute},
		{Name: "Production", Selector: "env=prod", Concurrency: 3, Approval: true},
	})
	if err == nil {
		first := s.Now().UTC().Truncate(day).AddDate(0, 0, 12).Add(9 * time.Hour)
		_, err = s.Rollouts.SchedulePattern(ctx, operator, p.Name, fleet.ScheduleRequest{Every: string(fleet.Monthly), First: first})
	}
	return err
}
