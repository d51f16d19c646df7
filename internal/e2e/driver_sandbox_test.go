package e2e

import (
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
)

func TestTheDriverOnTheSandbox(t *testing.T) {
	testDriver(t, func(t *testing.T, spec subjectSpec) subjectAccess {
		// Slow enough for the driver to see each stale status.
		simulated, err := sandbox.Start(20 * time.Millisecond)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(simulated.Close)
		m := simulated.AddManagement("management", spec.apiVersion)
		m.AddCluster(capisim.ClusterSpec{
			Name: spec.name, Version: oldVersion, ControlPlane: 1, Workers: []capisim.Pool{{Name: "md-0", Replicas: 1}},
			CNI: "cilium", TemplateKind: "DockerMachineTemplate", Image: spec.image,
		})
		admin, err := clientcmd.RESTConfigFromKubeConfig(m.Kubeconfig())
		if err != nil {
			t.Fatal(err)
		}
		return subjectAccess{slipway: m.Kubeconfig(), admin: admin}
	})
}
