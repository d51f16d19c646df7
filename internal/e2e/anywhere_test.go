//go:build e2e

package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/testkit"
)

const anywhereVersion = k8s.GroupAnywhere + "/v1alpha1"

// anywhereSpec describes the Cluster API side of an EKS Anywhere cluster, to which Slipway has no right to write.
// Its kubelets report the spec's own spelling: with any other, upstream's controllers never count a Machine as up to date.
func anywhereSpec(t *testing.T, name string) rig.ClusterSpec {
	management.Bind(t, slipwayUser, "slipway-observer", anywhere.SystemNamespace)
	return rig.ClusterSpec{Namespace: anywhere.SystemNamespace, Name: name, Version: anywhere.SpecVersion(oldVersion), ControlPlane: 1, Workers: 1}
}

func TestEKSAnywhereOnExternalEtcdGoesUpThroughItsOwnCluster(t *testing.T) {
	t.Parallel()
	const name, provider = "anywhere", anywhere.Provider("vsphere")
	kubeconfig := slipwayKubeconfig(t)
	var reviews atomic.Int32
	management.Validate(t, eksa.Clusters, name, func(before, after *unstructured.Unstructured) error {
		reviews.Add(1)
		return anywhere.Validate(before, after)
	})
	sim, spec := newSimulator(anywhere.SystemNamespace, name), anywhereSpec(t, name)
	sim.run(t)
	spec.Etcd = sim.installEtcd
	cluster := management.NewCluster(t, spec)
	sim.installCluster(t, provider)
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())
	reviews.Store(0)

	o.begin(api.UpgradeRequest{Version: "1.34", Image: provider.Image(newVersion)})
	o.succeeds("etcd", "control-plane", "cni", "workers", "verify")

	requireRollOrder(t, cluster, created, rig.Etcd, rig.ControlPlane, "md-0")
	requireWrites(t, name, createConfig, createConfig, patchAnywhere, createConfig, patchAnywhere, patchAnywhere)
	requireHandOff(t, cluster.Log()[created:])
	kubelet := anywhere.SpecVersion(newVersion)
	requireKubelets(t, cluster, kubelet, kubelet)
	if stored := encode(fetch(t, anywhereVersion, "Cluster", "default", name).Object["spec"]); strings.Count(stored, "kubernetesVersion") != 1 {
		t.Errorf("a pin is left: %s", stored)
	}
	if n := reviews.Load(); n < 4 {
		t.Errorf("the webhook judged %d writes, want the dry run and three patches", n)
	}
}

// A schema drops a field that it does not know, so a copy is read back.
func TestTheMachineConfigCopiesOfTheOtherProvidersPassTheirSchemas(t *testing.T) {
	t.Parallel()
	const name = "schemas"
	target := fleet.Target{Kubeconfig: slipwayKubeconfig(t)}
	management.NewCluster(t, anywhereSpec(t, name))
	uid := fetch(t, "cluster.x-k8s.io/v1beta2", "Cluster", anywhere.SystemNamespace, name).GetUID()
	target.Cluster.Source = fleet.Source{Namespace: anywhere.SystemNamespace, Name: name, UID: string(uid)}
	spec := func(t *testing.T, r fleet.Ref) string {
		return encode(fetch(t, r.APIVersion, r.Kind, r.Namespace, r.Name).Object["spec"])
	}

	for _, provider := range []anywhere.Provider{"cloudstack", "nutanix", "tinkerbell"} {
		t.Run(string(provider), func(t *testing.T) {
			newSimulator(anywhere.SystemNamespace, name).installCluster(t, provider)
			from, to := provider.Image(oldVersion), provider.Image(newVersion)
			plan, err := eksa.NewDriver().Plan(t.Context(), target, testkit.Must(fleet.ParseRequest("1.34", fleet.Images{Default: to}, false)))
			must(t, err)

			copies := 0
			for _, step := range plan.Steps {
				if !step.Copies() {
					continue
				}
				copies++
				_, err := eksa.NewDriver().Apply(t.Context(), target, step)
				must(t, err)
				if diff := cmp.Diff(strings.Replace(spec(t, step.CopyOf), from, to, 1), spec(t, step.Object)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", step.Object, diff)
				}
			}
			if copies != 2 {
				t.Errorf("the plan makes %d copies, want the control plane's and the workers'", copies)
			}
		})
	}
}
