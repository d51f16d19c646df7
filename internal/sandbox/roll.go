package sandbox

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// group is a KubeadmControlPlane, a MachineDeployment or a MachinePool, and the machines that it asks for.
type group struct {
	*record
	replicas int
	version  string
	template reference
}

func newGroup(r *record) group {
	g := group{record: r, replicas: *cmp.Or(r.Spec.Replicas, new(1)), version: r.Spec.Version}
	if t := r.Spec.MachineTemplate; t != nil {
		g.template = cmp.Or(t.InfrastructureRef, t.Spec.InfrastructureRef)
	}
	if t := r.Spec.Template; t != nil {
		g.version, g.template = t.Spec.Version, t.Spec.InfrastructureRef
	}
	return g
}

func (g group) controlPlane() bool { return g.Kind == kindControlPlane }

// wants reports whether a machine was made from the group's current spec.
func (g group) wants(machine *record) bool {
	return machine.Spec.Version == g.version && machine.Annotations[annotationTemplate] == g.template.Name &&
		machine.Annotations[annotationEndpoints] == g.endpoints()
}

// endpoints are those of an external etcd, for a control plane that has one.
func (g group) endpoints() string {
	return strings.Join(g.Spec.Kubeadm.Cluster.Etcd.External.Endpoints, ",")
}

func (c *Cluster) machinesOf(g group) []*record {
	return slices.DeleteFunc(c.objects(kindMachine), func(m *record) bool {
		if g.controlPlane() {
			return !metav1.HasLabel(m.ObjectMeta, labelControlPlane)
		}
		return m.Labels[labelDeployment] != g.Name
	})
}

// sighting counts the steps for which an object has been at a generation.
type sighting struct {
	generation int64
	launch     string // of a group
	steps      int
}

// The step, counted from a change of spec, at which a controller gets round to it.
const (
	observeStep    = 2
	rollWorkerStep = 4
)

// sight counts a step, and returns how many an object has spent at its generation. Workers that
// were only scaled keep their count, or an autoscaler could keep their controller from ever acting.
func (c *Cluster) sight(r *record) int {
	seen := c.sightings[r.UID]
	if launch := newGroup(r).launch(); seen.generation != r.Generation && (!isWorkers(r) || seen.launch != launch) {
		seen = sighting{generation: r.Generation, launch: launch}
	}
	seen.steps++
	c.sightings[r.UID] = seen
	return seen.steps
}

func (c *Cluster) reconcile(g group, paused bool) {
	if paused {
		c.publish(c.mgmt.store, g.record, pausedStatus(g))
		return
	}
	switch steps := c.sight(g.record); {
	case steps < observeStep:
		c.wake()
	case steps < rollWorkerStep && !g.controlPlane():
		// The new generation is observed, yet the counts are still those of the old one.
		c.publish(c.mgmt.store, g.record, c.observed(g.Status, g.Generation))
		c.wake()
	case g.Kind == kindMachinePool:
		c.rollPool(g)
		c.reportPool(g)
	default:
		c.roll(g)
		c.showEvidence() // before a Machine speaks of it
		c.report(g)
	}
}

// settle brings a new group's machines up without taking steps.
func (c *Cluster) settle(g group) {
	c.sightings[g.UID] = sighting{g.Generation, g.launch(), rollWorkerStep}
	if g.Kind == kindMachinePool {
		for range g.replicas {
			c.addPoolNode(g, true)
		}
		c.reportPool(g)
		return
	}
	for range g.replicas {
		machine := c.addMachine(g)
		c.addNode(machine, true)
		delete(c.booting, machine.Name)
	}
	c.report(g)
}

// roll makes one move. A replacement takes four: the new Machine appears, its Node joins, the
// Node turns ready, and the old Machine drains. That one goes as the next replacement begins.
func (c *Cluster) roll(g group) {
	booted := false
	for _, m := range c.machinesOf(g) {
		switch _, booting := c.booting[m.Name]; {
		case m.deleting() && c.stageOf(g) != atEnd:
			c.hook(m)
			return
		case m.deleting():
			c.store.remove(key{kind: kindNode, name: m.Name})
			c.remove(m)
			delete(c.booting, m.Name)
			if g.controlPlane() && c.spec.SelfManaged {
				c.beginOutage()
			}
		case booting:
			booted = c.boot(m) || booted
		}
	}
	switch {
	case booted:
	case g.controlPlane():
		c.replaceControlPlane(g)
	default:
		c.replaceWorkers(g)
	}
}
