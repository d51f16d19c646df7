package eksa

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/sandbox/anywhere"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/testkit"
)

func TestEachValueOfAClusterHasTheMarksOfItsOwnGroup(t *testing.T) {
	box := testkit.Must(sandbox.Start(time.Millisecond))
	t.Cleanup(box.Close)
	mgmt := box.AddManagement("mgmt", "v1beta1")
	mgmt.AddCluster(capisim.ClusterSpec{
		Name: "prod", Version: "v1.33.5", EKSAnywhere: "vsphere", Flux: true, ManagedEtcd: true, ControlPlane: 1, Workers: []capisim.Pool{{Name: "a", Replicas: 1}},
	})
	source := fleet.Source{Namespace: systemNamespace, Name: "prod", UID: string(mgmt.Get(k8s.KindCluster, systemNamespace, "prod").GetUID())}
	request := fleet.Request{Version: fleet.Version{Major: 1, Minor: 34}, Images: fleet.Images{Default: anywhere.Provider("vsphere").Image("v1.34.1")}}
	plan, err := NewDriver().Plan(t.Context(), fleet.Target{Cluster: fleet.Cluster{Source: source}, Kubeconfig: mgmt.Kubeconfig()}, request)
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	for _, step := range plan.Steps {
		for _, v := range step.Edit.Values {
			got = append(got, v.Field+": "+strings.Join(v.Marks, ", "))
		}
	}
	const a = workersField + "[name=a]"
	want := []string{
		"spec.template: etcd image",
		"spec.template: control-plane image",
		"spec.kubernetesVersion: control-plane version",
		controlPlaneField + ".machineGroupRef.name: control-plane template",
		a + ".kubernetesVersion: ",
		`metadata.annotations["slipway/pinned-groups"]: `,
		etcdField + ".machineGroupRef.name: etcd template",
		"spec.template: a image, prod-a image",
		a + ".kubernetesVersion: a version, prod-a version",
		a + ".machineGroupRef.name: a template, prod-a template",
		a + ".kubernetesVersion: ",
		`metadata.annotations["slipway/pinned-groups"]: `,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
