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
	if fault.CodeOf(err) == fault.NotFound {
		return nil // the cluster was removed, and only its claim is left
	} else if err != nil {
		return err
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
