package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

var nodesQuery = Query{Resource: corev1.SchemeGroupVersion.WithResource("nodes")}

type node struct {
	Meta Meta `json:"metadata"`
	Spec struct {
		ProviderID    string         `json:"providerID"`
		Unschedulable bool           `json:"unschedulable"`
		Taints        []corev1.Taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions           `json:"conditions"`
		Addresses  []corev1.NodeAddress `json:"addresses"`
		NodeInfo   NodeInfo             `json:"nodeInfo"`
	} `json:"status"`
}

// NodeInfo is the status.nodeInfo of a Node, which Cluster API copies to its Machine.
type NodeInfo struct {
	KubeletVersion string `json:"kubeletVersion"`
	OSImage        string `json:"osImage"`
	KernelVersion  string `json:"kernelVersion"`
	Runtime        string `json:"containerRuntimeVersion"`
	Architecture   string `json:"architecture"`
}

// System returns the software that the Node has booted, safe to display.
func (i NodeInfo) System() fleet.NodeInfo {
	return fleet.NodeInfo{
		OS: display.Sanitize(i.OSImage), Kernel: display.Sanitize(i.KernelVersion), Runtime: display.Sanitize(i.Runtime), Arch: display.Sanitize(i.Architecture),
	}
}

// image returns the image that a managed node group has labelled the Node with, or "".
func (n node) image() (image string) {
	for key, value := range n.Meta.Labels {
		if strings.HasSuffix(key, "/nodegroup-image") {
			image = max(image, value) // any order will do, as long as it is always the same
		}
	}
	return display.Sanitize(image)
}

// group returns the name of the control plane, MachineDeployment or MachinePool that Cluster API made the Node for, or "".
func (n node) group() string {
	name := n.Meta.Annotations[ClusterAPIGroup+"/owner-name"]
	if i := strings.LastIndex(name, "-"); i > 0 && n.Meta.Annotations[ClusterAPIGroup+"/owner-kind"] == "MachineSet" {
		name = name[:i] // a MachineSet has its MachineDeployment's name, and a random suffix
	}
	return display.Sanitize(name)
}

// leaving reports whether the Node is being deleted, or an autoscaler has begun to remove it.
func (n node) leaving() bool {
	return n.Meta.Deleted != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
	})
}

func (n node) internalIP() string {
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			return display.Sanitize(a.Address)
		}
	}
	return ""
}

func (n node) provider() string {
	if scheme, _, found := strings.Cut(n.Spec.ProviderID, "://"); found {
		return display.Sanitize(scheme)
	}
	return ""
}

// Nodes lists the cluster's Nodes, sorted by name.
func (c *Client) Nodes(ctx context.Context) ([]fleet.Node, error) {
	found, err := List[node](ctx, c, nodesQuery)
	if err != nil {
		return nil, err
	}
	return describeNodes(found), nil
}

// HasCachedNodes is [IsCached] for [Client.Nodes].
func (c *Client) HasCachedNodes() bool { return IsCached[node](c, nodesQuery) }

func describeNodes(found []node) []fleet.Node {
	nodes := make([]fleet.Node, len(found))
	for i, n := range found {
		_, controlPlane := n.Meta.Labels["node-role.kubernetes.io/control-plane"]
		nodes[i] = fleet.Node{
			Name:         display.Shorten(n.Meta.Name, validation.DNS1123SubdomainMaxLength),
			ControlPlane: controlPlane,
			Version:      display.Sanitize(n.Status.NodeInfo.KubeletVersion),
			Ready:        n.Status.Conditions.Get("Ready").Status == True,
			Cordoned:     n.Spec.Unschedulable,
			Address:      n.internalIP(),
			Provider:     n.provider(),
			Image:        n.image(),
			NodeInfo:     n.Status.NodeInfo.System(),
			Pool:         n.group(),
			Created:      n.Meta.Created.UTC(),
			Labels:       n.Meta.Labels,
			Leaving:      n.leaving(),
		}
	}
	slices.SortFunc(nodes, func(a, b fleet.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
