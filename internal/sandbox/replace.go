package sandbox

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// The rules by which Cluster API v1.14 adds and removes machines, with its default strategy:
// maxSurge 1 and maxUnavailable 0.

// replaceControlPlane moves only while every Machine has a ready Node, but for the one that is
// to go. That is the oldest unless one is marked, so a new Machine that never joins stops it for good.
func (c *Cluster) replaceControlPlane(g group) {
	machines := c.machinesOf(g)
	_, outdated := g.split(machines)
	if len(machines) < g.replicas+count(len(outdated) > 0) {
		if !slices.ContainsFunc(machines, c.unready) {
			c.grow(g)
		}
		return
	}
	if len(machines) == g.replicas {
		return
	}
	next := first(slices.Concat(outdated, machines), marked)
	if !slices.ContainsFunc(machines, func(m *record) bool { return m != next && c.unready(m) }) {
		c.drain(next)
	}
}

// replaceWorkers removes an old Machine only for each new one that is ready, and the sick before the sound.
func (c *Cluster) replaceWorkers(g group) {
	machines := c.machinesOf(g)
	current, outdated := g.split(machines)
	ready := slices.DeleteFunc(slices.Clone(current), c.unready)
	noNode := func(m *record) bool { return c.node(m) == nil }
	switch {
	case len(current) > g.replicas:
		c.drain(first(current, marked, noNode, c.unready))
	case len(outdated) > 0 && len(outdated)+len(ready) > g.replicas:
		c.drain(first(outdated, marked, noNode, c.unready))
	case !g.short(machines):
	case c.scaleUpBlocker(g) != "":
		c.ensureSet(g)
	default:
		c.grow(g)
	}
}

// short reports whether a MachineDeployment asks its newest MachineSet for another machine.
func (g group) short(machines []*record) bool {
	current, outdated := g.split(machines)
	return len(current) < g.replicas && len(machines) < g.replicas+count(len(outdated) > 0)
}

// scaleUpBlocker names the preflight check that keeps a group's newest MachineSet from making machines, if any does.
func (c *Cluster) scaleUpBlocker(g group) string {
	kcp := c.object(kindControlPlane, c.spec.controlPlaneName())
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

func (c *Cluster) grow(g group) {
	if c.object(g.template.Kind, g.template.Name) == nil {
		c.wake() // the template may come without the label that would wake this cluster
		return
	}
	c.addMachine(g)
}

func (g group) split(machines []*record) (current, outdated []*record) {
	for _, m := range machines {
		if g.wants(m) {
			current = append(current, m)
		} else {
			outdated = append(outdated, m)
		}
	}
	return current, outdated
}

func (c *Cluster) unready(machine *record) bool {
	node := c.node(machine)
	return node == nil || !node.Status.holds("Ready")
}

func marked(machine *record) bool { return metav1.HasAnnotation(machine.ObjectMeta, annotationDelete) }

// first returns the first record that meets the earliest preference, or else the first of all.
func first(records []*record, preferences ...func(*record) bool) *record {
	for _, preferred := range preferences {
		if i := slices.IndexFunc(records, preferred); i >= 0 {
			return records[i]
		}
	}
	return records[0]
}
