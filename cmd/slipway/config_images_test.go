package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/kube"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

func TestMachineTemplatesNameAFieldAndAProviderForTheCatalog(t *testing.T) {
	var s server
	err := s.configure(strings.NewReader(`
machineTemplates:
  - {group: " Infrastructure.cluster.x-k8s.io ", kind: ocimachinetemplate, imageField: imageId}
  - {group: infrastructure.cluster.x-k8s.io, kind: HCloudMachineTemplate, imageField: None}
catalog:
  - {version: v1.34.1, images: {OCI: ocid1.new, hetzner: ubuntu, proxmox: 9001, metal3: "https://a.invalid/b https://a.invalid/b.md5"}}
`), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	field, _ := s.imageFields.Of(infrastructureGroup, "OCIMachineTemplate")
	template := kube.Document{"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"imageId": "ocid1.old"}}}}
	if got := field.Read(template).Image; got != "ocid1.old" {
		t.Errorf("the declared field holds %q", got)
	}
	if s.imageFields.Settable(infrastructureGroup, "HCloudMachineTemplate") {
		t.Error("none does not win over the field that is built in")
	}
	want := map[string]string{"oci": "ocid1.new", "hcloud": "ubuntu", "proxmox": "9001", "metal3": "https://a.invalid/b https://a.invalid/b.md5"}
	if got := s.rules.Catalog[0].Images; !maps.Equal(got, want) {
		t.Errorf("the catalog has %v", got)
	}
}

func TestABadEntryOfMachineTemplatesIsNamed(t *testing.T) {
	for entries, want := range map[string]string{
		"{kind: A, imageField: a}":                                                   "machineTemplates[0].group: it must be an API group",
		"{group: a.b/v1, kind: A, imageField: a}":                                    "with no version",
		"{group: a.b, imageField: a}":                                                "machineTemplates[0].kind: it must be a kind",
		"{group: a.b, kind: A}":                                                      "machineTemplates[0].imageField: a path such as image.name is required, or none",
		"{group: a.b, kind: A, imageField: a..b}":                                    "is not a path",
		"{group: a.b, kind: A, imageField: a}, {group: a.b, kind: a, imageField: b}": "is also the kind of machineTemplates[0]",
	} {
		err := new(server).configure(strings.NewReader("machineTemplates: ["+entries+"]"), func(string) string { return "" })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entries, err, want)
		}
	}
}

func TestADeclaredFieldReachesDiscoveryAndThePlan(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	config := fileWith(t.TempDir(), "config.yaml", "machineTemplates: [{group: "+infrastructureGroup+", kind: FakeMachineTemplate, imageField: image}]")
	s := serveIn(dir, "--config", config).serves(t)
	simulation := testkit.Must(sandbox.Start(5 * time.Millisecond))
	t.Cleanup(simulation.Close)
	management := simulation.AddManagement("mgmt", "v1beta2")
	management.AddCluster(sandbox.ClusterSpec{Name: "prod", Version: "v1.33.5", ControlPlane: 1, CNI: "cilium", TemplateKind: "FakeMachineTemplate", Image: "os-v1.33.5"})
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
