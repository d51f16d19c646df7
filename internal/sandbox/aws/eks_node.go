package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

const (
	labelTemplateVersion = "eks.amazonaws.com/sourceLaunchTemplateVersion"
	labelImage           = "eks.amazonaws.com/nodegroup-image"
	labelComputeType     = "eks.amazonaws.com/compute-type"
	labelNodePool        = "karpenter.sh/nodepool"
)

// NodeKind is a kind of Node outside the managed node groups.
type NodeKind int

// The kinds. Only Karpenter and AutoMode Nodes are replaced automatically after a control plane update.
const (
	Karpenter NodeKind = iota
	AutoMode
	KarpenterPinned // pinned to an AMI ID, which the Node does not show
	Fargate
	SelfManaged
)

var nodeKindLabels = map[NodeKind]map[string]string{
	Karpenter:       {labelNodePool: "default"},
	AutoMode:        {labelNodePool: "general-purpose", labelComputeType: "auto"},
	KarpenterPinned: {labelNodePool: "pinned"},
	Fargate:         {labelComputeType: "fargate"},
}

func groupLabels(group, templateVersion string) map[string]string {
	labels := map[string]string{k8s.LabelNodegroup: group}
	if templateVersion != "" {
		labels[labelTemplateVersion] = templateVersion
	}
	return labels
}

// nodeImage is an AMI, and what its Nodes report.
type nodeImage struct {
	id       string // empty outside a node group
	kubelet  string // the minor
	os, arch string
	serial   int // a later image has a later kernel and runtime
}

func (c *EKSCluster) addNode(labels map[string]string, image nodeImage, ready bool) (name string) {
	ns := c.VPC.NodeSpec(c.serial, EKSBuild(image.kubelet), ready)
	c.serial++
	if labels[labelComputeType] == "fargate" {
		ns.Name = "fargate-" + ns.Name
	}
	node := c.NewNode(ns.Name, ns.Version, false, ready)
	maps.Copy(node.Labels, labels)
	node.Status.Addresses = []k8s.NodeAddress{{Type: "InternalIP", Address: ns.Address}}
	if image.id != "" {
		node.Labels[labelImage] = image.id
	}
	node.Status.NodeInfo = k8s.NodeInfo{
		KubeletVersion: ns.Version, OSImage: image.os, Architecture: image.arch,
		KernelVersion: fmt.Sprint("6.12.", 40+3*image.serial), Runtime: fmt.Sprint("containerd://2.1.", 4+image.serial),
	}
	return c.Store.Ensure(node).Name
}

// setReady marks a Node ready and keeps its address and its system, which SetStatus alone would drop.
func (c *EKSCluster) setReady(name string) {
	if node := c.Store.Get(k8s.NodeKey(name)); node != nil {
		st := kubesim.NodeStatus(node.Status.NodeInfo.KubeletVersion, true, "")
		st.Addresses, st.NodeInfo = node.Status.Addresses, node.Status.NodeInfo
		c.Store.SetStatus(node.Key(), st)
	}
}

// removeNode does nothing if there is no such Node.
func (c *EKSCluster) removeNode(name string) {
	c.Store.Remove(k8s.NodeKey(name))
	delete(c.unmanaged, name)
	c.MovePods(nil)
}

// groupNodes returns a group's Nodes, oldest first, since addresses are handed out in order.
func (c *EKSCluster) groupNodes(group string) []*k8s.Record {
	address := func(node *k8s.Record) (first netip.Addr) {
		if len(node.Status.Addresses) > 0 {
			first = sim.Must(netip.ParseAddr(node.Status.Addresses[0].Address))
		}
		return first
	}
	nodes := slices.DeleteFunc(c.Store.List(k8s.KindNode), func(node *k8s.Record) bool { return node.Labels[k8s.LabelNodegroup] != group })
	slices.SortStableFunc(nodes, func(a, b *k8s.Record) int { return address(a).Compare(address(b)) })
	return nodes
}

func (c *EKSCluster) addUnmanaged(kind NodeKind, minor string) {
	image := nodeImage{kubelet: minor, os: "Amazon Linux 2023", arch: "amd64"}
	c.unmanaged[c.addNode(nodeKindLabels[kind], image, true)] = kind
}

func (c *EKSCluster) unmanagedNodes(kinds ...NodeKind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.unmanaged)), func(name string) bool { return !slices.Contains(kinds, c.unmanaged[name]) })
}

// replaceOne replaces one Node of those kinds that is behind the control plane, and reports whether it found one.
func (c *EKSCluster) replaceOne(kinds ...NodeKind) bool {
	for _, name := range c.unmanagedNodes(kinds...) {
		if node := c.Store.Get(k8s.NodeKey(name)); node != nil && node.Status.NodeInfo.KubeletVersion != EKSBuild(c.version) {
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

// NodeImages returns the AMIs that the Nodes of the groups have booted, each once and sorted.
func (c *EKSCluster) NodeImages() []string {
	images := sim.Map(c.Store.List(k8s.KindNode), func(node *k8s.Record) string { return node.Labels[labelImage] })
	slices.Sort(images)
	return slices.DeleteFunc(slices.Compact(images), func(id string) bool { return id == "" })
}

// FailUpdate makes a group's running update fail at its next step. The Nodes that it has replaced stay.
func (c *EKSCluster) FailUpdate(group string) {
	c.aws.locked(func() {
		sim.Find(c.updates, func(u *eksUpdate) bool { return u.Resource.Group == group && u.Status == updateInProgress }).failCode = "NodeCreationFailure"
	})
}

const evictionAttempts = 3 // one per step

// eksRoll is one update of a node group.
// Once the first new Node is ready, it cordons all old Nodes and drains them one at a time, in an order that clients cannot predict.
type eksRoll struct {
	cluster *EKSCluster
	group   *eksGroup
	update  *eksUpdate

	image                      nodeImage
	version, release, template string // the target versions
	leaving, arriving          string // the Node being drained, and its replacement
	waited                     int    // refused evictions so far
}

func (r *eksRoll) step(age int) (done bool) {
	c, u := r.cluster, r.update
	if u.Status != updateInProgress {
		return true
	}
	if age == 2 {
		r.group.Status = eksUpdating
	}
	old := r.outdated()
	if u.failCode != "" {
		return age >= 3 && r.fail(u.injectedError(append(old, r.group.Name)[0]))
	}

	c.setReady(r.arriving)
	if r.arriving != "" {
		for _, node := range old {
			c.Store.Merge(k8s.NodeKey(node), k8s.Object{Spec: k8s.Spec{Unschedulable: true}})
		}
	}
	if c.blocksDrain(r.leaving) && !u.Force {
		r.waited++
		return r.waited == evictionAttempts &&
			r.fail(updateError{"PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group " + r.group.Name, []string{r.leaving}})
	}
	old = slices.DeleteFunc(old, func(node string) bool { return node == r.leaving })
	if len(old) == 0 {
		u.Status = updateSuccessful
		r.group.Status, r.group.Version, r.group.TemplateVersion = eksActive, r.version, r.template
		r.group.Release, r.group.image = r.release, r.image
		c.after(2, func() { c.removeNode(r.leaving) })
		return true
	}
	c.removeNode(r.leaving)
	r.leaving, r.arriving = old[0], c.addNode(groupLabels(r.group.Name, r.template), r.image, false)
	return false
}

func (r *eksRoll) outdated() []string {
	old := sim.Filter(r.cluster.groupNodes(r.group.Name), func(node *k8s.Record) bool {
		return node.Labels[labelImage] != r.image.id || node.Labels[labelTemplateVersion] != r.template
	})
	names := sim.Map(old, (*k8s.Record).GetName)
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(k8s.NodeKey(a).UID(), k8s.NodeKey(b).UID()) })
	return names
}

// fail removes the surge Node and uncordons the old ones. Nodes that were already replaced stay replaced.
func (r *eksRoll) fail(p updateError) (done bool) {
	r.update.fail(p)
	r.group.Status = eksActive
	r.cluster.removeNode(r.arriving)
	for _, node := range r.outdated() {
		r.cluster.Store.Patch(k8s.NodeKey(node), []byte(`{"spec": {"unschedulable": null}}`))
	}
	return true
}

var blockingPod = k8s.Key{Kind: k8s.KindPod, Namespace: "shop", Name: "web-0"}

func (c *EKSCluster) blocksDrain(node string) bool {
	pod := c.Store.Get(blockingPod)
	return c.blocked && pod != nil && node != "" && pod.Spec.NodeName == node
}

// BlockDrain puts the pod shop/web-0 on one of a group's Nodes, under the PDB shop/web, which
// allows no disruption. Switching it off removes both.
func (c *EKSCluster) BlockDrain(group string, on bool) {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	if c.blocked = on; !on {
		c.RemoveBudget(blockingPod.Namespace, "web")
		c.Store.Remove(blockingPod)
		return
	}
	// Use the oldest Node, because a roll under way has not replaced it yet.
	c.Recreate(c.NewBudget(blockingPod.Namespace, "web", []string{c.groupNodes(c.mustGroup(group).Name)[0].Name}, 1)...)
}

// BlockDrainOf is BlockDrain for one Node.
func (c *EKSCluster) BlockDrainOf(node string) {
	c.aws.locked(func() { c.blocked = true; c.Recreate(c.NewBudget(blockingPod.Namespace, "web", []string{node}, 1)...) })
}
