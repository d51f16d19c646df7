package sandbox

import (
	"cmp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"slipway/internal/sandbox/anywhere"
)

// logLimit is the number of events that a cluster keeps.
const logLimit = 2048

// Event is an addition or deletion of a Machine or of a MachinePool's Node, or a change to the
// spec or the pause of a control plane, MachineDeployment, MachinePool or EtcdadmCluster.
type Event struct {
	Kind, Name string
	Version    string // the spec's; a Node's kubelet's; etcd's for an EtcdadmCluster; "" for its Machines
	Role       string // "etcd", "control-plane" or "worker"; "" for a Machine that is none of these
	Type       watch.EventType
	Paused     bool // the object's own pause, afterwards
}

type eventLog struct {
	mu     sync.Mutex
	events []Event
}

// Log returns the latest events since AddCluster, in order.
func (c *Cluster) Log() []Event {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return slices.Clone(c.log.events)
}

// notice takes in a change to one of the cluster's objects, on either server.
func (c *Cluster) notice(ch change) {
	c.judge(ch)
	if e, ok := eventOf(ch); ok {
		c.log.mu.Lock()
		c.log.events = append(c.log.events[max(0, len(c.log.events)+1-logLimit):], e)
		c.log.mu.Unlock()
	}
	c.wake()
}

func eventOf(ch change) (e Event, logged bool) {
	r := ch.after
	e = Event{
		Kind: r.Kind, Name: r.Name, Role: roleOf(r), Type: watch.Modified, Paused: paused(r),
		Version: cmp.Or(newGroup(r).version, r.Spec.Etcdadm.CloudInit.Version),
	}
	switch {
	case ch.before == nil:
		e.Type = watch.Added
	case ch.deleted:
		e.Type = watch.Deleted
	}
	switch r.Kind {
	case kindMachine:
		e.Paused = false // etcd's are paused only to keep Cluster API away
		return e, e.Type != watch.Modified
	case kindNode:
		e.Version = r.Status.NodeInfo.KubeletVersion
		return e, e.Type != watch.Modified && e.Role != ""
	case kindControlPlane, kindMachineDeployment, kindMachinePool, kindEtcd:
		return e, e.Type == watch.Modified && (ch.before.Generation != r.Generation || paused(ch.before) != e.Paused)
	default:
		return e, false
	}
}

func roleOf(r *record) string {
	switch {
	case r.Kind == kindEtcd || metav1.HasLabel(r.ObjectMeta, anywhere.LabelEtcd):
		return "etcd"
	case r.Kind == kindControlPlane || metav1.HasLabel(r.ObjectMeta, labelControlPlane):
		return "control-plane"
	case isWorkers(r) || r.Labels[labelDeployment] != "" || r.Annotations[annotationPool] != "":
		return "worker"
	default:
		return ""
	}
}

func isWorkers(r *record) bool { return r.Kind == kindMachineDeployment || r.Kind == kindMachinePool }

// WorkersStartedEarly reports whether the template of a MachineDeployment or MachinePool was ever
// changed while the control plane had a roll to finish or etcd's endpoints to take, or to a
// version ahead of the control plane's.
func (c *Cluster) WorkersStartedEarly() bool { return c.startedEarly.Load() }

func (c *Cluster) judge(ch change) {
	if !isWorkers(ch.after) || ch.before == nil || newGroup(ch.before).launch() == newGroup(ch.after).launch() {
		return
	}
	for _, kcp := range c.objects(kindControlPlane) {
		g := newGroup(kcp)
		if !c.rolled(g) || !c.handedOff(g) || older(c.tally(g, c.machinesOf(g)).oldest, newGroup(ch.after).version) {
			c.startedEarly.Store(true)
		}
	}
}

// rolled goes by the machines, not by any status.
func (c *Cluster) rolled(g group) bool {
	if g.Kind == kindMachinePool {
		nodes := c.poolNodes(g)
		return len(nodes) == g.replicas && !slices.ContainsFunc(nodes, func(n *record) bool { return g.outgrew(n) || !n.Status.holds("Ready") })
	}
	n := c.tally(g, c.machinesOf(g))
	return n.total == g.replicas && n.updated == g.replicas && n.ready == g.replicas && n.deleting == 0
}
