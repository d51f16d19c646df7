// Package anywhere simulates three controllers that cannot be run in tests: etcdadm's, the part
// of AWS's fork of Cluster API that hands etcd's endpoints to the control plane, and EKS
// Anywhere's. It works only through a dynamic client, and leaves the rolls of the control plane
// and the workers to Cluster API, whether that is the sandbox's or the real one.
//
// One Simulator serves one cluster:
//
//  1. Call New.
//  2. For managed etcd, create a machine template and call InstallEtcd. Give the control plane
//     the endpoints that it returns, and the Cluster a managedExternalEtcdRef to NAME-etcd.
//     Upstream's schema lacks that field. The simulator goes by the name, and does not read it.
//  3. For EKS Anywhere, create the control plane and the MachineDeployments NAME-GROUP in
//     SystemNamespace, then call InstallCluster. Serve Validate as the webhook of its Cluster.
//  4. Call Step, on a ticker or after each change, until the Cluster is gone.
//
// New machine templates are copies of the first ones. Those of a kind that no provider here uses,
// such as Docker's, are copied unchanged. Upstream's control plane controller does not wait for
// the hand-off, so it may make one machine with the old endpoints and replace it later.
package anywhere

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/client-go/dynamic"

	"slipway/internal/sandbox/k8s"
)

// Names that the simulator's callers need.
const (
	SystemNamespace = "eksa-system" // where EKS Anywhere keeps its Cluster API objects
	EtcdGroup       = "etcdcluster.cluster.x-k8s.io"
	LabelEtcd       = "cluster.x-k8s.io/etcd-cluster" // on etcd's Machines
)

// Config says where a cluster is.
type Config struct {
	Management dynamic.Interface
	Workload   dynamic.Interface // for Cilium; nil means that it is never upgraded
	APIVersion string            // of Cluster API and the provider: "v1beta1" or "v1beta2"

	Namespace, Name string // of Cluster API's Cluster
	ControlPlane    string // the KubeadmControlPlane's name
}

// Simulator runs the controllers of one cluster. Its faults may be set at any time; its other
// methods must not be called concurrently.
type Simulator struct {
	cfg       Config
	hasEtcd   bool
	installed *installation // nil unless EKS Anywhere owns the cluster

	breakMember, stickMember, leaveMembers atomic.Bool
	failure                                atomic.Pointer[string]

	down       string          // the member that is broken
	lastMember int             // the highest number that a member has had, since etcdadm uses no name twice
	delayed    map[string]bool // the actions that are delayed until the next step
	again      bool            // this step delayed an action
}

// New returns a simulator that has nothing to run until something is installed.
func New(cfg Config) *Simulator {
	s := &Simulator{cfg: cfg, delayed: map[string]bool{}}
	s.Fail("")
	return s
}

// BreakEtcdMember makes one member unhealthy.
func (s *Simulator) BreakEtcdMember(on bool) { s.breakMember.Store(on) }

// StickEtcdMember keeps any new member from becoming healthy.
func (s *Simulator) StickEtcdMember(on bool) { s.stickMember.Store(on) }

// LeaveOldEtcdMembers keeps replaced members from being deleted.
func (s *Simulator) LeaveOldEtcdMembers(on bool) { s.leaveMembers.Store(on) }

// Fail makes EKS Anywhere stop and report the message, until it is called with "".
func (s *Simulator) Fail(message string) { s.failure.Store(&message) }

// Step runs each controller once. It reports whether another step is due even if no object changes.
// Errors, such as conflicts and outages, are transient: a later step retries.
func (s *Simulator) Step(ctx context.Context) (again bool, err error) {
	s.again = false
	cluster, err := s.capi(k8s.KindCluster).get(ctx, s.cfg.Name)
	switch {
	case err != nil:
	case cluster.DeletionTimestamp != nil:
		err = s.removeEtcd(ctx)
	default:
		if s.installed != nil {
			err = s.reconcileCluster(ctx)
		}
		if s.hasEtcd && !cluster.Paused() {
			err = errors.Join(err, s.reconcileEtcd(ctx), s.handOff(ctx))
		}
	}
	// NotFound needs no retry: creating the object is a change, which triggers a step.
	return s.again || ignoreNotFound(err) != nil, ignoreNotFound(err)
}

// delay postpones an action by one step: it returns true on every other call.
func (s *Simulator) delay(action string) bool {
	s.delayed[action] = !s.delayed[action]
	s.again = s.again || s.delayed[action]
	return s.delayed[action]
}
