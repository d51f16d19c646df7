package capisim

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// failures are the problems injected into a cluster. A roll continues once they are cleared.
type failures struct {
	drainBlocked, podStuck, volumeStuck, hooked bool
	notJoining, nodeUnready                     bool
	cniBroken, cniUnpullable                    bool
	infrastructure                              string // the provider's message
}

// BlockDrain makes the PodDisruptionBudget shop/web block every worker drain.
// It puts one pod on each draining worker, starting with web-0, or puts web-0 on the next worker to drain if none is draining.
func (c *Cluster) BlockDrain(on bool) { c.inject(func(t *failures) { t.drainBlocked = on }) }

// StickPod blocks a worker's drain with a pod that has a finalizer and is long past its deletion time.
func (c *Cluster) StickPod(on bool) { c.inject(func(t *failures) { t.podStuck = on }) }

// StickVolume blocks a drained worker's deletion with a volume that fails to detach.
func (c *Cluster) StickVolume(on bool) { c.inject(func(t *failures) { t.volumeStuck = on }) }

// HookDeletion blocks the deletion of any control plane or worker Machine with a pre-drain hook.
func (c *Cluster) HookDeletion(on bool) { c.inject(func(t *failures) { t.hooked = on }) }

// FailInfrastructure makes the provider fail with that message for any new Machine. "" clears it.
func (c *Cluster) FailInfrastructure(message string) {
	c.inject(func(t *failures) { t.infrastructure = message })
}

// StopJoining keeps any new Machine from getting a Node, though it is provisioned.
func (c *Cluster) StopJoining(on bool) { c.inject(func(t *failures) { t.notJoining = on }) }

// BreakImage keeps any machine from getting a Node if its template has that text in its spec.
func (c *Cluster) BreakImage(image string) {
	c.inject(func(*failures) { c.brokenImages = append(c.brokenImages, image) })
}

// HasBrokenMachine reports whether any Machine was made from a broken image.
func (c *Cluster) HasBrokenMachine() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.objects(kindMachine), func(m *k8s.Record) bool { return c.hasBrokenImage(m.Annotations[annotationTemplate]) })
}

// KeepNodeUnready keeps any new Node from turning ready, for a reason other than its network.
func (c *Cluster) KeepNodeUnready(on bool) { c.inject(func(t *failures) { t.nodeUnready = on }) }

// FailCNIPull keeps any new Node from turning ready, because its CNI pod cannot pull its image.
func (c *Cluster) FailCNIPull(on bool) { c.inject(func(t *failures) { t.cniUnpullable = on }) }

// BreakCNI makes one pod of the CNI's DaemonSet crash. The DaemonSet says so two steps later.
func (c *Cluster) BreakCNI(on bool) { c.inject(func(t *failures) { t.cniBroken = on }) }

// inject changes the failures and creates their symptoms at once, so that a preflight need not wait for a step.
func (c *Cluster) inject(change func(*failures)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.failures)
	c.syncSymptoms()
	c.requeue()
}

// syncSymptoms creates and removes the CNI's pods, and the objects that show each failure, to match the machines.
func (c *Cluster) syncSymptoms() {
	earlier := c.symptoms
	c.symptoms = map[k8s.Key]string{}
	for _, m := range slices.Concat(c.drainSymptoms(), c.cniPods()) {
		if c.symptoms[m.Key()] = string(m.Encode()); !sim.SameJSON([]byte(c.symptoms[m.Key()]), []byte(earlier[m.Key()])) {
			c.Recreate(m)
		}
		delete(earlier, m.Key())
	}
	for k := range earlier {
		c.Store.Remove(k)
	}
}

// pool returns the group that AddCluster created for the named Pool.
func (c *Cluster) pool(name string) group {
	for _, r := range c.workers() {
		if r.Name == c.Name+"-"+name {
			return newGroup(r)
		}
	}
	panic("sandbox: no pool " + name)
}

// Nodes names a Pool's Nodes. A Node has the name of its Machine.
func (c *Cluster) Nodes(pool string) []string {
	g := c.pool(pool)
	joined := sim.Filter(c.machinesOf(g), func(m *k8s.Record) bool { return c.node(m) != nil })
	return sim.Map(append(c.poolNodes(g), joined...), (*k8s.Record).GetName)
}

// StopKubelet sets a Node's conditions to Unknown, or makes it ready again. Its Machine and the CNI's DaemonSet follow within two steps.
// Only a roll replaces the Node.
func (c *Cluster) StopKubelet(node string, on bool) {
	c.inject(func(*failures) {
		r := c.Store.Get(k8s.NodeKey(node))
		if r == nil {
			return
		}
		st := kubesim.NodeStatusWith(r.Status.NodeInfo, true, "")
		if on {
			for i, was := range st.Conditions {
				st.Conditions[i] = k8s.Condition{Type: was.Type, Status: metav1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status."}
			}
		}
		c.Store.SetStatus(r.Key(), st)
	})
}

func kubeletStopped(node *k8s.Record) bool {
	return node.Status.Condition("Ready").Status == metav1.ConditionUnknown
}

// Scale sets a Pool's replicas as Cluster Autoscaler does, which first marks surplus Machines for deletion.
// A topology or EKS Anywhere reverts the change unless the Pool is Autoscaled.
func (c *Cluster) Scale(pool string, replicas int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.pool(pool)
	surplus := g.replicas - replicas
	for _, m := range c.machinesOf(g) {
		if surplus > 0 && !m.Deleting() && !markedForDeletion(m) && !c.unready(m) {
			c.Management.Store.Patch(m.Key(), fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "yes"}}}`, annotationDelete))
			surplus--
		}
	}
	c.Management.Store.Merge(g.Key(), k8s.Object{Spec: k8s.Spec{Replicas: &replicas}})
}
