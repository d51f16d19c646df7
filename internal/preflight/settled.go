package preflight

import (
	"context"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// checkSettled records existing Node and CNI health issues, so that no later gate waits for them. It never blocks. The driver checks the control plane.
func checkSettled(ctx context.Context, c *kube.Client, known []fleet.Node) ([]fleet.Result, error) {
	k := Check{Cause: fleet.CauseUnsettled, OnlyWarns: true}
	nodes, err := known, error(nil)
	if len(known) == 0 {
		nodes, err = c.Nodes(ctx)
	}
	if err := k.tolerate(err); err != nil {
		return nil, err
	}
	network, unread := c.ReadNetwork(ctx, nodes)
	if err := k.tolerate(unread); err != nil {
		return nil, err
	}
	if unread == nil && !network.Known() {
		k.unchecked(kube.UnknownCNI)
	}
	if issues := network.Issues(fleet.Step{}); len(issues) > 0 && len(known) > 0 {
		return checkSettled(ctx, c, nil) // a stored Node does not show that it is new, leaving or in need of no agent
	} else if len(issues) > 0 {
		k.Add(fleet.HealthResult("The Nodes or the CNI are not healthy. Issues that exist before the first write do not block any step", issues))
	}
	results := k.OrPass("The CNI is healthy, with " + display.Count(len(nodes), "Node") + " ready")
	results[0].SawCNI = network.Known()
	return results, nil
}
