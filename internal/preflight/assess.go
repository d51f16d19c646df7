package preflight

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// AnyCluster checks the readiness of a cluster that no driver upgrades.
type AnyCluster struct{}

// Assess runs the checks that need only the cluster's own API server.
func (AnyCluster) Assess(ctx context.Context, t fleet.Target, o fleet.Outlook) ([]fleet.Result, error) {
	c, err := kube.Connect(t)
	if err != nil {
		return nil, err
	}
	return Workload(ctx, c, o.Removed)
}
