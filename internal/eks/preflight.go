package eks

import (
	"context"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// Preflight looks for what could go wrong with a plan. It changes nothing in the cluster.
func (d *Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	var s survey
	var results []fleet.Result
	if err := d.survey(ctx, t, func(read survey) (err error) {
		s = read
		results, err = s.check(ctx, plan)
		return err
	}); err != nil {
		return nil, err
	}
	// These make no call to EKS, so they need no turn.
	karpenter, err := s.checkKarpenter(ctx, plan.To)
	if err != nil {
		return nil, err
	}
	permissions, err := s.checkPermissions(ctx, plan)
	if err != nil {
		return nil, err
	}
	own, err := preflight.Workload(ctx, s.client, removed)
	return slices.Concat(results, karpenter, own, []fleet.Result{preflight.Images(plan)}, permissions), err
}
