package demo

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// startRollout upgrades a few clusters whose support is ending, and leaves the others for the visitor to upgrade.
func (s scene) startRollout(ctx context.Context, _ Fleet) error {
	err := s.DB.Await(ctx, func() (bool, error) {
		unchecked, err := s.DB.Clusters(ctx, fleet.Query{State: string(fleet.Importing), Limit: 1})
		return unchecked.Total == 0, err
	})
	if err != nil {
		return err
	}
	oldest, err := s.DB.Clusters(ctx, fleet.Query{Kind: string(fleet.CAPI), State: string(fleet.Stable), Sort: "version", Limit: 12})
	old := slices.DeleteFunc(oldest.Items, func(c fleet.Cluster) bool {
		return c.UpgradeID != "" || s.Lifecycle.SupportOf(c, s.Now()).State == fleet.Supported
	})
	slices.SortFunc(old, func(a, b fleet.Cluster) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Name, b.Name))
	})
	var nonProd, prod []string
	for _, c := range old {
		if c.Labels["env"] == "prod" {
			prod = append(prod, c.ID)
		} else {
			nonProd = append(nonProd, c.ID)
		}
	}
	if err != nil || len(nonProd) < 2 || len(prod) == 0 { // the fleet is too small
		return err
	}

	_, err = s.launch(ctx, fleet.RolloutRequest{Version: "1.33", Waves: []fleet.WaveSpec{
		{Name: "Canary", ClusterIDs: nonProd[:1], Soak: time.Minute},
		{Name: "Staging", ClusterIDs: nonProd[1:], Concurrency: 3, Soak: time.Minute},
		{Name: "Production", ClusterIDs: prod, Concurrency: 2, Approval: true},
	}})
	return err
}

// launch requests a rollout, and approves it.
func (s scene) launch(ctx context.Context, request fleet.RolloutRequest) (fleet.Rollout, error) {
	r, err := s.Rollouts.Request(ctx, s.users[account.Operator], request)
	if err == nil {
		r, err = s.Rollouts.AwaitPreview(ctx, r.ID, time.Minute)
	}
	if err == nil {
		r, err = s.Rollouts.Decide(ctx, r.ID, fleet.Decision{Action: fleet.Approve, By: s.users[account.Approver], PlanHash: r.PlanHash})
	}
	return r, err
}
