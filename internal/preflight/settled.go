package preflight

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// checkSettled never blocks: these are health warnings, and the driver judges the control plane.
func checkSettled(ctx context.Context, c *kube.Client) ([]fleet.Result, error) {
	k := check{cause: fleet.CauseUnsettled}

	nodes, err := c.Nodes(ctx)
	if fleet.CodeOf(err) == fleet.Refused {
		k.unchecked(refusal("The Nodes", err, kube.Rule("list", corev1.SchemeGroupVersion.WithResource("nodes"))))
	} else if err != nil {
		return nil, err
	}
	var sick []fleet.Culprit
	for _, n := range nodes {
		if !n.Ready {
			sick = append(sick, fleet.Culprit{Name: "Node " + n.Name})
		}
	}
	k.found(fleet.Caution, fmt.Sprintf("Not ready: %d of %s", len(sick), fleet.Count(len(nodes), "Node")), sick)

	switch cni, err := c.ObserveCNI(ctx, nil); { // given the Nodes, it would report them again
	case fleet.CodeOf(err) == fleet.Refused:
		k.unchecked(refusal("The CNI", err, kube.Rule("list", appsv1.SchemeGroupVersion.WithResource("daemonsets and deployments"))))
	case err != nil:
		return nil, err
	case cni.Verdict == fleet.Skipped:
		k.unchecked(cni.Summary)
	case cni.Verdict != fleet.Done:
		k.found(fleet.Caution, "The CNI is not healthy", []fleet.Culprit{{Name: strings.TrimPrefix(cni.Summary, "Waiting for ")}})
	}
	return k.orPass("The CNI is healthy, with " + fleet.Count(len(nodes), "Node") + " ready"), nil
}

func refusal(what string, err error, rule string) string {
	return fmt.Sprintf("%s could not be read, which takes an RBAC rule: %s (%s)", what, rule, fleet.MessageOf(err))
}
