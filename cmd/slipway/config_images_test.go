package main

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

func TestADeclaredFieldReachesDiscoveryAndThePlan(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	config := fileWith(t.TempDir(), "config.yaml", "machineTemplates: [{group: "+infrastructureGroup+", kind: FakeMachineTemplate, imageField: image}]")
	s := serveIn(dir, "--config", config).serves(t)
	simulation := testkit.Must(sandbox.Start(5 * time.Millisecond))
	t.Cleanup(simulation.Close)
	management := simulation.AddManagement("mgmt", "v1beta2")
	management.AddCluster(capisim.ClusterSpec{Name: "prod", Version: "v1.33.5", ControlPlane: 1, CNI: "cilium", TemplateKind: "FakeMachineTemplate", Image: "os-v1.33.5"})
	s.call(http.StatusCreated, "POST /api/v1/clusters", token, map[string]string{"name": "mgmt", "kubeconfig": string(management.Kubeconfig())})

	var found struct{ Items []api.Cluster }
	await(t, "discovery", func() bool {
		testkit.Check(json.Unmarshal([]byte(s.call(http.StatusOK, "GET /api/v1/clusters?q=prod&state=stable", token, nil)), &found))
		return len(found.Items) == 1
	})
	cluster := "/clusters/" + found.Items[0].ID
	wantTexts(t, s.call(http.StatusOK, "GET "+cluster+"/request", token, nil), `name="controlPlaneImage"`)
	upgrades := "POST /api/v1" + cluster + "/upgrades"
	wantTexts(t, s.call(http.StatusUnprocessableEntity, upgrades, token, api.UpgradeRequest{Version: "v1.34.1"}), "pins os-v1.33.5")
	wantTexts(t, s.call(http.StatusCreated, upgrades, token, api.UpgradeRequest{Version: "v1.34.1", Image: "os-v1.34.1"}), `"spec.template.spec.image"`)
}
