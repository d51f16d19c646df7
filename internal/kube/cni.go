package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var (
	daemonSetsQuery     = Query{Resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"}}
	deployments         = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	ciliumOperatorQuery = Query{Resource: deployments, Name: "cilium-operator"}
)

// knownCNIs maps the name of an agent's DaemonSet to its CNI. The namespace depends on the installer.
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

// listCNI lists the DaemonSets of the known CNIs, and Cilium's operator.
func (c *Client) listCNI(ctx context.Context) (agents []daemonSet, operators []deployment, err error) {
	err = c.AtOnce(
		func() (err error) { agents, err = List[daemonSet](ctx, c, daemonSetsQuery); return err },
		func() (err error) { operators, err = List[deployment](ctx, c, ciliumOperatorQuery); return err },
	)
	return slices.DeleteFunc(agents, func(ds daemonSet) bool { return knownCNIs[ds.Meta.Name] == "" }), operators, err
}

// ReadNetwork reads the state of the CNI on the Nodes. It changes nothing: a CNI's CRDs,
// RBAC and configuration change with its image, so only its installer can upgrade it.
func (c *Client) ReadNetwork(ctx context.Context, nodes []fleet.Node) (n Network, err error) {
	n.nodes = nodes
	if n.agents, n.operators, err = c.listCNI(ctx); err != nil {
		return n, err
	}
	// The pods are listed only if the DaemonSets' counts suggest a problem.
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
		if _, denied := errors.AsType[*DeniedError](err); err != nil && !denied { // without the pods, the counts are still checked
			return n, err
		}
	}
	return n, nil
}

// ObserveCNI checks whether the upgrade has made any Node, or the CNI, less healthy.
func (c *Client) ObserveCNI(ctx context.Context, step fleet.Step, nodes []fleet.Node) (fleet.Observation, error) {
	n, err := c.ReadNetwork(ctx, nodes)
	if err != nil {
		return fleet.Observation{}, err
	}
	return n.Gate(step), nil
}

// CNI reports whether the CNI is healthy. It is not if it cannot be read, or if it existed before and is gone.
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

// WatchNetwork follows the Nodes, and the workloads that ReadNetwork reads, until ctx ends. See [Caches.Follow].
func (c *Client) WatchNetwork(ctx context.Context, changed func()) {
	caches := NewCaches(c)
	AddCache[node](caches, nodesQuery)
	AddCache[daemonSet](caches, daemonSetsQuery)
	AddCache[deployment](caches, ciliumOperatorQuery)
	caches.Follow(ctx, changed)
}

// RunsCNI reports whether the pod is a known CNI's agent, or Cilium's operator.
func (p Pod) RunsCNI() bool {
	owner := p.Controller()
	return owner.Kind == "DaemonSet" && knownCNIs[owner.Name] != "" || strings.HasPrefix(p.Meta.Name, ciliumOperatorQuery.Name+"-")
}

// EachCNIPod calls visit for each pod of the CNI. It lists no other pods.
func (c *Client) EachCNIPod(ctx context.Context, visit func(Pod)) error {
	agents, operators, err := c.listCNI(ctx)
	for _, ds := range agents {
		if err == nil {
			err = c.eachPodOf(ctx, ds.Meta, ds.Spec.Selector, visit)
		}
	}
	for _, d := range operators {
		if err == nil {
			err = c.eachPodOf(ctx, d.Meta, d.Spec.Selector, visit)
		}
	}
	return err
}

func (c *Client) eachPodOf(ctx context.Context, workload Meta, selects metav1.LabelSelector, visit func(Pod)) error {
	selector, err := metav1.LabelSelectorAsSelector(&selects)
	if err != nil {
		return nil //nolint:nilerr // an invalid selector matches no pods
	}
	return Each(ctx, c, Query{Resource: Pods, Namespace: workload.Namespace, Labels: selector.String()}, visit)
}
