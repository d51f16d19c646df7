package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fleet"
)

var (
	daemonSetsQuery     = Query{Resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"}}
	deployments         = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	ciliumOperatorQuery = Query{Resource: deployments, Name: "cilium-operator"}
)

// knownCNIs maps an agent's DaemonSet to its CNI. Installers differ on the namespace, but not on the name.
var knownCNIs = map[string]string{
	"cilium":          "Cilium",
	"calico-node":     "Calico",
	"canal":           "Calico with Flannel",
	"aws-node":        "the VPC CNI",
	"kube-flannel-ds": "Flannel",
	"kube-flannel":    "Flannel",
	"kindnet":         "kindnet",
}

type daemonSet struct {
	Meta Meta `json:"metadata"`
	Spec struct {
		Template podSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Desired            int   `json:"desiredNumberScheduled"`
		Updated            int   `json:"updatedNumberScheduled"`
		Ready              int   `json:"numberReady"`
		Available          int   `json:"numberAvailable"`
	} `json:"status"`
}

type deployment struct {
	Meta Meta `json:"metadata"`
	Spec struct {
		Replicas int     `json:"replicas"`
		Template podSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Replicas           int   `json:"replicas"`
		Updated            int   `json:"updatedReplicas"`
		Available          int   `json:"availableReplicas"`
	} `json:"status"`
}

// ObserveCNI checks that the network plugin is healthy on every Node. It changes
// nothing: a CNI's CRDs, RBAC and configuration move with its image, so only its installer can upgrade it.
func (c *Client) ObserveCNI(ctx context.Context, nodes []fleet.Node) (fleet.Observation, error) {
	sets, err := List[daemonSet](ctx, c, daemonSetsQuery)
	if err != nil {
		return fleet.Observation{}, err
	}
	operators, err := List[deployment](ctx, c, ciliumOperatorQuery)
	if err != nil {
		return fleet.Observation{}, err
	}
	return cniGate(sets, operators, nodes), nil
}

// CNI says whether the network plugin is healthy, whatever the Nodes are. One that cannot be read is not.
func (Inspector) CNI(ctx context.Context, text fleet.Kubeconfig) (seen fleet.Observation) {
	c, err := Connect(text)
	if err == nil {
		seen, err = c.ObserveCNI(ctx, nil)
	}
	if err != nil {
		return fleet.Observation{Verdict: fleet.Waiting, Summary: fleet.MessageOf(err)}
	}
	return seen
}

// WatchNetwork calls changed whenever a Node, or anything that ObserveCNI reads, changes. It returns when ctx ends.
func (c *Client) WatchNetwork(ctx context.Context, changed func()) {
	var watches sync.WaitGroup
	for _, q := range []Query{nodesQuery, daemonSetsQuery, ciliumOperatorQuery} {
		watches.Go(func() { Watch(ctx, c, q, changed) })
	}
	watches.Wait()
}

func cniGate(sets []daemonSet, operators []deployment, nodes []fleet.Node) fleet.Observation {
	headway := 0
	wait := func(format string, args ...any) fleet.Observation {
		return fleet.Observation{Verdict: fleet.Waiting, Headway: headway, Summary: "Waiting for " + fmt.Sprintf(format, args...)}
	}
	agents := slices.DeleteFunc(sets, func(ds daemonSet) bool { return knownCNIs[ds.Meta.Name] == "" })
	if len(agents) == 0 {
		return fleet.Observation{
			Verdict: fleet.Skipped,
			Summary: "The CNI was not checked: found no DaemonSet of Cilium, Calico, the VPC CNI, Flannel or kindnet",
		}
	}

	var healthy []string
	for _, ds := range agents {
		cni, s := knownCNIs[ds.Meta.Name], ds.Status
		headway += s.Updated + s.Ready
		if why := ds.workload().Unfinished(); why != "" {
			return wait("%s: %s", cni, why)
		}
		if s.Desired > 0 { // a CNI that was replaced is often left in place, selecting no Node
			healthy = append(healthy, fmt.Sprintf("%s (%s)", cni, fleet.Count(s.Desired, "pod")))
		}
	}
	if len(healthy) == 0 {
		return wait("%s: DaemonSet %s/%s runs on no Node", knownCNIs[agents[0].Meta.Name], agents[0].Meta.Namespace, agents[0].Meta.Name)
	}
	for _, d := range operators {
		s, want := d.Status, d.Spec.Replicas
		if s.ObservedGeneration != d.Meta.Generation || s.Replicas != want || s.Updated != want || s.Available != want {
			return wait("Cilium: Deployment %s/%s has not rolled out, with %d of %d pods up to date and available",
				d.Meta.Namespace, d.Meta.Name, min(s.Updated, s.Available), want)
		}
	}
	for _, n := range nodes {
		if !n.Ready {
			return wait("the CNI: Node %s is not ready", n.Name)
		}
	}
	return fleet.Observation{
		Verdict: fleet.Done,
		Summary: fmt.Sprintf("The CNI is healthy: %s, with %s ready", fleet.Enumerate(healthy), fleet.Count(len(nodes), "Node")),
	}
}
