package jobs_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
)

// providerFixture is the cluster prod, whose workers are simulated. The test plays its control plane's controller.
type providerFixture struct {
	upgradeFixture
	kind string
}

func (w *fixture) withProvider(kind, apiVersion, version, spec string) providerFixture {
	m := w.sandbox.AddManagement("mgmt", "v1beta2")
	m.API = append(m.API, apiserver.APIGroup("controlplane.cluster.x-k8s.io", apiVersion, kind)...)
	cluster := m.AddCluster(in("first", "prod", func(s *capisim.ClusterSpec) { s.ControlPlaneKind, s.ControlPlane, s.Version = kind, 0, version }))
	m.Put(kind, "default", "prod-cp", `{"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "prod"}}, "spec": `+spec+`}`)
	p := providerFixture{upgradeFixture{fixture: w, management: m, cluster: cluster}, kind}
	p.report(version, 1)
	return p
}

// report writes the status of a healthy control plane, in the fields of both providers.
func (p providerFixture) report(version string, generation int) {
	condition, observed := "Available", fmt.Sprintf(`"observedGeneration": %d,`, generation)
	if p.kind == "KamajiControlPlane" {
		condition, observed = "KamajiControlPlaneIsReady", ""
	}
	p.management.Edit(p.kind, "default", "prod-cp", fmt.Sprintf(`{"status": {%s "version": %q, "replicas": 1, "readyReplicas": 1, "upToDateReplicas": 1,
		"conditions": [{"type": %q, "status": "True", "observedGeneration": %d}]}}`, observed, version, condition, generation))
}

// addMachine adds a control plane Machine with a ready Node.
func (p providerFixture) addMachine(name, version string) {
	p.cluster.Store.Ensure(p.cluster.NewNode(name, version, true, true))
	p.management.Put("Machine", "default", name, fmt.Sprintf(`{
		"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/control-plane": ""}}, "spec": {"version": %q},
		"status": {"nodeRef": {"name": %q}, "nodeInfo": {"kubeletVersion": %[1]q}, "conditions": [{"type": "NodeHealthy", "status": "True"}]}}`, version, name))
}

// requireHeld waits for the status to give the reason, and checks that only the control plane has been written.
func (p providerFixture) requireHeld(reason string) {
	p.t.Helper()
	p.awaitStatus(reason)
	requireEqual(p.t, "the writes", p.writes(), []string{"patch " + k8s.Plural(p.kind)})
}

func (p providerFixture) requireUpgraded(controlPlane, workers string) {
	p.t.Helper()
	p.awaitState(fleet.Succeeded)
	requireEqual(p.t, "the writes", p.writes(), []string{"patch " + k8s.Plural(p.kind), patchWorkers})
	requireEqual(p.t, "the control plane's version", p.field(p.kind, "prod-cp", "spec.version"), controlPlane)
	requireEqual(p.t, "the workers' versions", p.cluster.Versions()["worker"], []string{workers})
}

// The resync is hourly in both tests, so only a watch event can move the upgrade on.

func TestARolloutTakesAnRKE2ControlPlaneAndThenItsWorkersToTheBuildsVersion(t *testing.T) {
	const from, to = oldVersion + "+rke2r1", newVersion + "+rke2r1"
	p := newFixture(t).withProvider("RKE2ControlPlane", "v1beta2", from, `{"replicas": 1, "version": "`+from+`",
		"machineTemplate": {"spec": {"infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachineTemplate", "name": "prod-a"}}}}`)
	p.addMachine("old", from)
	p.imported(p.management.Server)
	p.awaitCluster("prod", fleet.Stable)

	r := &rolloutFixture{fixture: p.fixture}
	r.preview(fleet.RolloutRequest{Version: newVersion, Waves: waves(1, "first")}).decide(fleet.Approve)
	p.await("the member's upgrade", func() bool { p.id = r.member("prod").UpgradeID; return p.id != "" })
	p.requireHeld("has not yet observed generation 2")
	p.report(from, 2)
	p.requireHeld("old is still at " + from)
	p.addMachine("new", to)
	p.cluster.Store.Remove(k8s.NodeKey("old"))
	p.management.Delete("Machine", "default", "old")
	p.requireHeld("still reports version " + from)
	p.report(to, 2)
	p.requireUpgraded(to, to)
	r.awaitRollout(fleet.Succeeded, "Upgraded 1 cluster")
}

func TestAKamajiControlPlaneReleasesItsWorkersOnceItsStatusAndItsAPIServerAgree(t *testing.T) {
	p := newFixture(t).withProvider("KamajiControlPlane", "v1alpha2", oldVersion, `{"replicas": 1, "version": "1.33.5"}`)
	p.imported(p.management.Server)
	p.awaitCluster("prod", fleet.Stable)

	p.upgradeFixture = p.submit(fleet.Request{})
	p.decide(fleet.Approve)
	p.requireHeld("has not yet observed generation 2")
	p.report(newVersion, 2)
	p.requireHeld("the API server reports version " + oldVersion)
	p.report(oldVersion, 2)
	p.requireHeld("still reports version " + oldVersion)
	p.cluster.KubeVersion.Store(version.MustParse(newVersion))
	p.report(newVersion, 2)
	p.requireUpgraded("1.34.1", newVersion)
}
