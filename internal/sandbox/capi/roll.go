package capisim

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// group is a KubeadmControlPlane, a MachineDeployment or a MachinePool, and the machines that it asks for.
type group struct {
	*k8s.Record
	replicas int
	version  string
	template k8s.Reference
}

func newGroup(r *k8s.Record) group { return group{r, r.Replicas(), r.Version(), r.MachineTemplate()} }

func (g group) controlPlane() bool { return g.Kind == kindControlPlane }

// isCurrent reports whether a machine was made from the group's current spec.
func (g group) isCurrent(machine *k8s.Record) bool {
	return machine.Spec.Version == g.version && machine.Annotations[annotationTemplate] == g.template.Name &&
		machine.Annotations[annotationEndpoints] == g.endpoints()
}

// endpoints returns a control plane's external etcd endpoints, or "".
func (g group) endpoints() string {
	return strings.Join(g.Spec.Kubeadm.Cluster.Etcd.External.Endpoints, ",")
}

func (c *Cluster) machinesOf(g group) []*k8s.Record {
	return slices.DeleteFunc(c.objects(kindMachine), func(m *k8s.Record) bool {
		if g.controlPlane() {
			return !metav1.HasLabel(m.ObjectMeta, labelControlPlane)
		}
		return m.Labels[labelDeployment] != g.Name
	})
}

// generationAge counts the steps since an object's generation changed.
type generationAge struct {
	generation    int64
	machineSpecID string // for a group
	steps         int
}

// How many steps after a spec change a controller observes it, and starts to roll workers.
const (
	observeStep    = 2
	rollWorkerStep = 4
)

// countStep returns how many steps an object has spent at its generation, this one included.
// Scaling workers does not reset the count, or an autoscaler could keep their controller from ever acting.
func (c *Cluster) countStep(r *k8s.Record) int {
	seen := c.ages[r.UID]
	if launch := newGroup(r).machineSpecID(); seen.generation != r.Generation && (!isWorkers(r) || seen.machineSpecID != launch) {
		seen = generationAge{generation: r.Generation, machineSpecID: launch}
	}
	seen.steps++
	c.ages[r.UID] = seen
	return seen.steps
}

func (c *Cluster) reconcile(g group, paused bool) {
	if paused {
		c.writeStatus(c.Management.Store, g.Record, pausedStatus(g))
		return
	}
	switch steps := c.countStep(g.Record); {
	case steps < observeStep:
		c.requeue()
	case steps < rollWorkerStep && !g.controlPlane():
		// The new generation is observed, yet the counts are still those of the old one.
		c.writeStatus(c.Management.Store, g.Record, c.observed(g.Status, g.Generation))
		c.requeue()
	case g.Kind == kindMachinePool:
		c.rollPool(g)
		c.reportPool(g)
	default:
		c.roll(g)
		c.syncSymptoms() // before a Machine's conditions refer to them
		c.report(g)
	}
}

// addReadyMachines brings a new group's machines up without taking steps.
func (c *Cluster) addReadyMachines(g group) {
	c.ages[g.UID] = generationAge{g.Generation, g.machineSpecID(), rollWorkerStep}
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

// roll takes one step. A replacement takes four: the new Machine appears, its Node joins, the Node turns ready, and the old Machine drains.
// The old Machine is removed as the next replacement begins.
func (c *Cluster) roll(g group) {
	booted := false
	for _, m := range c.machinesOf(g) {
		switch _, booting := c.booting[m.Name]; {
		case m.Deleting() && c.stageOf(g) != atEnd:
			c.syncHook(m)
			return
		case m.Deleting():
			c.Store.Remove(k8s.NodeKey(m.Name))
			c.remove(m)
			delete(c.booting, m.Name)
			if g.controlPlane() && c.Spec.SelfManaged {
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

// The functions below follow Cluster API v1.14's default strategy: maxSurge 1 and maxUnavailable 0.

// replaceControlPlane acts only while every Machine has a ready Node, except the one to delete.
// That is the oldest unless one is marked for deletion, so a new Machine that never joins blocks the roll.
func (c *Cluster) replaceControlPlane(g group) {
	machines := c.machinesOf(g)
	_, outdated := g.split(machines)
	if len(machines) < g.replicas+sim.Count(len(outdated) > 0) {
		if !slices.ContainsFunc(machines, c.unready) {
			c.scaleUp(g)
		}
		return
	}
	if len(machines) == g.replicas {
		return
	}
	next := pickFirst(slices.Concat(outdated, machines), markedForDeletion)
	if !slices.ContainsFunc(machines, func(m *k8s.Record) bool { return m != next && c.unready(m) }) {
		c.drain(next)
	}
}

// replaceWorkers removes an old Machine only for each new one that is ready, and removes unhealthy Machines first.
func (c *Cluster) replaceWorkers(g group) {
	machines := c.machinesOf(g)
	current, outdated := g.split(machines)
	ready := slices.DeleteFunc(slices.Clone(current), c.unready)
	noNode := func(m *k8s.Record) bool { return c.node(m) == nil }
	switch {
	case len(current) > g.replicas:
		c.drain(pickFirst(current, markedForDeletion, noNode, c.unready))
	case len(outdated) > 0 && len(outdated)+len(ready) > g.replicas:
		c.drain(pickFirst(outdated, markedForDeletion, noNode, c.unready))
	case !g.needsMachine(machines):
	case c.scaleUpBlocker(g) != "":
		c.ensureSet(g)
	default:
		c.scaleUp(g)
	}
}

// needsMachine reports whether a MachineDeployment asks its newest MachineSet for another machine.
func (g group) needsMachine(machines []*k8s.Record) bool {
	current, outdated := g.split(machines)
	return len(current) < g.replicas && len(machines) < g.replicas+sim.Count(len(outdated) > 0)
}

// scaleUpBlocker names the preflight check that keeps a group's newest MachineSet from making machines, if any does.
func (c *Cluster) scaleUpBlocker(g group) string {
	kcp := c.object(kindControlPlane, c.Spec.controlPlaneName())
	if kcp == nil {
		return ""
	}
	if older(kcp.Status.Version, kcp.Spec.Version) {
		return fmt.Sprintf(`KubeadmControlPlane %s/%s is upgrading ("ControlPlaneIsStable" preflight check failed)`, kcp.Namespace, kcp.Name)
	}
	workers, errW := version.ParseGeneric(g.version)
	controlPlane, errC := version.ParseGeneric(kcp.Spec.Version)
	if errW == nil && errC == nil && workers.Minor() != controlPlane.Minor() {
		return fmt.Sprintf(`MachineSet version (%s) and ControlPlane version (%s) differ in their minor ("KubeadmVersionSkew" preflight check failed)`, workers, controlPlane)
	}
	return ""
}

func (c *Cluster) scaleUp(g group) {
	if c.object(g.template.Kind, g.template.Name) == nil {
		c.requeue() // poll: a new template may lack the label that would trigger a step
		return
	}
	c.addMachine(g)
}

func (g group) split(machines []*k8s.Record) (current, outdated []*k8s.Record) {
	return sim.Filter(machines, g.isCurrent), slices.DeleteFunc(slices.Clone(machines), g.isCurrent)
}

func (c *Cluster) unready(machine *k8s.Record) bool { return !c.node(machine).Ready() }

func markedForDeletion(machine *k8s.Record) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, annotationDelete)
}

// pickFirst tries each preference in turn and returns the first record that matches, or records[0] if none does.
func pickFirst(records []*k8s.Record, preferences ...func(*k8s.Record) bool) *k8s.Record {
	for _, preferred := range preferences {
		if i := slices.IndexFunc(records, preferred); i >= 0 {
			return records[i]
		}
	}
	return records[0]
}
