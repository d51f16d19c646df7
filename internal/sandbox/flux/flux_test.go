package fluxsim

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/simtest"
	"slipway/internal/testkit"
)

const controlPlaneFile = "clusters/mgmt/prod/control-plane.yaml"

func bootstrapped(t *testing.T, apiVersion string, spec capisim.ClusterSpec) (*Flux, *capisim.Cluster) {
	t.Helper()
	host := simtest.NewHost(t)
	spec.Name, spec.Version, spec.Flux, spec.ControlPlane, spec.Workers = "prod", "v1.33.5", true, 1, []capisim.Pool{{Name: "a", Replicas: 1}}
	c := capisim.NewManagement(host, "mgmt", apiVersion).AddCluster(spec)
	return Bootstrap(host, forgesim.Start(host, fleet.GitHub), c), c
}

func (f *Flux) replace(path, old, text string) (revision string) {
	return "main@sha1:" + f.forge.Commit("Edit", forgesim.Files{path: strings.Replace(f.forge.File(path), old, text, 1)})
}

func (f *Flux) wantReady(t *testing.T, reason, message string) {
	t.Helper()
	if got := f.management.Store.Get(kustomization).Status.Condition("Ready"); got.Reason != reason || !strings.Contains(got.Message, message) {
		t.Errorf("Ready is %+v, want %s with %q", got, reason, message)
	}
}

func (f *Flux) revision(field string) string {
	revision, _, _ := unstructured.NestedString(f.management.Store.Get(kustomization).Unstructured().Object, "status", field)
	return revision
}

func (f *Flux) controlPlane() *k8s.Record { return f.management.Store.List("KubeadmControlPlane")[0] }

func TestTheFirstSyncChangesNoSpec(t *testing.T) {
	t.Parallel()
	for _, apiVersion := range []string{"v1beta1", "v1beta2"} {
		for _, spec := range []capisim.ClusterSpec{{Image: "ami-1"}, {ManagedEtcd: true}, {ClusterClass: true}, {EKSAnywhere: "vsphere", ManagedEtcd: true}} {
			t.Run(fmt.Sprint(apiVersion, spec), func(t *testing.T) {
				f, c := bootstrapped(t, apiVersion, spec)
				f.wantReady(t, "ReconciliationSucceeded", "Applied revision: main@sha1:")
				for key := range f.applied {
					if r := c.Management.Store.Get(key); r.Generation != 1 || r.Labels["kustomize.toolkit.fluxcd.io/name"] != "clusters" {
						t.Errorf("%v is %s", key, r.Raw)
					}
				}
				if len(f.applied) == 0 || len(c.Management.Writes()) > 0 {
					t.Errorf("it applied %v, and clients wrote %v", f.applied, c.Management.Writes())
				}
			})
		}
	}
}

func TestAPushIsAppliedUnlessTheKustomizationIsSuspended(t *testing.T) {
	t.Parallel()
	f, _ := bootstrapped(t, "v1beta2", capisim.ClusterSpec{})
	f.Suspend(true)
	f.replace(controlPlaneFile, "  replicas: 1\n", "")
	revision := f.replace(controlPlaneFile, "v1.33.5", "v1.34.1")
	f.Sync()
	testkit.WantEqual(t, f.controlPlane().Version(), "v1.33.5")

	f.Suspend(false)
	f.Sync()
	testkit.WantEqual(t, f.controlPlane().Version(), "v1.34.1")
	testkit.WantEqual(t, f.controlPlane().Spec.Replicas, nil)
	testkit.WantEqual(t, f.revision("lastAppliedRevision"), revision)
}

func TestOnlyTheFilesThatAKustomizationListsAreApplied(t *testing.T) {
	t.Parallel()
	f, c := bootstrapped(t, "v1beta2", capisim.ClusterSpec{})
	template := strings.Split(f.forge.File(controlPlaneFile), "---")[1]
	f.forge.Commit("Copy", forgesim.Files{"clusters/mgmt/prod/copy.yaml": strings.Replace(template, "prod-cp", "copy", 1)})
	for _, listed := range []bool{false, true} {
		f.Sync()
		testkit.WantEqual(t, c.Management.Get("AWSMachineTemplate", "default", "copy") != nil, listed)
		f.replace("clusters/mgmt/prod/kustomization.yaml", "resources:\n", "resources:\n  - copy.yaml\n")
	}
	f.Sync()
	f.wantReady(t, "BuildFailed", "already registered id: AWSMachineTemplate/default/copy")
}

func TestASyncThatFailsAppliesNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	const clusterFile = "clusters/mgmt/prod/cluster.yaml"
	for name, c := range map[string]struct {
		cause           func(*Flux)
		reason, message string
	}{
		"a webhook":  {func(f *Flux) { f.replace(clusterFile, "v1.34.1", "v1.36.0") }, "ReconciliationFailed", "Cluster/default/prod dry-run failed (Invalid): "},
		"a test":     {func(f *Flux) { f.Fail("it is denied") }, "ReconciliationFailed", "it is denied"},
		"bad YAML":   {func(f *Flux) { f.replace(clusterFile, "spec:", "spec: [") }, "BuildFailed", "kustomize build failed"},
		"no file":    {func(f *Flux) { f.forge.Remove(clusterFile) }, "BuildFailed", "'cluster.yaml': no such file"},
		"wrong path": {func(f *Flux) { f.management.Store.Patch(kustomization, []byte(`{"spec":{"path":"./x"}}`)) }, "ArtifactFailed", "path not found"},
	} {
		t.Run(name, func(t *testing.T) {
			f, cluster := bootstrapped(t, "v1beta2", capisim.ClusterSpec{ClusterClass: true})
			applied := f.revision("lastAppliedRevision")
			f.replace(clusterFile, "v1.33.5", "v1.34.1")
			c.cause(f)
			f.Sync()
			f.wantReady(t, c.reason, c.message)
			if f.revision("lastAppliedRevision") != applied || f.revision("lastAttemptedRevision") == applied {
				t.Errorf("the Kustomization is %s", f.management.Store.Get(kustomization).Raw)
			}
			testkit.WantEqual(t, cluster.Management.Store.List(k8s.KindCluster)[0].Spec.Topology.Version, "v1.33.5")
		})
	}
}
