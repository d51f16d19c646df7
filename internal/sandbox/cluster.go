package sandbox

import (
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/sandbox/anywhere"
)

// Cluster is a workload cluster: its API server, and the controllers that run it from its
// management cluster. A change to any of its objects schedules one step, and a step that
// changes nothing schedules no other, so an idle cluster has no timer and no goroutine.
type Cluster struct {
	*Server // the management cluster's own, if this one is SelfManaged
	Name    string

	spec      ClusterSpec         // with its defaults
	anywhere  *anywhere.Simulator // nil without managed etcd or EKS Anywhere
	log       eventLog
	mgmt      *Management
	namespace string
	cni       key // of the DaemonSet

	timer     *time.Timer
	tick      atomic.Int64
	scheduled atomic.Bool

	startedEarly atomic.Bool

	mu        sync.Mutex // held through a step
	frozen    bool
	outage    int                    // steps until a SelfManaged cluster's API is back
	serial    int                    // machines made so far
	booting   map[string]string      // the kubelet version of each machine whose Node has yet to be ready
	sightings map[types.UID]sighting // by group
	published map[types.UID]uint32   // a checksum of the last status written to each object
	pods      podCount               // as of the last step
	trouble   trouble
	shown     map[key]string // the trouble's evidence, as it was put
	draining  []string       // in trouble, the workers that drain, in the order that they began

	brokenImages []string
}

func newCluster(m *Management, cs ClusterSpec) *Cluster {
	c := &Cluster{
		Server:    m.Server,
		Name:      cs.Name,
		spec:      cs,
		mgmt:      m,
		namespace: cs.Namespace,
		booting:   map[string]string{},
		sightings: map[types.UID]sighting{},
		published: map[types.UID]uint32{},
	}
	if cs.EKSAnywhere != "" {
		c.namespace = anywhere.SystemNamespace
	}
	if !cs.SelfManaged {
		c.Server = m.sandbox.newServer(cs.Name, cs.Version, builtin)
	}
	c.tick.Store(int64(m.sandbox.tick))
	c.timer = time.AfterFunc(time.Hour, c.step)
	c.timer.Stop()
	return c
}

// Freeze stops the cluster's controllers altogether, so that every status stays as it is.
func (c *Cluster) Freeze(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = on
	c.wake()
}

// SetTick sets the time between this cluster's steps, starting with the next.
func (c *Cluster) SetTick(d time.Duration) {
	c.tick.Store(int64(d))
	c.timer.Reset(d)
}

// Step has the controllers take one step now. With a long tick, a test thus decides when each is taken.
func (c *Cluster) Step() { c.step() }

// ForgetStatus has the next step write every status again, over whatever a test has put there.
func (c *Cluster) ForgetStatus() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.published)
}

// Versions returns the versions that the cluster's Machines are at, by role, whatever any status says.
func (c *Cluster) Versions() map[string][]string {
	versions := map[string][]string{}
	for _, m := range c.objects(kindMachine) {
		versions[roleOf(m)] = append(versions[roleOf(m)], m.Spec.Version)
	}
	return versions
}

func (c *Cluster) wake() {
	if !c.scheduled.Swap(true) {
		c.timer.Reset(time.Duration(c.tick.Load()))
	}
}

func (c *Cluster) step() {
	sandbox := c.mgmt.sandbox
	sandbox.stepping.RLock()
	defer sandbox.stepping.RUnlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scheduled.Store(false)
	if sandbox.closed || c.frozen || c.sitOutOutage() {
		return
	}

	c.reportCNI()
	c.collectGarbage()
	c.movePods(c.shown)
	root := c.object(kindCluster, c.Name)
	if root == nil {
		return
	}
	c.stepAnywhere()
	if root.Spec.Topology == nil || paused(root) {
		c.publish(c.mgmt.store, root, c.clusterStatus(root.Generation, paused(root), ""))
	} else {
		c.reconcileTopology(root)
	}
	for _, owner := range slices.Concat(c.objects(kindControlPlane), c.workers()) {
		c.reconcile(newGroup(owner), paused(root) || paused(owner))
	}
	c.showEvidence()
}

func (c *Cluster) workers() []*record {
	return slices.Concat(c.objects(kindMachineDeployment), c.objects(kindMachinePool))
}

func paused(r *record) bool {
	_, annotated := r.Annotations[annotationPaused]
	return annotated || r.Spec.Paused
}

// collectGarbage removes objects whose owner is gone, and Nodes whose Machine or pool is.
func (c *Cluster) collectGarbage() {
	for _, gvk := range c.mgmt.api {
		for _, r := range c.objects(storedKind(gvk)) {
			if owners := r.OwnerReferences; len(owners) > 0 && c.object(owners[0].Kind, owners[0].Name) == nil {
				c.remove(r)
			}
		}
	}
	nodes, _ := c.store.list(kindNode)
	for _, node := range nodes {
		for annotation, kind := range map[string]string{annotationMachine: kindMachine, annotationPool: kindMachinePool} {
			if owner, ok := node.Annotations[annotation]; ok && c.object(kind, owner) == nil {
				c.store.remove(node.key())
			}
		}
	}
}

// publish writes a status only if it differs from the last one that it wrote, so a status that
// a test has edited stays edited until there is news.
func (c *Cluster) publish(to *store, r *record, st status) {
	if sum := crc32.ChecksumIEEE(encode(st)); c.published[r.UID] != sum {
		c.published[r.UID] = sum
		to.setStatus(r.key(), st)
	}
}

// object, objects and remove work on the management cluster.

func (c *Cluster) object(kind, name string) *record {
	return c.mgmt.store.get(key{kind, c.namespace, name})
}

func (c *Cluster) objects(kind string) []*record {
	return c.mgmt.store.ofCluster(kind, c.namespace, c.Name)
}

func (c *Cluster) remove(r *record) {
	c.mgmt.store.remove(r.key())
	delete(c.published, r.UID)
}

// node returns nil if the machine has no Node.
func (c *Cluster) node(machine *record) *record {
	return c.store.get(key{kind: kindNode, name: machine.Name})
}
