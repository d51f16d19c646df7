package eks

import (
	"context"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// Preflight looks for what could go wrong with a plan. It only reads.
func (d *Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	var client *kube.Client
	var results []fleet.Result
	if err := d.survey(ctx, t, func(s survey) (err error) {
		client = s.client
		results, err = s.check(ctx, plan)
		return err
	}); err != nil {
		return nil, err
	}
	own, err := preflight.Workload(ctx, client, removed)
	return slices.Concat(results, own, []fleet.Result{preflight.Images(plan), permissions(plan)}), err
}

func permissions(plan fleet.Plan) fleet.Result {
	actions := map[string]string{clusterKind: "eks:UpdateClusterVersion", addonKind: "eks:UpdateAddon", fleet.NodeGroupKind: "eks:UpdateNodegroupVersion"}
	var needed []string
	for _, step := range plan.Steps {
		if action := actions[step.Object.Kind]; len(step.Changes) > 0 && !slices.Contains(needed, action) {
			needed = append(needed, action)
		}
	}
	if len(needed) == 0 {
		return fleet.NewResult(fleet.CausePermission, fleet.Pass, "The plan writes nothing")
	}
	return fleet.NewResult(fleet.CausePermission, fleet.Unchecked, "EKS has no dry run, so make sure that IAM allows "+fleet.Enumerate(needed))
}
