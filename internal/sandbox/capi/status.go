package capisim

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// machineCounts summarizes a group's machines.
type machineCounts struct {
	total, deleting int
	ready           int    // with a ready Node
	available       int    // ready and not deleting
	updated         int    // made from the current spec
	upToDate        int    // updated, and not known to run another kubelet
	oldest          string // the lowest version running
	oldestSpec      string // oldest as its Machine's spec writes it, if both are the same release
}

func (c *Cluster) countMachines(g group, machines []*k8s.Record) machineCounts {
	n := machineCounts{total: len(machines)}
	// Since 1.14, Cluster API compares the kubelet's version string with the spec. EKS Anywhere's fork does not, as the two always differ there.
	forked := c.Spec.EKSAnywhere != ""
	for _, m := range machines {
		node := c.node(m)
		ready := node.Ready()
		n.deleting += sim.Count(m.Deleting())
		n.ready += sim.Count(ready)
		n.available += sim.Count(ready && !m.Deleting())
		n.updated += sim.Count(g.isCurrent(m))
		n.upToDate += sim.Count(g.isCurrent(m) && (node == nil || forked || node.Status.NodeInfo.KubeletVersion == g.version))
		if node != nil && (n.oldest == "" || older(node.Status.NodeInfo.KubeletVersion, n.oldest)) {
			n.oldest, n.oldestSpec = node.Status.NodeInfo.KubeletVersion, node.Status.NodeInfo.KubeletVersion
			if forked || sameRelease(n.oldest, m.Spec.Version) {
				n.oldestSpec = m.Spec.Version
			}
		}
	}
	return n
}

// older compares versions without their suffixes. It is false if either does not parse.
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
		c.writeStatus(c.Management.Store, m, c.machineStatus(g, m))
	}
	for _, set := range c.objects(kindMachineSet) {
		if !metav1.IsControlledBy(set, g) {
			continue
		}
		n := c.countMachines(g, sim.Filter(machines, func(m *k8s.Record) bool { return m.Labels[labelSet] == set.Name }))
		st, replicas := c.replicaStatus(n), n.total-n.deleting
		if why := c.scaleUpBlocker(g); why != "" && set.Name == g.setName() && g.needsMachine(machines) {
			replicas++
			st.Conditions = []k8s.Condition{c.blockedScaleUp(n.total, replicas, why)}
		}
		if set = c.Management.Store.Merge(set.Key(), k8s.Object{Spec: k8s.Spec{Replicas: &replicas}}); set != nil {
			c.writeStatus(c.Management.Store, set, c.observed(st, set.Generation))
		}
	}
	n := c.countMachines(g, machines)
	if v, err := version.Parse(n.oldest); err == nil && g.controlPlane() {
		c.KubeVersion.Store(v)
	}
	c.writeStatus(c.Management.Store, g.Record, c.groupStatus(g, n))
}

func (c *Cluster) blockedScaleUp(from, to int, why string) k8s.Condition {
	if c.Management.v1beta1 {
		return k8s.NewCondition("MachinesCreated", false, "", "PreflightCheckFailed").WithMessage(why)
	}
	return k8s.SimpleCondition("ScalingUp", true).WithMessage(fmt.Sprintf("Scaling up from %d to %d replicas is blocked because:\n* %s", from, to, why))
}

func (c *Cluster) replicaStatus(n machineCounts) k8s.Status {
	if !c.Management.v1beta1 {
		return k8s.Status{Replicas: &n.total, ReadyReplicas: &n.available, AvailableReplicas: &n.available, UpToDateReplicas: &n.upToDate}
	}
	st := k8s.Status{UpdatedReplicas: n.updated, UnavailableReplicas: n.total - n.ready}
	if n.total > 0 {
		st.Replicas = &n.total
	}
	if n.ready > 0 {
		st.ReadyReplicas, st.AvailableReplicas = &n.ready, &n.ready
	}
	return st
}

func (c *Cluster) groupStatus(g group, n machineCounts) k8s.Status {
	st := c.replicaStatus(n)
	available := n.ready >= g.replicas
	if g.controlPlane() {
		available = n.ready > 0
		st.Version = n.oldestSpec
	} else {
		st.Phase = "Running"
	}

	switch {
	case !c.Management.v1beta1:
		st.Conditions = []k8s.Condition{
			k8s.SimpleCondition("Available", available),
			k8s.SimpleCondition("RollingOut", n.upToDate < n.total),
			k8s.SimpleCondition("ScalingUp", n.total < g.replicas),
			k8s.SimpleCondition("ScalingDown", n.total > g.replicas),
			k8s.NewCondition("MachinesReady", n.available == n.total, "Ready", "NotReady"),
			k8s.NewCondition("MachinesUpToDate", n.upToDate == n.total, "UpToDate", "NotUpToDate"),
			k8s.SimpleCondition("Paused", false),
		}
	case g.controlPlane():
		st.Ready, st.AvailableReplicas = available, nil
		st.Conditions = []k8s.Condition{
			k8s.NewCondition("Ready", n.total == g.replicas && n.updated == n.total && n.ready == n.total, "", "RollingUpdateInProgress"),
			k8s.NewCondition("Available", true, "", ""),
			k8s.NewCondition("MachinesReady", n.available == n.total, "", "NodeProvisioning"),
			k8s.NewCondition("MachinesSpecUpToDate", n.updated == n.total, "", "RollingUpdateInProgress"),
			k8s.NewCondition("Resized", n.total == g.replicas, "", "ScalingDown"),
		}
	default:
		st.Conditions = []k8s.Condition{
			k8s.NewCondition("Ready", available, "", "WaitingForAvailableMachines"),
			k8s.NewCondition("Available", available, "", "WaitingForAvailableMachines"),
		}
	}
	return c.observed(st, g.Generation)
}

// pausedStatus updates only v1beta2's Paused condition, and leaves the rest stale.
func pausedStatus(g group) k8s.Status {
	st := g.Status
	st.Conditions = slices.Clone(st.Conditions)
	for i := range st.Conditions {
		if st.Conditions[i].Type == "Paused" {
			st.Conditions[i] = k8s.SimpleCondition("Paused", true)
			st.Conditions[i].ObservedGeneration = g.Generation
		}
	}
	return st
}

// clusterStatus always reports the control plane as ready, even during a roll. Pending is why the topology is not reconciled, or "".
func (c *Cluster) clusterStatus(generation int64, paused bool, pending string) k8s.Status {
	st := k8s.Status{Phase: "Provisioned", ControlPlaneReady: c.Management.v1beta1}
	if c.Management.v1beta1 {
		st.Conditions = []k8s.Condition{k8s.NewCondition("Ready", true, "", ""), k8s.NewCondition("ControlPlaneReady", true, "", "")}
	} else {
		st.Conditions = []k8s.Condition{k8s.SimpleCondition("Available", true), k8s.NewCondition("ControlPlaneAvailable", true, "Available", ""), k8s.SimpleCondition("Paused", paused)}
	}
	if c.Spec.ClusterClass {
		st.Conditions = append(st.Conditions, k8s.NewCondition("TopologyReconciled", pending == "", "ReconcileSucceeded", pending))
	}
	return c.observed(st, generation)
}

// observed sets a status's observedGeneration, and in v1beta2 each condition's too.
func (c *Cluster) observed(st k8s.Status, generation int64) k8s.Status {
	st.ObservedGeneration = generation
	if !c.Management.v1beta1 {
		st.Conditions = slices.Clone(st.Conditions)
		for i := range st.Conditions {
			st.Conditions[i].ObservedGeneration = generation
		}
	}
	return st
}

func (c *Cluster) machineStatus(g group, m *k8s.Record) k8s.Status {
	n, node := c.countMachines(g, []*k8s.Record{m}), c.node(m)
	st := k8s.Status{Phase: "Provisioning"}
	switch {
	case node != nil:
		// Running means that there is a Node, not that it is ready.
		st = k8s.Status{Phase: "Running", NodeRef: &k8s.Reference{Name: node.Name}, NodeInfo: node.Status.NodeInfo}
	case m.Spec.ProviderID != "":
		st.Phase = "Provisioned"
	}

	if c.Management.v1beta1 {
		// In v1beta1, Ready ignores the Node's health.
		st.Conditions = []k8s.Condition{k8s.NewCondition("Ready", node != nil, "", "WaitingForInfrastructure"), c.infrastructureReady(m, ""), nodeHealthV1beta1(m, node)}
		if node != nil {
			st.NodeRef.APIVersion, st.NodeRef.Kind = "v1", k8s.KindNode
		}
	} else {
		st.Conditions = []k8s.Condition{
			k8s.SimpleCondition("Ready", n.available == 1), upToDate(m, node, n), c.infrastructureReady(m, "Ready"), nodeHealth(m, node),
		}
	}

	switch {
	case m.Deleting():
		st.Phase, st.Conditions = "Deleting", append(st.Conditions, c.deletionConditions(g, m)...)
	case !c.Management.v1beta1:
		st.Conditions = append(st.Conditions, k8s.SimpleCondition("Deleting", false))
	}
	return c.observed(st, m.Generation)
}

func upToDate(m, node *k8s.Record, n machineCounts) k8s.Condition {
	if n.upToDate == 0 && n.updated == 1 {
		return k8s.NewCondition("UpToDate", false, "", "Updating").WithMessage(
			"* Node.status.nodeInfo.kubeletVersion " + node.Status.NodeInfo.KubeletVersion + ", " + m.Spec.Version + " required")
	}
	return k8s.SimpleCondition("UpToDate", n.upToDate == 1)
}

// infrastructureReady mirrors the Ready condition of the provider's machine.
func (c *Cluster) infrastructureReady(m *k8s.Record, reasonIfReady string) k8s.Condition {
	ready := k8s.NewCondition("InfrastructureReady", m.Spec.ProviderID != "", reasonIfReady, "InstanceProvisionFailed")
	if m.Spec.ProviderID == "" {
		ready.Message = c.failures.infrastructure
	}
	return ready
}

func nodeHealth(m, node *k8s.Record) k8s.Condition {
	unknown := k8s.Condition{Type: "NodeHealthy", Status: metav1.ConditionUnknown, Reason: "InspectionFailed"}
	switch {
	case node == nil && m.Spec.ProviderID == "":
		return unknown.WithMessage("Waiting for " + cmp.Or(m.Spec.InfrastructureRef, &k8s.Reference{}).Kind + " to report spec.providerID")
	case node == nil:
		return unknown.WithMessage("Waiting for a Node with spec.providerID " + m.Spec.ProviderID + " to exist")
	}
	healthy := k8s.NewCondition("NodeHealthy", node.Ready(), "NodeHealthy", "NodeNotHealthy")
	if kubeletStopped(node) {
		healthy.Status, healthy.Reason = metav1.ConditionUnknown, "NodeHealthyUnknown"
	}
	if why := node.Status.Condition("Ready").Message; why != "" {
		healthy.Message = "* Node.Ready: " + why
	}
	return healthy
}

func nodeHealthV1beta1(m, node *k8s.Record) k8s.Condition {
	switch {
	case node == nil && m.Spec.ProviderID == "":
		return k8s.NewCondition("NodeHealthy", false, "", "WaitingForNodeRef")
	case node == nil:
		return k8s.NewCondition("NodeHealthy", false, "", "NodeProvisioning").WithMessage("Waiting for a node with matching ProviderID to exist")
	case kubeletStopped(node):
		return k8s.Condition{Type: "NodeHealthy", Status: metav1.ConditionUnknown, Reason: "NodeConditionsFailed", Message: "Node condition Ready is Unknown"}
	case !node.Ready():
		return k8s.NewCondition("NodeHealthy", false, "", "NodeConditionsFailed").WithMessage("Node condition Ready is False")
	default:
		return k8s.NewCondition("NodeHealthy", true, "", "")
	}
}
