package config

import (
	"maps"
	"strings"
	"testing"

	"slipway/internal/kube"
)

const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

func TestMachineTemplatesNameAFieldAndAProviderForTheCatalog(t *testing.T) {
	s, err := load([]byte(`
machineTemplates:
  - {group: " Infrastructure.cluster.x-k8s.io ", kind: ocimachinetemplate, imageField: imageId}
  - {group: infrastructure.cluster.x-k8s.io, kind: HCloudMachineTemplate, imageField: None}
catalog:
  - {version: v1.34.1, images: {OCI: ocid1.new, hetzner: ubuntu, proxmox: 9001, metal3: "https://a.invalid/b https://a.invalid/b.md5"}}
`), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	field, _ := s.ImageFields.Of(infrastructureGroup, "OCIMachineTemplate")
	template := kube.Document{"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"imageId": "ocid1.old"}}}}
	if got := field.Read(template).Image; got != "ocid1.old" {
		t.Errorf("the declared field holds %q", got)
	}
	if s.ImageFields.Settable(infrastructureGroup, "HCloudMachineTemplate") {
		t.Error("none does not win over the field that is built in")
	}
	want := map[string]string{"oci": "ocid1.new", "hcloud": "ubuntu", "proxmox": "9001", "metal3": "https://a.invalid/b https://a.invalid/b.md5"}
	if got := s.Rules.Catalog[0].Images; !maps.Equal(got, want) {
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
		_, err := load([]byte("machineTemplates: ["+entries+"]"), func(string) string { return "" })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entries, err, want)
		}
	}
}
