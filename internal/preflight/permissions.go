package preflight

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Write is one call of a plan that changes something.
type Write struct {
	Verb  string // as RBAC names it
	Query kube.Query
}

// Permissions asks the API server whether Slipway may make each of the writes.
func Permissions(ctx context.Context, c *kube.Client, writes []Write) (fleet.Result, error) {
	k := Check{Cause: fleet.CausePermission}
	var missing []fleet.Offender
	var failure error
	for _, w := range writes {
		var allowed bool
		if allowed, failure = c.Can(ctx, w.Verb, w.Query); failure != nil {
			break
		}
		rule := fleet.Offender{Name: "RBAC rule: " + kube.Rule(w.Verb, w.Query.Resource)}
		if w.Query.Namespace != "" {
			rule.Name += ", in namespace " + w.Query.Namespace
		}
		if !allowed {
			missing = appendNew(missing, rule)
		}
	}
	k.Found(fleet.Blocker, "Slipway lacks "+display.Count(len(missing), "RBAC rule")+" for the plan's writes", missing)
	if err := k.tolerate(failure); err != nil {
		return fleet.Result{}, err
	}
	return k.OrPass("Slipway may make the plan's " + display.Count(len(writes), "write"))[0], nil
}

// GateRights blocks unless Slipway may list what the CNI and Node gates read in the workload cluster. Those gates run after the
// control plane is upgraded, and would wait forever. Pods are optional: without them, the gates use the CNI's status counts.
func GateRights(ctx context.Context, c *kube.Client) ([]fleet.Result, error) {
	var missing []string
	for _, resource := range []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("nodes"),
		appsv1.SchemeGroupVersion.WithResource("daemonsets"),
		appsv1.SchemeGroupVersion.WithResource("deployments"),
	} {
		err := c.MayList(ctx, kube.Query{Resource: resource})
		if denied, ok := errors.AsType[*kube.DeniedError](err); ok {
			missing = append(missing, denied.Rule)
		} else if err != nil {
			return nil, err
		}
	}
	return Lacking("in the cluster itself", missing...), nil
}

// Lacking blocks on the RBAC rules that a gate needs and Slipway lacks, if there are any.
func Lacking(where string, rules ...string) []fleet.Result {
	var missing []fleet.Offender
	for _, rule := range rules {
		missing = append(missing, fleet.Offender{Name: "RBAC rule " + where + ": " + rule})
	}
	k := Check{Cause: fleet.CausePermission}
	k.Found(fleet.Blocker, "Slipway lacks "+display.Count(len(missing), "RBAC rule")+" "+where+", without which it could not follow the upgrade", missing)
	return k.results
}
