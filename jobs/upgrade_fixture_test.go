package jobs_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	kubewatch "k8s.io/apimachinery/pkg/watch"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

const (
	kindControlPlane = "KubeadmControlPlane"
	kindEtcd         = "EtcdadmCluster"
	kindAnywhere     = "EKSAnywhereCluster"

	patchControlPlane = "patch kubeadmcontrolplanes"
	patchWorkers      = "patch machinedeployments"
	patchCluster      = "patch clusters"

	pauseField = `metadata.annotations["cluster.x-k8s.io/paused"]`
)

func inBothVersions(t *testing.T, test func(t *testing.T, apiVersion string)) {
	t.Helper()
	t.Parallel()
	for _, apiVersion := range []string{"v1beta1", "v1beta2"} {
		t.Run(apiVersion, func(t *testing.T) { test(t, apiVersion) })
	}
}

// prod returns a cluster with one machine in its control plane, and in each of the groups a and b.
func prod(traits ...func(*capisim.ClusterSpec)) capisim.ClusterSpec {
	spec := capisim.ClusterSpec{
		Name: "prod", Version: oldVersion, ControlPlane: 1, CNI: "cilium",
		Workers: []capisim.Pool{{Name: "a", Replicas: 1}, {Name: "b", Replicas: 1}},
	}
	for _, trait := range traits {
		trait(&spec)
	}
	return spec
}

func managedEtcd(s *capisim.ClusterSpec) { s.ManagedEtcd = true }
func fromClass(s *capisim.ClusterSpec)   { s.ClusterClass = true }
func inGit(s *capisim.ClusterSpec)       { s.Flux = true }
func onVSphere(s *capisim.ClusterSpec)   { s.EKSAnywhere = "vsphere" }
func pinsImage(s *capisim.ClusterSpec)   { s.Image = "ami-" + oldVersion }
func bIsAPool(s *capisim.ClusterSpec)    { s.Workers[1].MachinePool = true }

func parsed(version string) fleet.Version { return testkit.Must(fleet.ParseVersion(version)) }

func withImage(image string) fleet.Request {
	return fleet.Request{Images: fleet.Images{Default: image}}
}

// field reads an object in the namespace default.
func (v upgradeFixture) field(kind, name, path string) string {
	return kube.Document(v.management.Get(kind, "default", name).Object).Get(path)
}

// set changes one field of an object in the namespace default, as someone else would.
func (v upgradeFixture) set(kind, name, path, value string) {
	v.commit(kind, testkit.Must(kube.Fragment(fleet.Step{
		Object:  fleet.Ref{Namespace: "default", Name: name},
		Changes: []fleet.Change{{Field: path, New: value}},
	})))
}

// requireRolls checks the order in which machines came and went, each run of one group counting once.
// An old member of etcd goes only after the control plane has rolled, so its going is left out.
func (v upgradeFixture) requireRolls(want ...string) {
	v.t.Helper()
	var rolls []string
	controlPlaneMachines := 0
	for _, e := range v.cluster.Log() {
		switch {
		case e.Type == kubewatch.Modified, e.Role == "etcd" && e.Type == kubewatch.Deleted:
		case e.Role == "worker":
			rolls = append(rolls, strings.Split(e.Name, "-")[1])
		default:
			rolls = append(rolls, e.Role)
		}
		if e.Role == "control-plane" && e.Type == kubewatch.Added {
			controlPlaneMachines++
		}
	}
	requireEqual(v.t, "the rolls", slices.Compact(rolls), want)
	if replicas := v.named(v.cluster.Name).Source.Groups[0].Replicas; controlPlaneMachines > replicas {
		v.t.Errorf("the control plane took %d new machines for %d replicas", controlPlaneMachines, replicas)
	}
}

func (v upgradeFixture) requirePhases(want ...fleet.PhaseName) {
	v.t.Helper()
	var phases []fleet.PhaseName
	for _, phase := range new(v.upgrade()).Phases() {
		phases = append(phases, phase.Name)
	}
	requireEqual(v.t, "the phases", phases, want)
}

func requireWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not say %q", text, word)
		}
	}
}

func (v upgradeFixture) awaitSource(what string, holds func(fleet.Source) bool) (s fleet.Source) {
	v.t.Helper()
	v.await(what, func() bool { s = v.named(v.cluster.Name).Source; return holds(s) })
	return s
}

// approveUntil approves, and returns once the runner is about to read the cluster for the step of that title.
// It stays there until release is called.
func (v upgradeFixture) approveUntil(title string) (release func()) {
	v.t.Helper()
	released := make(chan struct{})
	v.driver.onObserve(func(step fleet.Step, observe func() error) error {
		if step.Title == title {
			select {
			case <-released:
			case <-v.ctx().Done():
			}
		}
		return observe()
	})
	v.decide(fleet.Approve)
	v.awaitUpgrade("the step "+title, func(u fleet.Upgrade) bool { return u.Plan.Steps[u.Current()].Title == title })
	return func() { close(released) }
}

// approveWithFault approves, and returns once trouble has run just before the write of the step of that title, too late for preflight to see it.
func (v upgradeFixture) approveWithFault(title string, trouble func()) {
	v.t.Helper()
	var once sync.Once
	v.driver.onApply(func(step fleet.Step, apply func() error) error {
		if step.Title == title {
			once.Do(trouble)
		}
		return apply()
	})
	v.decide(fleet.Approve)
	// The step may be over by the first reconcile, if the trouble holds only a later one.
	i := slices.IndexFunc(v.upgrade().Plan.Steps, func(step fleet.Step) bool { return step.Title == title })
	v.awaitUpgrade("the write of "+title, func(u fleet.Upgrade) bool { return u.Progress[i].Write == fleet.WriteAccepted })
}

// cancelAt cancels just before a step, and returns what the upgrade then says.
func (v upgradeFixture) cancelAt(title string) string {
	v.t.Helper()
	defer v.approveUntil(title)()
	v.decide(fleet.Cancel)
	return v.upgrade().Status
}

// askOnceSettled asks again for as long as something is under way. A short roll can pass with no commit to wait for.
func (v upgradeFixture) askOnceSettled(request fleet.Request) upgradeFixture {
	v.t.Helper()
	err := wait.PollUntilContextTimeout(v.ctx(), 20*time.Millisecond, waitTimeout, true, func(context.Context) (bool, error) {
		u, err := v.try(request)
		if v.id = u.ID; err != nil && strings.Contains(err.Error(), "once it has settled") {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		v.t.Fatal(err)
	}
	return v
}
