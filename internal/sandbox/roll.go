package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// group is a KubeadmControlPlane or a MachineDeployment, and the machines that it asks for.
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
	return machine.Spec.Version == g.version && machine.Annotations[annotationTemplate] == g.template.Name
}

func (c *Cluster) machinesOf(g group) []*record {
	return slices.DeleteFunc(c.objects(kindMachine), func(m *record) bool {
		if g.controlPlane() {
			return !metav1.HasLabel(m.ObjectMeta, labelControlPlane)
		}
		return m.Labels[labelDeployment] != g.Name
	})
}

// sighting counts the steps for which a group has been at a generation.
type sighting struct {
	generation int64
	steps      int
}

// The step, counted from a change of spec, at which a controller gets round to it.
const (
	observeStep    = 2
	rollWorkerStep = 4
)

func (c *Cluster) reconcile(g group, paused bool) {
	if paused {
		c.publish(c.mgmt.store, g.record, pausedStatus(g))
		return
	}
	seen := c.sightings[g.UID]
	if seen.generation != g.Generation {
		seen = sighting{generation: g.Generation}
	}
	seen.steps++
	c.sightings[g.UID] = seen

	switch {
	case seen.steps < observeStep:
		c.wake()
	case seen.steps < rollWorkerStep && !g.controlPlane():
		// The new generation is observed, yet the counts are still those of the old one.
		c.publish(c.mgmt.store, g.record, c.observed(g.Status, g.Generation))
		c.wake()
	default:
		c.roll(g)
		c.report(g)
	}
}

// settle brings a new group's machines up without taking steps.
func (c *Cluster) settle(g group) {
	for range g.replicas {
		machine := c.addMachine(g)
		c.addNode(machine, true)
		delete(c.booting, machine.Name)
	}
	c.sightings[g.UID] = sighting{g.Generation, rollWorkerStep}
	c.report(g)
}

// roll makes one move. A replacement takes four: the new Machine appears, its Node joins, the
// Node turns ready, and the old Machine drains. That one goes as the next replacement begins.
func (c *Cluster) roll(g group) {
	for _, m := range c.machinesOf(g) {
		switch _, booting := c.booting[m.Name]; {
		case m.deleting() && c.stuck(g):
			return
		case m.deleting():
			c.store.remove(key{kind: kindNode, name: m.Name})
			c.remove(m)
		case booting:
			c.boot(m)
			return
		}
	}

	machines := c.machinesOf(g)
	outdated := slices.IndexFunc(machines, func(m *record) bool { return !g.wants(m) })
	switch {
	case len(machines) > g.replicas:
		c.drain(machines[max(outdated, 0)])
	case len(machines) == g.replicas && outdated < 0:
	case c.object(g.template.Kind, g.template.Name) == nil:
		c.wake() // the template may come without the label that would wake this cluster
	default:
		c.addMachine(g)
	}
}

func (c *Cluster) stuck(g group) bool { return !g.controlPlane() && c.drainBlocked.Load() }

func (c *Cluster) addMachine(g group) *record {
	owner, labels := g.record, map[string]string{labelCluster: c.Name}
	if g.controlPlane() {
		labels[labelControlPlane], labels[labelControlPlane+"-name"] = "", g.Name
	} else {
		owner = c.ensureSet(g)
		labels[labelDeployment], labels[labelSet] = g.Name, owner.Name
	}
	c.serial++
	m := c.mgmt.newObject(kindMachine, c.namespace, withSuffix(owner.Name, strconv.Itoa(c.serial)))
	m.Labels, m.OwnerReferences = labels, owner.asOwner()
	// Cluster API keeps this on the provider's machine, which the sandbox does without.
	m.Annotations = map[string]string{annotationTemplate: g.template.Name}
	infrastructure := g.template
	infrastructure.Kind, infrastructure.Name = strings.TrimSuffix(infrastructure.Kind, "Template"), m.Name
	m.Spec = spec{ClusterName: c.Name, Version: g.version, InfrastructureRef: &infrastructure}
	c.booting[m.Name] = c.kubelet(g)
	return c.mgmt.store.ensure(m)
}

var versionInImage = regexp.MustCompile(`v\d+\.\d+\.\d+`)

// kubelet returns the version that a new machine will run. An image brings its own.
func (c *Cluster) kubelet(g group) string {
	t := c.object(g.template.Kind, g.template.Name)
	if t == nil || t.Spec.Template == nil {
		return g.version
	}
	s := t.Spec.Template.Spec
	return cmp.Or(versionInImage.FindString(cmp.Or(s.AMI.ID, s.Template, s.CustomImage, s.Image)), g.version)
}

// ensureSet returns the MachineSet of a MachineDeployment's current template.
func (c *Cluster) ensureSet(g group) *record {
	set := c.mgmt.newObject(kindMachineSet, c.namespace, withSuffix(g.Name, g.version+" "+g.template.Name))
	set.Labels = map[string]string{labelCluster: c.Name, labelDeployment: g.Name}
	set.OwnerReferences = g.asOwner()
	set.Spec = spec{ClusterName: c.Name, Replicas: new(1), Template: g.Spec.Template}
	return c.mgmt.store.ensure(set)
}

func (c *Cluster) boot(machine *record) {
	node := c.node(machine)
	if node == nil {
		c.addNode(machine, false)
		return
	}
	c.store.setStatus(node.key(), nodeStatus(c.booting[machine.Name], true))
	delete(c.booting, machine.Name)
}

func (c *Cluster) addNode(machine *record, ready bool) {
	node := c.newNode(machine.Name, c.booting[machine.Name], metav1.HasLabel(machine.ObjectMeta, labelControlPlane), ready)
	node.Annotations = map[string]string{annotationMachine: machine.Name, labelCluster: c.Name}
	c.store.ensure(node)
}

func (c *Cluster) drain(machine *record) {
	c.mgmt.store.merge(machine.key(), object{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}})
	c.store.merge(key{kind: kindNode, name: machine.Name}, object{Spec: spec{Unschedulable: true}})
}

// withSuffix looks like a generated name, but is the same on every run.
func withSuffix(name, seed string) string {
	sum := sha256.Sum256([]byte(name + seed))
	return name + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:5])
}
