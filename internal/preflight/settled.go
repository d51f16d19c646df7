package preflight

import (
	"context"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// checkSettled never blocks. It records what is already wrong, so that no later gate waits for it. The driver judges the control plane.
func checkSettled(ctx context.Context, c *kube.Client) ([]fleet.Result, error) {
	k := Check{Cause: fleet.CauseUnsettled}
	nodes, err := c.Nodes(ctx)
	if err := k.excuse(err); err != nil {
		return nil, err
	}
	network, unread := c.ReadNetwork(ctx, nodes)
	if err := k.excuse(unread); err != nil {
		return nil, err
	}
	if unread == nil && !network.Known() {
		k.unchecked(kube.UnknownCNI)
	}
	if issues := network.Issues(fleet.Step{}); len(issues) > 0 {
		k.Add(fleet.HealthResult("The Nodes or the CNI are not healthy. What is wrong before the first write holds no step", issues))
	}
	results := k.OrPass("The CNI is healthy, with " + display.Count(len(nodes), "Node") + " ready")
	results[0].SawCNI = network.Known()
	return results, nil
}
