package sandbox

import (
	"slices"
	"strconv"
)

// launch names what a group's machines are made from.
func (g group) launch() string { return g.version + "/" + g.template.Name }

func (g group) outgrew(node *record) bool { return node.Annotations[annotationTemplate] != g.launch() }

func (c *Cluster) poolNodes(g group) []*record {
	nodes, _ := c.store.list(kindNode)
	return slices.DeleteFunc(nodes, func(n *record) bool { return n.Annotations[annotationPool] != g.Name })
}

func (c *Cluster) addPoolNode(g group, ready bool) {
	c.serial++
	node := c.newNode(withSuffix(g.Name, strconv.Itoa(c.serial)), c.kubelet(g), false, ready)
	node.Annotations = map[string]string{annotationPool: g.Name, annotationTemplate: g.launch(), labelCluster: c.Name}
	c.store.ensure(node)
	if !ready {
		c.booting[node.Name] = node.Status.NodeInfo.KubeletVersion
	}
}

// rollPool makes one move. A replacement takes three: a Node joins, it turns ready, and an old one goes.
func (c *Cluster) rollPool(g group) {
	nodes := c.poolNodes(g)
	booting := slices.IndexFunc(nodes, func(n *record) bool { return c.booting[n.Name] != "" })
	outdated := slices.IndexFunc(nodes, g.outgrew)
	switch {
	case booting >= 0:
		c.boot(nodes[booting])
	case len(nodes) > g.replicas:
		if !c.trouble.drainBlocked {
			c.store.remove(nodes[max(outdated, 0)].key())
		}
	case len(nodes) == g.replicas && outdated < 0, c.neverJoins(g.template.Name):
	case c.object(g.template.Kind, g.template.Name) == nil:
		c.wake() // as for any other group
	default:
		c.addPoolNode(g, false)
	}
}

// reportPool copies its counts from the spec, as Cluster API does for a pool without Machines.
// Only the Nodes tell how far a roll has come.
func (c *Cluster) reportPool(g group) {
	st := status{Phase: "Running", Replicas: &g.replicas, ReadyReplicas: &g.replicas, AvailableReplicas: &g.replicas}
	if c.mgmt.v1beta1 {
		st.Conditions = []condition{is("Ready", true, "", ""), is("ReplicasReady", true, "", "")}
	} else {
		st.UpToDateReplicas, st.Conditions = &g.replicas, []condition{plain("Paused", false)}
	}
	for _, node := range c.poolNodes(g) {
		st.NodeRefs = append(st.NodeRefs, reference{APIVersion: "v1", Kind: kindNode, Name: node.Name})
	}
	c.publish(c.mgmt.store, g.record, c.observed(st, g.Generation))
}
