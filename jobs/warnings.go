package jobs

import (
	"cmp"
	"context"
	"slices"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// UpdateWarnings recomputes a cluster's warnings, and how its images stand, from stored state. Call it in the transaction that changes that state.
func (e Env) UpdateWarnings(ctx context.Context, tx db.Tx, clusterID string) error {
	c, err := tx.Cluster(ctx, clusterID)
	if err != nil {
		return fault.IgnoreNotFound(err) // the cluster may have been removed, with only its claim left
	}
	nodes, err := tx.Nodes(ctx, c.ID)
	var network vpc.VPC
	if err == nil && c.VPCID != "" {
		network, err = tx.VPC(ctx, c.VPCID)
	}
	if err != nil {
		return err
	}
	if err := tx.SetFindings(ctx, c, e.Findings(c, nodes, network), e.Now()); err != nil {
		return err
	}
	return tx.ChangeImages(ctx, c.ID, func(before []fleet.ImageStatus) []fleet.ImageStatus {
		return e.Rules().Catalog.ImageStatuses(c, nodes, before, e.Now())
	})
}

// RefreshImages compares every cluster with a catalog that has just changed, rather than at its next probe.
func (e Env) RefreshImages(ctx context.Context) error {
	const batch = 100 // so that no upgrade waits long for the database
	ids, err := e.DB.ClusterIDs(ctx)
	for some := range slices.Chunk(ids, batch) {
		err = cmp.Or(err, e.DB.Update(ctx, func(tx db.Tx) (err error) {
			for i := 0; err == nil && i < len(some); i++ {
				err = e.UpdateWarnings(ctx, tx, some[i])
			}
			return err
		}))
	}
	return err
}

// Findings returns the findings of all checks on a cluster, its Nodes and its VPC.
func (e Env) Findings(c fleet.Cluster, nodes []fleet.Node, network vpc.VPC) []fleet.Finding {
	return slices.Concat(c.HealthFindings(nodes, e.Now()), network.Findings(c, nodes), c.DiscoveryFindings(), e.Lifecycle.Findings(c, e.Now()))
}
