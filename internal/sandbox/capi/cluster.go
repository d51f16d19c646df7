// Package capisim simulates Cluster API's controllers. They roll machines, and mislead as the real ones do:
// status lags, and counts look complete before a roll has begun.
package capisim

import (
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// Cluster is a workload cluster: its API server, and the controllers that run it from its
// management cluster. A change to any of its objects schedules one step, and a step that
// changes nothing schedules no other, so an idle cluster has no timer and no goroutine.
type Cluster struct {
	*kubesim.Server // the management cluster's own, if this one is SelfManaged
	Name            string

	Spec       ClusterSpec         // with its defaults
	anywhere   *anywhere.Simulator // nil without managed etcd or EKS Anywhere
	Management *Management
	namespace  string
	cni        k8s.Key // of the DaemonSet

	timer     *time.Timer
	tick      atomic.Int64
	scheduled atomic.Bool

	startedEarly atomic.Bool
	logMu        sync.Mutex
	log          []Event

	mu         sync.Mutex // held through a step
	frozen     bool
	outage     int                         // steps until a SelfManaged cluster's API is back
	serial     int                         // machines made so far
	booting    map[string]k8s.NodeInfo     // what each machine runs whose Node is not ready yet
	ages       map[types.UID]generationAge // by the UID of a group or of the Cluster
	statusSums map[types.UID]uint32        // a checksum of the last status written to each object
	pods       kubesim.PodCount            // the CNI's pods as of the last step
	failures   failures
	symptoms   map[k8s.Key]string // the JSON of each object that syncSymptoms created
	draining   []string           // the workers being drained, in the order that their drains began

	brokenImages []string
}

func newCluster(m *Management, cs ClusterSpec) *Cluster {
	c := &Cluster{
		Server:     m.Server,
		Name:       cs.Name,
		Spec:       cs,
		Management: m,
		namespace:  cs.Namespace,
		booting:    map[string]k8s.NodeInfo{},
		ages:       map[types.UID]generationAge{},
		statusSums: map[types.UID]uint32{},
	}
	if cs.EKSAnywhere != "" {
		c.namespace = anywhere.SystemNamespace
	}
	if !cs.SelfManaged {
		c.Server = kubesim.NewServer(m.host, cs.Name, cs.Version, apiserver.Builtin)
	}
	c.tick.Store(int64(m.host.Tick))
	c.timer = m.host.NewTimer(c.Step)
	return c
}

// Freeze stops the cluster's controllers altogether, so that every status stays as it is.
func (c *Cluster) Freeze(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = on
	c.requeue()
}

// SetTick sets the time between this cluster's steps, starting with the next.
func (c *Cluster) SetTick(d time.Duration) {
	c.tick.Store(int64(d))
	c.timer.Reset(d)
}

// Step runs the controllers once, now. With a long tick, a test thus controls every step.
func (c *Cluster) Step() { c.Management.host.RunStep(&c.mu, c.step) }

// Idle reports whether no step is scheduled.
func (c *Cluster) Idle() bool { return !c.scheduled.Load() }

// ForgetStatus makes the next step write every status again, overwriting a test's edits.
func (c *Cluster) ForgetStatus() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.statusSums)
}

// Versions returns the versions that the cluster's Machines are at, by role, whatever any status says.
func (c *Cluster) Versions() map[string][]string {
	versions := map[string][]string{}
	for _, m := range c.objects(kindMachine) {
		versions[roleOf(m)] = append(versions[roleOf(m)], m.Spec.Version)
	}
	return versions
}

func (c *Cluster) requeue() {
	if !c.scheduled.Swap(true) {
		c.timer.Reset(time.Duration(c.tick.Load()))
	}
}

func (c *Cluster) step() {
	c.scheduled.Store(false)
	if c.frozen || c.inOutage() {
		return
	}

	c.reportCNI()
	c.collectGarbage()
	c.MovePods(c.symptoms)
	root := c.object(k8s.KindCluster, c.Name)
	if root == nil {
		return
	}
	c.stepAnywhere()
	if root.Spec.Topology == nil || root.Paused() {
		c.writeStatus(c.Management.Store, root, c.clusterStatus(root.Generation, root.Paused(), ""))
	} else {
		c.reconcileTopology(root)
	}
	for _, owner := range slices.Concat(c.objects(kindControlPlane), c.workers()) {
		c.reconcile(newGroup(owner), root.Paused() || owner.Paused())
	}
	c.syncSymptoms()
}

func (c *Cluster) workers() []*k8s.Record {
	return slices.Concat(c.objects(kindMachineDeployment), c.objects(kindMachinePool))
}

// collectGarbage removes objects whose owner is gone, and Nodes whose Machine or MachinePool is gone.
func (c *Cluster) collectGarbage() {
	for _, gvk := range c.Management.API {
		for _, r := range c.objects(k8s.StoredKind(gvk)) {
			if owners := r.OwnerReferences; len(owners) > 0 && c.object(owners[0].Kind, owners[0].Name) == nil {
				c.remove(r)
			}
		}
	}
	for _, node := range c.Store.List(k8s.KindNode) {
		for kind, owner := range map[string]string{kindMachine: node.Annotations[annotationMachine], kindMachinePool: poolOf(node)} {
			if owner != "" && c.object(kind, owner) == nil {
				c.Store.Remove(node.Key())
			}
		}
	}
}

// writeStatus writes a status only if it differs from the last one written, so a test's edit lasts until the status really changes.
func (c *Cluster) writeStatus(to *apiserver.Store, r *k8s.Record, st k8s.Status) {
	if sum := crc32.ChecksumIEEE(sim.Encode(st)); c.statusSums[r.UID] != sum {
		c.statusSums[r.UID] = sum
		to.SetStatus(r.Key(), st)
	}
}

// object, objects and remove work on the management cluster.

func (c *Cluster) object(kind, name string) *k8s.Record {
	return c.Management.Store.Get(k8s.Key{Kind: kind, Namespace: c.namespace, Name: name})
}

func (c *Cluster) objects(kind string) []*k8s.Record {
	return c.Management.Store.ListByCluster(kind, c.namespace, c.Name)
}

func (c *Cluster) remove(r *k8s.Record) {
	c.Management.Store.Remove(r.Key())
	delete(c.statusSums, r.UID)
}

// node returns nil if the machine has no Node.
func (c *Cluster) node(machine *k8s.Record) *k8s.Record {
	return c.Store.Get(k8s.NodeKey(machine.Name))
}
