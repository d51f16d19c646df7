package kube

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var (
	daemonSetsQuery     = Query{Resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"}}
	deployments         = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	ciliumOperatorQuery = Query{Resource: deployments, Name: "cilium-operator"}
)

// knownCNIs maps an agent's DaemonSet to its CNI. Installers differ on the namespace, but not on the name.
var knownCNIs = map[string]string{
	"antrea-agent":         "Antrea",
	"antrea-agent-windows": "Antrea",
	"aws-node":             "the VPC CNI",
	"calico-node":          "Calico",
	"calico-node-windows":  "Calico",
	"canal":                "Calico with Flannel",
	"cilium":               "Cilium",
	"kindnet":              "kindnet",
	"kube-flannel":         "Flannel",
	"kube-flannel-ds":      "Flannel",
	"kube-ovn-cni":         "Kube-OVN",
	"kube-router":          "kube-router",
	"ovnkube-node":         "OVN-Kubernetes",
	"rke2-canal":           "Calico with Flannel",
	"weave-net":            "Weave Net",
}

// ReadNetwork reads the state of the CNI on the Nodes. It changes nothing: a CNI's CRDs,
// RBAC and configuration move with its image, so only its installer can upgrade it.
func (c *Client) ReadNetwork(ctx context.Context, nodes []fleet.Node) (n Network, err error) {
	n.nodes = nodes
	if n.agents, err = List[daemonSet](ctx, c, daemonSetsQuery); err != nil {
		return n, err
	}
	n.agents = slices.DeleteFunc(n.agents, func(ds daemonSet) bool { return knownCNIs[ds.Meta.Name] == "" })
	if n.operators, err = List[deployment](ctx, c, ciliumOperatorQuery); err != nil {
		return n, err
	}
	// Where the counts leave no doubt, the pods would add nothing.
	if n.onEveryNode() && !slices.ContainsFunc(n.agents, func(ds daemonSet) bool { return ds.workload().Available < ds.Status.Desired }) {
		return n, nil
	}
	n.pods = map[string][]agentPod{}
	for _, ds := range n.agents {
		err := c.eachPodOf(ctx, ds.Meta, ds.Spec.Selector, func(p Pod) {
			if p.Spec.NodeName != "" && !p.Finished() {
				n.pods[p.Spec.NodeName] = append(n.pods[p.Spec.NodeName], agentPod{name: p.String(), of: ds.String(), ready: p.ready()})
			}
		})
		if _, denied := errors.AsType[*DeniedError](err); err != nil && !denied { // without the pods, the counts are still judged
			return n, err
		}
	}
	return n, nil
}

// ObserveCNI judges a step that asks whether the upgrade has made any Node, or the CNI, worse.
func (c *Client) ObserveCNI(ctx context.Context, step fleet.Step, nodes []fleet.Node) (fleet.Observation, error) {
	n, err := c.ReadNetwork(ctx, nodes)
	if err != nil {
		return fleet.Observation{}, err
	}
	return n.Gate(step), nil
}

// CNI says whether the network plugin is healthy, whatever the Nodes are. One that cannot be read is not, nor one that was there and has gone.
func (i Inspector) CNI(ctx context.Context, t fleet.Target, nodes []fleet.Node, hadCNI bool) (seen fleet.Observation) {
	c, err := i.For(t)
	if err == nil {
		seen, err = c.ObserveCNI(ctx, fleet.Step{HadCNI: hadCNI}, nodes)
	}
	if err != nil {
		return fleet.Observation{Verdict: fleet.Waiting, Summary: fault.MessageOf(err)}
	}
	return seen
}

// WatchNetwork calls changed whenever a Node, or a workload that ReadNetwork reads, changes. It returns when ctx ends.
func (c *Client) WatchNetwork(ctx context.Context, changed func()) {
	var watches sync.WaitGroup
	for _, q := range []Query{nodesQuery, daemonSetsQuery, ciliumOperatorQuery} {
		watches.Go(func() { Watch(ctx, c, q, changed) })
	}
	watches.Wait()
}
