package preflight

import (
	"cmp"
	"context"
	"errors"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// AnyCluster checks the readiness of a cluster that no driver upgrades.
type AnyCluster struct{}

// Assess runs the checks that need only the cluster's own API server.
func (AnyCluster) Assess(ctx context.Context, t fleet.Target, o fleet.Outlook) ([]fleet.Result, error) {
	c, err := kube.ConnectOnce(t)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return Unmanaged(ctx, c, o)
}

// Unmanaged runs the checks that apply to a cluster whose Nodes Slipway will not replace.
func Unmanaged(ctx context.Context, c *kube.Client, o fleet.Outlook) ([]fleet.Result, error) {
	nodes, unread := o.Nodes, error(nil)
	if nodes == nil || checkKubelets(o, nodes, nil).Outcome != fleet.Pass { // a Node that is behind may be leaving, or gone
		nodes, unread = c.Nodes(ctx)
	}
	if _, outage := Gap(unread); outage != nil {
		return nil, outage
	}
	results, err := Workload(ctx, c, o.Removed, nodes...)
	return append(results, checkKubelets(o, nodes, unread)), err
}

// checkKubelets checks the skew for the next hop only, since workers follow each hop.
func checkKubelets(o fleet.Outlook, nodes []fleet.Node, unread error) fleet.Result {
	if unread != nil {
		return fleet.FailedRead(fleet.CauseSkew, "The kubelets' versions could not be read: "+fault.MessageOf(unread))
	}
	var kubelets []Kubelets
	for _, n := range nodes {
		if !n.Leaving {
			kubelets = append(kubelets, Kubelets{Name: "Node " + n.Name, Version: n.Version})
		}
	}
	return Skew(fleet.SeriesOf(min(o.From.Minor+1, o.To.Minor)), kubelets, nil)
}

// Refusal turns a planner's refusal, or a denied read without which there is no plan, into a blocker. An outage, or any other failure, is returned as it is.
func Refusal(err error) (fleet.Result, error) {
	_, denied := errors.AsType[*kube.DeniedError](err)
	if code := fault.CodeOf(err); !denied && code != fault.Invalid && code != fault.Conflict {
		return fleet.Result{}, err
	}
	return fleet.NewResult(cmp.Or(fleet.CauseOf(err), fleet.CauseRefused), fleet.Blocker, display.Capitalize(fault.MessageOf(err))), nil
}

// Unplanned says that a refusal left the checks of the plan undone.
func Unplanned() fleet.Result {
	r := fleet.NewResult(fleet.CauseRefused, fleet.Unchecked, "Without a plan, its permissions and the cluster's configuration were not checked")
	r.Subject = "Checks that need a plan"
	return r
}
