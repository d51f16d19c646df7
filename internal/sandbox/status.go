package sandbox

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// tally counts machines.
type tally struct {
	total, deleting int
	ready           int    // with a ready Node
	available       int    // ready and not deleting
	updated         int    // made from the current spec
	upToDate        int    // updated, and not known to run another kubelet
	oldest          string // the lowest version running
	oldestSpec      string // the same as its Machine spells it, if they agree
}

func (c *Cluster) tally(g group, machines []*record) tally {
	n := tally{total: len(machines)}
	// Since 1.14 Cluster API compares the kubelet's text with the spec. EKS Anywhere's fork does not, as the two always differ there.
	forked := c.spec.EKSAnywhere != ""
	for _, m := range machines {
		node := c.node(m)
		ready := node != nil && node.Status.holds("Ready")
		n.deleting += count(m.deleting())
		n.ready += count(ready)
		n.available += count(ready && !m.deleting())
		n.updated += count(g.wants(m))
		n.upToDate += count(g.wants(m) && (node == nil || forked || node.Status.NodeInfo.KubeletVersion == g.version))
		if node != nil && (n.oldest == "" || older(node.Status.NodeInfo.KubeletVersion, n.oldest)) {
			n.oldest, n.oldestSpec = node.Status.NodeInfo.KubeletVersion, node.Status.NodeInfo.KubeletVersion
			if forked || sameRelease(n.oldest, m.Spec.Version) {
				n.oldestSpec = m.Spec.Version
			}
		}
	}
	return n
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// older ignores suffixes, and is false if either is no version at all.
func older(a, b string) bool {
	x, errA := version.ParseGeneric(a)
	y, errB := version.ParseGeneric(b)
	return errA == nil && errB == nil && x.LessThan(y)
}

func sameRelease(a, b string) bool { return a == b || !older(a, b) && !older(b, a) }

// report writes the status of a group and of all that it owns.
func (c *Cluster) report(g group) {
	machines := c.machinesOf(g)
	for _, m := range machines {
		c.publish(c.mgmt.store, m, c.machineStatus(g, m))
	}
	for _, set := range c.objects(kindMachineSet) {
		if !metav1.IsControlledBy(set, g) {
			continue
		}
		n := c.tally(g, slices.DeleteFunc(slices.Clone(machines), func(m *record) bool { return m.Labels[labelSet] != set.Name }))
		st, replicas := c.counts(n), n.total-n.deleting
		if why := c.scaleUpBlocker(g); why != "" && set.Name == g.setName() && g.short(machines) {
			replicas++
			st.Conditions = []condition{c.blockedScaleUp(n.total, replicas, why)}
		}
		if set = c.mgmt.store.merge(set.key(), object{Spec: spec{Replicas: &replicas}}); set != nil {
			c.publish(c.mgmt.store, set, c.observed(st, set.Generation))
		}
	}
	n := c.tally(g, machines)
	if v, err := version.Parse(n.oldest); err == nil && g.controlPlane() {
		c.version.Store(v)
	}
	c.publish(c.mgmt.store, g.record, c.groupStatus(g, n))
}

func (c *Cluster) blockedScaleUp(from, to int, why string) condition {
	if c.mgmt.v1beta1 {
		return is("MachinesCreated", false, "", "PreflightCheckFailed").saying(why)
	}
	return plain("ScalingUp", true).saying(fmt.Sprintf("Scaling up from %d to %d replicas is blocked because:\n* %s", from, to, why))
}

func (c *Cluster) counts(n tally) status {
	if !c.mgmt.v1beta1 {
		return status{Replicas: &n.total, ReadyReplicas: &n.available, AvailableReplicas: &n.available, UpToDateReplicas: &n.upToDate}
	}
	st := status{UpdatedReplicas: n.updated, UnavailableReplicas: n.total - n.ready}
	if n.total > 0 {
		st.Replicas = &n.total
	}
	if n.ready > 0 {
		st.ReadyReplicas, st.AvailableReplicas = &n.ready, &n.ready
	}
	return st
}

func (c *Cluster) groupStatus(g group, n tally) status {
	st := c.counts(n)
	available := n.ready >= g.replicas
	if g.controlPlane() {
		available = n.ready > 0
		st.Version = n.oldestSpec
	} else {
		st.Phase = "Running"
	}

	switch {
	case !c.mgmt.v1beta1:
		st.Conditions = []condition{
			plain("Available", available),
			plain("RollingOut", n.upToDate < n.total),
			plain("ScalingUp", n.total < g.replicas),
			plain("ScalingDown", n.total > g.replicas),
			is("MachinesReady", n.available == n.total, "Ready", "NotReady"),
			is("MachinesUpToDate", n.upToDate == n.total, "UpToDate", "NotUpToDate"),
			plain("Paused", false),
		}
	case g.controlPlane():
		st.Ready, st.AvailableReplicas = available, nil
		st.Conditions = []condition{
			is("Ready", n.total == g.replicas && n.updated == n.total && n.ready == n.total, "", "RollingUpdateInProgress"),
			is("Available", true, "", ""),
			is("MachinesReady", n.available == n.total, "", "NodeProvisioning"),
			is("MachinesSpecUpToDate", n.updated == n.total, "", "RollingUpdateInProgress"),
			is("Resized", n.total == g.replicas, "", "ScalingDown"),
		}
	default:
		st.Conditions = []condition{
			is("Ready", available, "", "WaitingForAvailableMachines"),
			is("Available", available, "", "WaitingForAvailableMachines"),
		}
	}
	return c.observed(st, g.Generation)
}

// pausedStatus leaves everything stale but v1beta2's Paused condition.
func pausedStatus(g group) status {
	st := g.Status
	st.Conditions = slices.Clone(st.Conditions)
	for i := range st.Conditions {
		if st.Conditions[i].Type == "Paused" {
			st.Conditions[i] = plain("Paused", true)
			st.Conditions[i].ObservedGeneration = g.Generation
		}
	}
	return st
}

// clusterStatus says that the control plane is ready, whatever it is going through.
// Pending is the reason why the topology is not reconciled, if it is not.
func (c *Cluster) clusterStatus(generation int64, paused bool, pending string) status {
	st := status{Phase: "Provisioned", ControlPlaneReady: c.mgmt.v1beta1}
	if c.mgmt.v1beta1 {
		st.Conditions = []condition{is("Ready", true, "", ""), is("ControlPlaneReady", true, "", "")}
	} else {
		st.Conditions = []condition{plain("Available", true), is("ControlPlaneAvailable", true, "Available", ""), plain("Paused", paused)}
	}
	if c.spec.ClusterClass {
		st.Conditions = append(st.Conditions, is("TopologyReconciled", pending == "", "ReconcileSucceeded", pending))
	}
	return c.observed(st, generation)
}

// observed marks a status as describing a generation. In v1beta2 each condition says so too.
func (c *Cluster) observed(st status, generation int64) status {
	st.ObservedGeneration = generation
	if !c.mgmt.v1beta1 {
		st.Conditions = slices.Clone(st.Conditions)
		for i := range st.Conditions {
			st.Conditions[i].ObservedGeneration = generation
		}
	}
	return st
}
