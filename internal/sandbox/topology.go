package sandbox

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	labelTopology   = "topology.cluster.x-k8s.io/" // a prefix
	annotationDefer = labelTopology + "defer-upgrade"
	annotationHold  = labelTopology + "hold-upgrade-sequence"
)

type topology struct {
	Class        string     `json:"class,omitzero"`    // v1beta1
	ClassRef     reference  `json:"classRef,omitzero"` // v1beta2
	Version      string     `json:"version"`
	Variables    []variable `json:"variables,omitzero"`
	ControlPlane entry      `json:"controlPlane,omitzero"`
	Workers      struct {
		Deployments []entry `json:"machineDeployments,omitzero"`
		Pools       []entry `json:"machinePools,omitzero"`
	} `json:"workers,omitzero"`
}

type variable struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// entry is a topology's description of a group.
type entry struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Class    string `json:"class,omitzero"`
	Pool     string `json:"name,omitzero"`
	Replicas *int   `json:"replicas,omitzero"`
}

func (c *Cluster) newTopology() *topology {
	cs := c.spec
	t := &topology{Version: cs.Version, ControlPlane: entry{Replicas: &cs.ControlPlane}}
	if c.mgmt.v1beta1 {
		t.Class = "standard"
	} else {
		t.ClassRef.Name = "standard"
	}
	if cs.Image != "" {
		t.Variables = []variable{{"image", encode(cs.Image)}}
	}
	for _, pool := range cs.Workers {
		list := &t.Workers.Deployments
		if pool.MachinePool {
			list = &t.Workers.Pools
		}
		e := entry{Class: "default-worker", Pool: pool.Name}
		if !pool.Autoscaled {
			e.Replicas = &pool.Replicas
		}
		*list = append(*list, e)
	}
	return t
}

// image returns "" unless the variable of that name is a string.
func (t *topology) image() (image string) {
	for _, v := range t.Variables {
		if v.Name == "image" && json.Unmarshal(v.Value, &image) == nil {
			break
		}
	}
	return image
}

// member is a group that a topology owns.
type member struct {
	group
	entry entry
	held  bool
}

// membersOf returns the control plane, and then the workers in the order of their upgrade.
func (c *Cluster) membersOf(t *topology) (members []member) {
	add := func(r *record, e entry, held bool) {
		if r != nil {
			members = append(members, member{newGroup(r), e, held})
		}
	}
	addList := func(kind string, entries []entry) {
		sequenceHeld := false
		for _, e := range entries {
			sequenceHeld = sequenceHeld || metav1.HasAnnotation(e.ObjectMeta, annotationHold)
			add(c.object(kind, c.Name+"-"+e.Pool), e, sequenceHeld || metav1.HasAnnotation(e.ObjectMeta, annotationDefer))
		}
	}
	add(c.object(kindControlPlane, c.spec.controlPlaneName()), t.ControlPlane, false)
	addList(kindMachineDeployment, t.Workers.Deployments)
	addList(kindMachinePool, t.Workers.Pools)
	return members
}

// upgrading reports whether a group still runs another version than its spec's. A roll at the
// same version does not count, so a new image alone reaches every group at once, holds or not.
func (c *Cluster) upgrading(m member) bool {
	if m.Kind == kindMachinePool {
		return slices.ContainsFunc(c.poolNodes(m.group), func(n *record) bool { return !sameRelease(n.Status.NodeInfo.KubeletVersion, m.version) })
	}
	return slices.ContainsFunc(c.machinesOf(m.group), func(machine *record) bool { return machine.Spec.Version != m.version })
}

// reconcileTopology is the topology controller. A group whose turn for the version has not come
// is left wholly alone; any other is made to match, which reverts direct edits.
func (c *Cluster) reconcileTopology(root *record) {
	if c.sight(root) < observeStep {
		c.wake()
		return
	}
	t := root.Spec.Topology
	members := c.membersOf(t)
	var upgrading, deferred string // as reasons
	if slices.ContainsFunc(members, func(m member) bool { return m.version == t.Version && c.upgrading(m) }) {
		upgrading = "ClusterUpgrading"
	}
	for _, m := range members {
		switch {
		case m.version == t.Version:
			c.conform(root, m)
		case m.held:
			deferred = cmp.Or(deferred, m.Kind+"sUpgradeDeferred")
		case upgrading == "" || m.controlPlane():
			c.conform(root, m)
			upgrading = "ClusterUpgrading"
		}
	}
	c.publish(c.mgmt.store, root, c.clusterStatus(root.Generation, false, cmp.Or(upgrading, deferred)))
}

func (c *Cluster) conform(root *record, m member) {
	t, name := root.Spec.Topology, m.Name
	if t.image() != c.spec.Image {
		name = withSuffix(name, t.image())
	}
	machines := c.addTemplate(&root.object, name, t.image())
	want := spec{Template: &template{Spec: templateSpec{Version: t.Version, InfrastructureRef: machines}}}
	if m.controlPlane() {
		want = c.controlPlaneSpec(t.Version, machines)
	}
	want.Replicas = m.entry.Replicas
	c.mgmt.store.merge(m.key(), object{Spec: want})
}
