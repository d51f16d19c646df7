package jobs

import (
	"context"
	"slices"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// UpdateWarnings recomputes a cluster's warnings from stored state. Call it in the transaction that changes that state.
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
	return tx.SetFindings(ctx, c, e.Findings(c, nodes, network), e.Now())
}

// Findings returns the findings of all checks on a cluster, its Nodes and its VPC.
func (e Env) Findings(c fleet.Cluster, nodes []fleet.Node, network vpc.VPC) []fleet.Finding {
	return slices.Concat(c.HealthFindings(nodes, e.Now()), network.Findings(c, nodes), c.DiscoveryFindings(), e.Lifecycle.Findings(c, e.Now()))
}
