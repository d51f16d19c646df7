package preflight

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// checkSettled never blocks: these are health warnings, and the driver judges the control plane.
func checkSettled(ctx context.Context, c *kube.Client) ([]fleet.Result, error) {
	k := Check{Cause: fleet.CauseUnsettled}

	nodes, err := c.Nodes(ctx)
	if err := k.excuse(err); err != nil {
		return nil, err
	}
	var sick []fleet.Culprit
	for _, n := range nodes {
		if !n.Ready {
			sick = append(sick, fleet.Culprit{Name: "Node " + n.Name})
		}
	}
	k.Found(fleet.Caution, fmt.Sprintf("Not ready: %d of %s", len(sick), fleet.Count(len(nodes), "Node")), sick)

	switch cni, err := c.ObserveCNI(ctx, nil); { // given the Nodes, it would report them again
	case err != nil:
		if err := k.excuse(err); err != nil {
			return nil, err
		}
	case cni.Verdict == fleet.Skipped:
		k.unchecked(cni.Summary)
	case cni.Verdict != fleet.Done:
		k.Found(fleet.Caution, "The CNI is not healthy", []fleet.Culprit{{Name: strings.TrimPrefix(cni.Summary, "Waiting for ")}})
	}
	return k.OrPass("The CNI is healthy, with " + fleet.Count(len(nodes), "Node") + " ready"), nil
}
