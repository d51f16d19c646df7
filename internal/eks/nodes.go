package eks

import (
	"context"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// What starts and replaces the Nodes of an EKS cluster.
const (
	byNodeGroup fleet.Manager = "node-group"
	byAutoMode  fleet.Manager = "auto-mode"
	byKarpenter fleet.Manager = "karpenter"
	byFargate   fleet.Manager = "fargate"
	byHybrid    fleet.Manager = "hybrid"
)

var managerNames = map[fleet.Manager]string{
	"": "Self-managed", byNodeGroup: "Node group", byAutoMode: "Auto Mode", byKarpenter: "Karpenter", byFargate: "Fargate", byHybrid: "Hybrid",
}

// managerOf checks for Auto Mode before Karpenter, since Auto Mode uses Karpenter's label too.
func managerOf(labels map[string]string) (_ fleet.Manager, pool string) {
	group, pool := labels["eks.amazonaws.com/nodegroup"], display.Sanitize(labels["karpenter.sh/nodepool"])
	switch compute := labels["eks.amazonaws.com/compute-type"]; {
	case compute == "auto":
		return byAutoMode, pool
	case compute == "fargate":
		return byFargate, ""
	case compute == "hybrid":
		return byHybrid, ""
	case pool != "":
		return byKarpenter, pool
	case group != "":
		return byNodeGroup, display.Sanitize(group)
	}
	return "", ""
}

// listNodes lists a cluster's Nodes with their managers.
func listNodes(ctx context.Context, client *kube.Client) ([]fleet.Node, error) {
	nodes, err := client.Nodes(ctx)
	for i := range nodes {
		nodes[i].Manager, nodes[i].Pool = managerOf(nodes[i].Labels)
	}
	return nodes, err
}
