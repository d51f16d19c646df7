// Package fluxsim simulates Flux's source and kustomize controllers, which apply a folder of a simulated repository to a management cluster.
package fluxsim

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// The Kustomization is the one that a cluster's labels name if its spec has Flux set.
var (
	kustomization = k8s.Key{Kind: k8s.KindKustomization, Namespace: "flux-system", Name: "clusters"}
	gitRepository = k8s.Key{Kind: k8s.KindGitRepository, Namespace: "flux-system", Name: "flux-system"}
)

// lag is how many ticks pass between a push and its sync.
const lag = 2

// Flux syncs after each push. It has no interval, so it reverts a change by hand only at the next sync. It prunes nothing.
type Flux struct {
	// Folder is the Kustomization's path. Each cluster has a folder of its own name in it.
	Folder string

	host       *sim.Host
	forge      *forgesim.Forge
	management *capisim.Management
	client     dynamic.Interface
	timer      *time.Timer

	mu      sync.Mutex // held through a sync
	failure string
	applied map[k8s.Key]*unstructured.Unstructured
}

// Bootstrap commits the manifests of clusters, and starts Flux on their management cluster, which they must share. Each needs Flux in its spec.
func Bootstrap(host *sim.Host, forge *forgesim.Forge, clusters ...*capisim.Cluster) *Flux {
	m := clusters[0].Management
	f := &Flux{Folder: "clusters/" + m.Name, host: host, forge: forge, management: m, client: m.ControllerClient(), applied: map[k8s.Key]*unstructured.Unstructured{}}
	for _, c := range clusters {
		forge.Commit("Add "+c.Name, Manifests(c, f.Folder+"/"+c.Name))
	}
	m.Put(gitRepository.Kind, gitRepository.Namespace, gitRepository.Name,
		fmt.Sprintf(`{"spec":{"interval":"1m","url":%q,"ref":{"branch":%q}}}`, forge.Repository().URL, forgesim.Branch))
	m.Put(kustomization.Kind, kustomization.Namespace, kustomization.Name,
		fmt.Sprintf(`{"spec":{"interval":"10m","path":%q,"prune":false,"sourceRef":{"kind":%q,"name":%q}}}`, "./"+f.Folder, gitRepository.Kind, gitRepository.Name))
	f.Sync()
	f.timer = host.NewTimer(f.Sync)
	forge.OnPush(f.requeue)
	return f
}

func (f *Flux) requeue() { f.timer.Reset(lag * f.host.Tick) }

// Sync fetches and applies the branch now. With a long tick, a test thus controls every sync.
func (f *Flux) Sync() { f.host.RunStep(&f.mu, f.sync) }

// Suspend sets the Kustomization's spec.suspend.
func (f *Flux) Suspend(on bool) {
	f.management.Edit(kustomization.Kind, kustomization.Namespace, kustomization.Name, fmt.Sprintf(`{"spec":{"suspend":%t}}`, on))
	f.requeue()
}

// Fail makes each later sync fail with a message, as if a webhook had denied its dry run. An empty one ends that.
func (f *Flux) Fail(message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = message
	f.requeue()
}

// status has the fields of both kinds. Zero ones keep their last value.
type status struct {
	k8s.Status
	Artifact struct {
		Revision string `json:"revision"`
	} `json:"artifact,omitzero"`
	Attempted string `json:"lastAttemptedRevision,omitzero"`
	Applied   string `json:"lastAppliedRevision,omitzero"`
}

func (f *Flux) sync() {
	commit, files := f.forge.Read(forgesim.Branch)
	revision := forgesim.Branch + "@sha1:" + commit
	var source status
	source.Artifact.Revision = revision
	f.report(gitRepository, source, ready(true, "Succeeded", "stored artifact for revision '"+revision+"'"))

	k := f.management.Store.Get(kustomization).Unstructured()
	if k == nil {
		return
	}
	if suspended, _, _ := unstructured.NestedBool(k.Object, "spec", "suspend"); suspended {
		return
	}
	folder, _, _ := unstructured.NestedString(k.Object, "spec", "path")
	if reason, err := f.reconcile(files, folder); err != nil {
		f.report(kustomization, status{Attempted: revision}, ready(false, reason, err.Error()))
	} else {
		f.report(kustomization, status{Attempted: revision, Applied: revision}, ready(true, reason, "Applied revision: "+revision))
	}
}

func ready(holds bool, reason, message string) k8s.Condition {
	return k8s.NewCondition("Ready", holds, reason, reason).WithMessage(message)
}

func (f *Flux) report(key k8s.Key, s status, ready k8s.Condition) {
	if r := f.management.Store.Get(key); r != nil {
		ready.ObservedGeneration = r.Generation
		s.Status = k8s.Status{ObservedGeneration: r.Generation, Conditions: []k8s.Condition{ready}}.WithTransitionTimes(r.Status)
		f.management.Store.Patch(key, sim.Encode(map[string]status{"status": s}))
	}
}
