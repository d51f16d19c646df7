package sandbox

import (
	"maps"
	"net/netip"
	"slices"
)

const (
	labelNodegroup       = "eks.amazonaws.com/nodegroup"
	labelTemplateVersion = "eks.amazonaws.com/sourceLaunchTemplateVersion"
	labelComputeType     = "eks.amazonaws.com/compute-type"
	labelNodePool        = "karpenter.sh/nodepool"
)

// NodeKind is a kind of Node that no managed group has.
type NodeKind int

// The kinds. Only the first two replace themselves once the control plane has moved.
const (
	Karpenter NodeKind = iota
	AutoMode
	KarpenterPinned // to an AMI ID, which nothing on the Node shows
	Fargate
	SelfManaged
)

var nodeKindLabels = map[NodeKind]map[string]string{
	Karpenter:       {labelNodePool: "default"},
	AutoMode:        {labelNodePool: "general-purpose", labelComputeType: "auto"},
	KarpenterPinned: {labelNodePool: "pinned"},
	Fargate:         {labelComputeType: "fargate"},
}

func nodeKey(name string) key { return key{kind: kindNode, name: name} }

func groupLabels(group, templateVersion string) map[string]string {
	labels := map[string]string{labelNodegroup: group}
	if templateVersion != "" {
		labels[labelTemplateVersion] = templateVersion
	}
	return labels
}

func (c *EKSCluster) addNode(labels map[string]string, minor string, ready bool) (name string) {
	ns := c.VPC.node(c.serial, eksBuild(minor), ready)
	c.serial++
	if labels[labelComputeType] == "fargate" {
		ns.Name = "fargate-" + ns.Name
	}
	node := c.newNode(ns.Name, ns.Version, false, ready)
	maps.Copy(node.Labels, labels)
	node.Status.Addresses = []nodeAddress{{"InternalIP", ns.Address}}
	return c.store.ensure(node).Name
}

// setReady keeps the Node's address, which setStatus would drop.
func (c *EKSCluster) setReady(name string) {
	if node := c.store.get(nodeKey(name)); node != nil {
		st := nodeStatus(node.Status.NodeInfo.KubeletVersion, true, "")
		st.Addresses = node.Status.Addresses
		c.store.setStatus(node.key(), st)
	}
}

// removeNode does nothing if there is no such Node.
func (c *EKSCluster) removeNode(name string) {
	c.store.remove(nodeKey(name))
	delete(c.unmanaged, name)
	c.movePods(nil)
}

// groupNodes returns a group's Nodes, oldest first, since addresses are handed out in order.
func (c *EKSCluster) groupNodes(group string) []*record {
	address := func(node *record) (first netip.Addr) {
		if len(node.Status.Addresses) > 0 {
			first = must(netip.ParseAddr(node.Status.Addresses[0].Address))
		}
		return first
	}
	nodes, _ := c.store.list(kindNode)
	nodes = slices.DeleteFunc(nodes, func(node *record) bool { return node.Labels[labelNodegroup] != group })
	slices.SortStableFunc(nodes, func(a, b *record) int { return address(a).Compare(address(b)) })
	return nodes
}

func (c *EKSCluster) addUnmanaged(kind NodeKind, minor string) {
	c.unmanaged[c.addNode(nodeKindLabels[kind], minor, true)] = kind
}

func (c *EKSCluster) unmanagedNodes(kinds ...NodeKind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.unmanaged)), func(name string) bool { return !slices.Contains(kinds, c.unmanaged[name]) })
}

// replaceOne reports whether any Node of those kinds differed from the control plane.
func (c *EKSCluster) replaceOne(kinds ...NodeKind) bool {
	for _, name := range c.unmanagedNodes(kinds...) {
		if node := c.store.get(nodeKey(name)); node != nil && node.Status.NodeInfo.KubeletVersion != eksBuild(c.version) {
			c.addUnmanaged(c.unmanaged[name], c.version)
			c.removeNode(name)
			return true
		}
	}
	return false
}

func (c *EKSCluster) driftUnmanaged(age int) (done bool) {
	return age%2 == 0 && !c.driftKarpenter() && !c.replaceOne(AutoMode)
}

// ReplaceNodes brings every Node of a kind to the control plane's version at once, as its owner would.
func (c *EKSCluster) ReplaceNodes(kind NodeKind) {
	c.aws.locked(func() {
		for c.replaceOne(kind) {
			c.reportWorkloads()
		}
		c.reportKarpenter()
	})
}
