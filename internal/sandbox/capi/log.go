package capisim

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
)

// logLimit is the number of events that a cluster keeps.
const logLimit = 2048

// Event is an addition or deletion of a Machine or of a MachinePool's Node, or a change to the
// spec or the pause of a control plane, MachineDeployment, MachinePool or EtcdadmCluster.
type Event struct {
	Kind, Name string
	Version    string // from the spec; the kubelet's for a Node; etcd's for an EtcdadmCluster; "" for etcd's Machines
	Role       string // "etcd", "control-plane" or "worker"; "" for a Machine that is none of these
	Type       watch.EventType
	Paused     bool // whether the object itself is paused after the change
}

// Log returns the latest events since AddCluster, in order.
func (c *Cluster) Log() []Event {
	c.logMu.Lock()
	defer c.logMu.Unlock()
	return slices.Clone(c.log)
}

// onChange handles a change to one of the cluster's objects, in the management or the workload cluster.
func (c *Cluster) onChange(ch apiserver.Change) {
	c.checkWorkerOrder(ch)
	if e, ok := eventOf(ch); ok {
		c.logMu.Lock()
		c.log = append(c.log[max(0, len(c.log)+1-logLimit):], e)
		c.logMu.Unlock()
	}
	c.requeue()
}

func eventOf(ch apiserver.Change) (e Event, logged bool) {
	r := ch.After
	e = Event{
		Kind: r.Kind, Name: r.Name, Role: roleOf(r), Type: watch.Modified, Paused: r.Paused(),
		Version: cmp.Or(r.Version(), r.EtcdVersion()),
	}
	switch {
	case ch.Before == nil:
		e.Type = watch.Added
	case ch.Deleted:
		e.Type = watch.Deleted
	}
	switch r.Kind {
	case kindMachine:
		e.Paused = false // etcd's Machines are always paused, so that Cluster API ignores them
		return e, e.Type != watch.Modified
	case k8s.KindNode:
		e.Version = r.Status.NodeInfo.KubeletVersion
		return e, e.Type != watch.Modified && e.Role != ""
	case kindControlPlane, kindMachineDeployment, kindMachinePool, kindEtcd:
		return e, e.Type == watch.Modified && (ch.Before.Generation != r.Generation || ch.Before.Paused() != e.Paused)
	default:
		return e, false
	}
}

func roleOf(r *k8s.Record) string {
	switch {
	case r.Kind == kindEtcd || metav1.HasLabel(r.ObjectMeta, anywhere.LabelEtcd):
		return "etcd"
	case r.Kind == kindControlPlane || metav1.HasLabel(r.ObjectMeta, labelControlPlane):
		return "control-plane"
	case isWorkers(r) || r.Labels[labelDeployment] != "" || poolOf(r) != "":
		return "worker"
	default:
		return ""
	}
}

func isWorkers(r *k8s.Record) bool {
	return r.Kind == kindMachineDeployment || r.Kind == kindMachinePool
}

// WorkersStartedEarly reports whether a MachineDeployment's or MachinePool's template ever changed too soon: while the control plane was rolling or lacked
// etcd's new endpoints, or to a version ahead of the control plane.
func (c *Cluster) WorkersStartedEarly() bool { return c.startedEarly.Load() }

func (c *Cluster) checkWorkerOrder(ch apiserver.Change) {
	if !isWorkers(ch.After) || ch.Before == nil || newGroup(ch.Before).machineSpecID() == newGroup(ch.After).machineSpecID() {
		return
	}
	for _, kcp := range c.objects(kindControlPlane) {
		g := newGroup(kcp)
		if !c.rolled(g) || !c.hasFinalEtcdEndpoints(g) || older(c.countMachines(g, c.machinesOf(g)).oldest, newGroup(ch.After).version) {
			c.startedEarly.Store(true)
		}
	}
}

// rolled reports whether a group's roll is complete, judged by its machines and not by its status.
func (c *Cluster) rolled(g group) bool {
	if g.Kind == kindMachinePool {
		nodes := c.poolNodes(g)
		return len(nodes) == g.replicas && !slices.ContainsFunc(nodes, func(n *k8s.Record) bool { return g.nodeOutdated(n) || !n.Ready() })
	}
	n := c.countMachines(g, c.machinesOf(g))
	return n.total == g.replicas && n.updated == g.replicas && n.ready == g.replicas && n.deleting == 0
}
