package sandbox

import (
	"cmp"
	"slices"
)

const evictionPatience = 3 // steps

// eksRoll is one update of a group. Once the first new Node is ready it cordons every old one,
// and then drains them one at a time, in an order that no client can foresee.
type eksRoll struct {
	cluster *EKSCluster
	group   *eksGroup
	update  *eksUpdate

	version, kubelet, template string // the targets
	leaving, arriving          string // Nodes
	waited                     int    // steps that an eviction was refused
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
	if u.doom != "" {
		return age == 3 && r.fail(u.doomed(append(old, r.group.Name)[0]))
	}

	c.setReady(r.arriving)
	if r.arriving != "" {
		for _, node := range old {
			c.store.merge(nodeKey(node), object{Spec: spec{Unschedulable: true}})
		}
	}
	if c.blocks(r.leaving) && !u.Force {
		r.waited++
		return r.waited == evictionPatience &&
			r.fail(eksProblem{"PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group " + r.group.Name, []string{r.leaving}})
	}
	old = slices.DeleteFunc(old, func(node string) bool { return node == r.leaving })
	if len(old) == 0 {
		u.Status = updateSuccessful
		r.group.Status, r.group.Version, r.group.TemplateVersion = eksActive, r.version, r.template
		c.after(2, func() { c.removeNode(r.leaving) })
		return true
	}
	c.removeNode(r.leaving)
	r.leaving, r.arriving = old[0], c.addNode(groupLabels(r.group.Name, r.template), r.kubelet, false)
	return false
}

func (r *eksRoll) outdated() (names []string) {
	for _, node := range r.cluster.groupNodes(r.group.Name) {
		if node.Status.NodeInfo.KubeletVersion != eksBuild(r.kubelet) || node.Labels[labelTemplateVersion] != r.template {
			names = append(names, node.Name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(nodeKey(a).uid(), nodeKey(b).uid()) })
	return names
}

// fail takes back the surge. Nodes that were already replaced stay so.
func (r *eksRoll) fail(p eksProblem) (done bool) {
	r.update.fail(p)
	r.group.Status = eksActive
	r.cluster.removeNode(r.arriving)
	for _, node := range r.outdated() {
		r.cluster.store.patch(nodeKey(node), []byte(`{"spec": {"unschedulable": null}}`))
	}
	return true
}

var blockingPod = key{kindPod, "shop", "web-0"}

func (c *EKSCluster) blocks(node string) bool {
	pod := c.store.get(blockingPod)
	return c.blocked && pod != nil && node != "" && pod.Spec.NodeName == node
}

// BlockDrain puts the pod shop/web-0 on one of a group's Nodes, under the budget shop/web, which
// allows no disruption. Switching it off removes both.
func (c *EKSCluster) BlockDrain(group string, on bool) {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	if c.blocked = on; !on {
		c.RemoveBudget(blockingPod.namespace, "web")
		c.store.remove(blockingPod)
		return
	}
	// The oldest Node is one that a roll under way has yet to replace.
	c.put(c.newBudget(blockingPod.namespace, "web", []string{c.groupNodes(c.mustGroup(group).Name)[0].Name}, 1)...)
}

// BlockDrainOf is BlockDrain for one Node.
func (c *EKSCluster) BlockDrainOf(node string) {
	c.aws.locked(func() { c.blocked = true; c.put(c.newBudget(blockingPod.namespace, "web", []string{node}, 1)...) })
}
