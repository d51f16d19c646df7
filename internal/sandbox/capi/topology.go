package capisim

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const (
	labelTopology   = "topology.cluster.x-k8s.io/" // a prefix
	annotationDefer = labelTopology + "defer-upgrade"
	annotationHold  = labelTopology + "hold-upgrade-sequence"
)

func (c *Cluster) newTopology() *k8s.Topology {
	cs := c.Spec
	t := &k8s.Topology{Version: cs.Version, ControlPlane: k8s.TopologyGroup{Replicas: &cs.ControlPlane}}
	if c.Management.v1beta1 {
		t.Class = "standard"
	} else {
		t.ClassRef.Name = "standard"
	}
	if cs.Image != "" {
		t.Variables = []k8s.TopologyVariable{{Name: "image", Value: sim.Encode(cs.Image)}}
	}
	for _, pool := range cs.Workers {
		list := &t.Workers.Deployments
		if pool.MachinePool {
			list = &t.Workers.Pools
		}
		e := k8s.TopologyGroup{Class: "default-worker", Pool: pool.Name}
		if !pool.Autoscaled {
			e.Replicas = &pool.Replicas
		}
		*list = append(*list, e)
	}
	return t
}

// topologyMember is a group that a topology owns.
type topologyMember struct {
	group
	entry k8s.TopologyGroup
	held  bool
}

// membersOf returns the control plane, and then the workers in the order of their upgrade.
func (c *Cluster) membersOf(t *k8s.Topology) (members []topologyMember) {
	add := func(r *k8s.Record, e k8s.TopologyGroup, held bool) {
		if r != nil {
			members = append(members, topologyMember{newGroup(r), e, held})
		}
	}
	addList := func(kind string, entries []k8s.TopologyGroup) {
		sequenceHeld := false
		for _, e := range entries {
			sequenceHeld = sequenceHeld || metav1.HasAnnotation(e.ObjectMeta, annotationHold)
			add(c.object(kind, c.Name+"-"+e.Pool), e, sequenceHeld || metav1.HasAnnotation(e.ObjectMeta, annotationDefer))
		}
	}
	add(c.object(kindControlPlane, c.Spec.controlPlaneName()), t.ControlPlane, false)
	addList(kindMachineDeployment, t.Workers.Deployments)
	addList(kindMachinePool, t.Workers.Pools)
	return members
}

// upgrading reports whether a group still runs a version other than its spec's.
// A roll at the same version does not count, so an image change alone reaches every group at once, even a held one.
func (c *Cluster) upgrading(m topologyMember) bool {
	if m.Kind == kindMachinePool {
		return slices.ContainsFunc(c.poolNodes(m.group), func(n *k8s.Record) bool { return !sameRelease(n.Status.NodeInfo.KubeletVersion, m.version) })
	}
	return slices.ContainsFunc(c.machinesOf(m.group), func(machine *k8s.Record) bool { return machine.Spec.Version != m.version })
}

// reconcileTopology is the topology controller. It skips a group that is still waiting for the new version.
// It makes every other group match the topology, which reverts direct edits.
func (c *Cluster) reconcileTopology(root *k8s.Record) {
	if c.countStep(root) < observeStep {
		c.requeue()
		return
	}
	t := root.Spec.Topology
	members := c.membersOf(t)
	var upgrading, deferred string // reasons for the TopologyReconciled condition
	if slices.ContainsFunc(members, func(m topologyMember) bool { return m.version == t.Version && c.upgrading(m) }) {
		upgrading = "ClusterUpgrading"
	}
	for _, m := range members {
		switch {
		case m.version == t.Version:
			c.applyTopology(root, m)
		case m.held:
			deferred = cmp.Or(deferred, m.Kind+"sUpgradeDeferred")
		case upgrading == "" || m.controlPlane():
			c.applyTopology(root, m)
			upgrading = "ClusterUpgrading"
		}
	}
	c.writeStatus(c.Management.Store, root, c.clusterStatus(root.Generation, false, cmp.Or(upgrading, deferred)))
}

func (c *Cluster) applyTopology(root *k8s.Record, m topologyMember) {
	t, name := root.Spec.Topology, m.Name
	if t.Image() != c.Spec.Image {
		name = sim.WithSuffix(name, t.Image())
	}
	machines := c.addTemplate(&root.Object, name, t.Image())
	want := k8s.Spec{Template: &k8s.Template{Spec: k8s.TemplateSpec{Version: t.Version, InfrastructureRef: machines}}}
	if m.controlPlane() {
		want = c.controlPlaneSpec(t.Version, machines)
	}
	want.Replicas = m.entry.Replicas
	c.Management.Store.Merge(m.Key(), k8s.Object{Spec: want})
}
