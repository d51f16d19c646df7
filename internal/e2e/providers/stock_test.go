//go:build e2e

package providers

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

// stockTemplate is a provider's own cluster template, and what an upgrade makes of it.
type stockTemplate struct {
	file    string
	values  map[string]string
	pins    bool
	image   string
	stored  string // in each copy, if that is not the image itself
	refusal string
}

// stock is in the order of their Cluster API versions, since each switch takes a while.
var stock = []stockTemplate{
	{file: "aws/cluster-template.yaml", image: "ami-0123456789abcdef0"},
	{file: "aws/cluster-template-eks.yaml", refusal: "AWSManagedControlPlane prod-control-plane has no status.version"},
	{file: "azure/cluster-template.yaml", image: "gallery/capi-ubun2-2404/1.34.3", stored: `"version":"1.34.3"`},
	{file: "gcp/cluster-template.yaml", values: map[string]string{"IMAGE_ID": "projects/p/global/images/kube-v1-33-5"}, pins: true, image: "projects/p/global/images/kube-v1-34-3"},
	{file: "kubevirt/cluster-template.yaml", values: map[string]string{"NODE_VM_IMAGE_TEMPLATE": "r.invalid/node:v1.33.5"}, pins: true, image: "r.invalid/node:v1.34.3"},
	{file: "nutanix/cluster-template.yaml", pins: true, image: "kube-v1.34.3"},
	{file: "openstack/cluster-template.yaml", values: map[string]string{"OPENSTACK_IMAGE_NAME": "ubuntu-2404-kube-v1.33.5"}, pins: true, image: "ubuntu-2404-kube-v1.34.3"},
	{
		file: "metal3/clusterctl-cluster.yaml", pins: true, image: "http://i.invalid/v1.34.3.raw", stored: `"checksum":"http://i.invalid/v1.34.3.raw.sha256sum"`,
		values: map[string]string{
			"IMAGE_URL": "http://i.invalid/v1.33.5.raw", "IMAGE_CHECKSUM": "http://i.invalid/v1.33.5.raw.sha256sum", "IMAGE_CHECKSUM_TYPE": "sha256", "IMAGE_FORMAT": "raw",
		},
	},
}

func TestEachStockTemplateYieldsARightPlanOrAClearRefusal(t *testing.T) {
	folder, templates := published, stock
	if published == "" {
		values := map[string]string{"GROUP": infrastructure, "VERSION": "v1beta1", "KIND": "GCPMachineTemplate", "SPEC": "{image: kube-v1-33-5}"}
		folder, templates = ".", []stockTemplate{{file: "testdata/cluster-template.yaml", values: values, pins: true, image: "kube-v1-34-3"}}
	}
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(folder, "*", "cluster*.yaml"))) {
		if !slices.ContainsFunc(templates, func(s stockTemplate) bool { return filepath.Join(folder, s.file) == path }) {
			t.Errorf("%s has no case", path)
		}
	}
	for _, s := range templates {
		t.Run(s.file, func(t *testing.T) {
			c := newCluster(t, upgrader, string(testkit.Must(os.ReadFile(filepath.Join(folder, s.file)))), s.values)
			switch {
			case s.refusal != "":
				c.refuses("", s.refusal)
				return
			case s.pins:
				c.refuses("", "name the machine image for "+newVersion)
			case slices.ContainsFunc(c.mustPlan("").Steps, fleet.Step.Copies):
				t.Error("a version alone copies a template that pins no image")
			}
			plan := c.mustPlan(s.image)
			for _, cause := range []fleet.Cause{fleet.CauseImage, fleet.CausePermission} {
				if got := c.finds(plan, cause); got.Outcome == fleet.Blocker {
					t.Errorf("preflight finds %+v", got)
				}
			}
			c.write(plan)
			c.requireUpgraded(plan, s)
		})
	}
}

// requireUpgraded reads back that the control plane and the workers have the version, and a template with the image.
func (c *cluster) requireUpgraded(plan fleet.Plan, s stockTemplate) {
	c.t.Helper()
	var template fleet.Ref
	var groups []string
	for _, step := range plan.Steps {
		switch {
		case step.Copies() && strings.HasSuffix(step.Object.Kind, "MachineTemplate"):
			template = step.Object
		case step.Object.Kind == "KubeadmControlPlane", step.Object.Kind == "MachineDeployment":
			groups = append(groups, step.Object.Kind)
			text := func(r fleet.Ref) string { return kube.Document{"spec": c.spec(r)}.Get("spec") }
			if group := text(step.Object); !strings.Contains(group, `"version":"`+newVersion+`"`) || !strings.Contains(group, `"name":"`+template.Name+`"`) {
				c.t.Errorf("%s is not at %s on %s", step.Object, newVersion, template)
			}
			if copied := text(template); !strings.Contains(copied, cmp.Or(s.stored, `"`+s.image+`"`)) || strings.Contains(copied, "1.33") {
				c.t.Errorf("%s has %s", template, copied)
			}
		}
	}
	if got := fmt.Sprint(groups); got != "[KubeadmControlPlane MachineDeployment]" {
		c.t.Errorf("the plan writes %s", got)
	}
}

// Hetzner's stock machines boot plain Ubuntu and install the kubelet, so their image is kept by naming it.
func TestAnImageWithNoKubeletIsKeptByNamingIt(t *testing.T) {
	kind := kindOf("HCloud", "v1beta1")
	c := ownCluster(t, upgrader, kind, "type: cpx31, imageName: ubuntu-24.04")
	if published != "" {
		must(t, c.resource(kind).Delete(t.Context(), "machines", metav1.DeleteOptions{}))
		manifest := string(testkit.Must(os.ReadFile(filepath.Join(published, "hetzner", "hcloud-mt-md-0-ubuntu.yaml"))))
		c.add(strings.Replace(substitute(manifest, nil), "prod-md-0", "machines", 1))
	}
	c.refuses("", "cp pins ubuntu-24.04")
	plan := c.mustPlan("ubuntu-24.04")
	if got := c.finds(plan, fleet.CauseImage); got.Outcome != fleet.Unchecked || slices.ContainsFunc(plan.Steps, fleet.Step.Copies) {
		t.Errorf("preflight finds %+v in %+v", got, plan.Steps)
	}
}
