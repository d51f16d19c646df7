package sandbox

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	annotationDelete  = "cluster.x-k8s.io/delete-machine"
	annotationMinSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	annotationMaxSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
)

// pool returns the group that AddCluster made of the Pool of that name.
func (c *Cluster) pool(name string) group {
	for _, r := range c.workers() {
		if r.Name == c.Name+"-"+name {
			return newGroup(r)
		}
	}
	panic("sandbox: no pool " + name)
}

// Nodes names a Pool's Nodes. A Node has the name of its Machine.
func (c *Cluster) Nodes(pool string) (names []string) {
	g := c.pool(pool)
	for _, node := range c.poolNodes(g) {
		names = append(names, node.Name)
	}
	for _, m := range c.machinesOf(g) {
		if c.node(m) != nil {
			names = append(names, m.Name)
		}
	}
	return names
}

// StopKubelet turns a Node's conditions Unknown, or else makes it ready again. Its Machine and
// the CNI's DaemonSet follow within two steps. Nothing replaces the Node but a roll.
func (c *Cluster) StopKubelet(node string, on bool) {
	c.afflict(func(*trouble) {
		r := c.store.get(key{kind: kindNode, name: node})
		if r == nil {
			return
		}
		st := nodeStatus(r.Status.NodeInfo.KubeletVersion, true, "")
		if on {
			for i, was := range st.Conditions {
				st.Conditions[i] = condition{Type: was.Type, Status: metav1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status."}
			}
		}
		c.store.setStatus(r.key(), st)
	})
}

func silent(node *record) bool {
	return node.Status.condition("Ready").Status == metav1.ConditionUnknown
}

// Scale sets a Pool's replicas as Cluster Autoscaler does, which first marks the Machines that
// are to go. A topology or EKS Anywhere undoes that, unless the Pool is Autoscaled.
func (c *Cluster) Scale(pool string, replicas int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.pool(pool)
	surplus := g.replicas - replicas
	for _, m := range c.machinesOf(g) {
		if surplus > 0 && !m.deleting() && !marked(m) && !c.unready(m) {
			c.mgmt.store.patch(m.key(), fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "yes"}}}`, annotationDelete))
			surplus--
		}
	}
	c.mgmt.store.merge(g.key(), object{Spec: spec{Replicas: &replicas}})
}
