//go:build e2e

package providers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
	"slipway/internal/testkit"
)

const (
	upgrader = "slipway-upgrader"
	uuid     = "22222222-aaaa-4bbb-8ccc-222222222222"
)

func kindOf(provider, version string) schema.GroupVersionKind {
	if provider == "supervisor" {
		return schema.GroupVersionKind{Group: "vmware." + infrastructure, Version: version, Kind: "VSphereMachineTemplate"}
	}
	return schema.GroupVersionKind{Group: infrastructure, Version: version, Kind: provider + "MachineTemplate"}
}

// shape is a template's image before and after an upgrade.
type shape struct{ before, image, after string }

var (
	sum       = strings.Repeat("ab", 32)
	openStack = []shape{
		{"image: {filter: {name: kube-v1.33.5, tags: [gold, v1.33]}}", "kube-v1.34.3", "image: {filter: {name: kube-v1.34.3, tags: [gold]}}"},
		{"image: {filter: {name: old}}", uuid, "image: {id: " + uuid + "}"},
		{"image: {imageRef: {name: old}}", "new", "image: {imageRef: {name: new}}"},
	}
	proxmox = []shape{
		{"templateID: 9000, sourceNode: a", "9001", "templateID: 9001, sourceNode: a"},
		{"templateSelector: {matchTags: [old]}", "tags:a,b", "templateSelector: {matchTags: [a, b]}"},
		{"templateSelector: {matchTags: [old]}, sourceNode: a", "9001", "templateID: 9001, sourceNode: a"},
	}
	hetzner    = []shape{{"imageName: old", "new", "imageName: new"}, {"imageURL: 'oci://r/old'", "oci://r/new", "imageURL: 'oci://r/new'"}}
	vSphere    = []shape{{"template: old", "new", "template: new"}}
	supervisor = []shape{{"imageName: old", "new", "imageName: new"}}
)

func metal3(format string) []shape {
	return []shape{{
		"image: {url: 'http://i.invalid/old.raw', checksum: 'http://i.invalid/MD5SUMS', checksumType: md5, " + format + ": raw}", "http://i.invalid/new.qcow2 " + sum,
		"image: {url: 'http://i.invalid/new.qcow2', checksum: " + sum + ", checksumType: sha256, " + format + ": qcow2}",
	}}
}

func kubeVirt(image string) string {
	return "virtualMachineTemplate: {spec: {template: {spec: {domain: {devices: {disks: [{name: root}, {name: drivers}]}}, " +
		"volumes: [{name: drivers, containerDisk: {image: virtio}}, {name: root, containerDisk: {image: " + image + "}}]}}}}"
}

// copies has each served version of each provider, with the fields that its schema requires.
var copies = []struct {
	provider, version, required string
	shapes                      []shape
}{
	{"AWS", "v1beta2", "instanceType: m5.large", []shape{{"ami: {id: ami-1}", "ami-2", "ami: {id: ami-2}"}}},
	{"Azure", "v1beta1", "vmSize: D2, osDisk: {osType: Linux}", []shape{
		{"image: {computeGallery: {gallery: g, name: capi, version: 1.33.5}}", "1.34.3", "image: {computeGallery: {gallery: g, name: capi, version: 1.34.3}}"},
		{"image: {marketplace: {publisher: p, offer: o, sku: s, version: 1.0.0}}", "/subscriptions/s/images/new", "image: {id: /subscriptions/s/images/new}"},
		{"image: {id: /subscriptions/s/images/old}", "p:o:s:latest", "image: {marketplace: {publisher: p, offer: o, sku: s, version: latest}}"},
	}},
	{"GCP", "v1beta1", "instanceType: n2", []shape{{"imageFamily: projects/p/global/images/family/old", "projects/p/global/images/new", "image: projects/p/global/images/new"}}},
	{"HCloud", "v1beta1", "type: cpx31", hetzner},
	{"HCloud", "v1beta2", "type: cpx31", hetzner},
	{"Kubevirt", "v1alpha1", "providerID: a", []shape{{kubeVirt("old"), "new", kubeVirt("new")}}},
	{"Metal3", "v1beta1", "automatedCleaningMode: metadata", metal3("format")},
	{"Metal3", "v1beta2", "automatedCleaningMode: metadata", metal3("diskFormat")},
	{"Nutanix", "v1beta1", "memorySize: 4Gi, systemDiskSize: 40Gi, vcpuSockets: 2, vcpusPerSocket: 1", []shape{
		{"image: {type: name, name: old}", uuid, "image: {type: uuid, uuid: " + uuid + "}"},
		{"imageLookup: {baseOS: ubuntu, format: fixed}", "new", "image: {type: name, name: new}"},
	}},
	{"OpenStack", "v1beta1", "flavor: large", openStack},
	{"OpenStack", "v1beta2", "flavor: {filter: {name: large}}", openStack},
	{"Proxmox", "v1alpha1", "full: true", proxmox},
	{"Proxmox", "v1alpha2", "full: true, network: {networkDevices: [{name: net0, bridge: vmbr0}]}", proxmox},
	{"VSphere", "v1beta1", "network: {devices: [{networkName: a}]}", vSphere},
	{"VSphere", "v1beta2", "network: {devices: [{networkName: a}]}", vSphere},
	{"supervisor", "v1beta1", "className: large", supervisor},
	{"supervisor", "v1beta2", "className: large", supervisor},
}

func templateOf(kind schema.GroupVersionKind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {template: {spec: {%s}}}}", kind.GroupVersion(), kind.Kind, name, spec)
}

// A copy is compared with a template that was written by hand, since a schema adds defaults and drops what it does not know.
func TestEachProvidersCopyPassesItsSchema(t *testing.T) {
	tested := map[schema.GroupVersionKind]bool{}
	for _, p := range copies {
		kind := kindOf(p.provider, p.version)
		tested[kind] = true
		for _, s := range p.shapes {
			t.Run(p.provider+"/"+p.version, func(t *testing.T) {
				c := ownCluster(t, upgrader, kind, p.required+", "+s.before)
				c.add(templateOf(kind, "expected", p.required+", "+s.after))
				c.refuses("", "name the machine image")
				plan := c.mustPlan(s.image)
				if list := testkit.Must(c.resource(kind).List(t.Context(), metav1.ListOptions{})); len(list.Items) != 2 {
					t.Errorf("the request has left %d templates", len(list.Items))
				}
				c.write(plan)

				copied, expected := plan.Steps[0].Object, plan.Steps[0].Object
				expected.Name = "expected"
				if diff := cmp.Diff(c.spec(expected), c.spec(copied)); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		}
	}
	for kind := range tested {
		for _, v := range definition(t, kind).Spec.Versions {
			if v.Served && !tested[kind.GroupKind().WithVersion(v.Name)] {
				t.Errorf("%s is served in %s too", kind.GroupKind(), v.Name)
			}
		}
	}
}

func TestAPoolsImageIsSetOnItsInfrastructure(t *testing.T) {
	c := ownCluster(t, upgrader, kindOf("AWS", "v1beta2"), "instanceType: m5.large, ami: {id: ami-1}")
	c.add(`
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {name: asg}
spec: {minSize: 1, maxSize: 3, awsLaunchTemplate: {ami: {id: ami-1}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: pool}
spec:
  clusterName: prod
  template:
    spec:
      clusterName: prod
      version: ` + oldVersion + `
      bootstrap: {dataSecretName: unused}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: asg}
`)
	plan := c.mustPlan("ami-2")
	step := plan.Steps[slices.IndexFunc(plan.Steps, func(s fleet.Step) bool { return s.Object.Name == "asg" })]
	ami := func() string { return kube.Document(c.spec(step.Object)).Get("awsLaunchTemplate.ami.id") }
	if ami() != "ami-1" {
		t.Errorf("the request has set %s", ami())
	}
	c.write(fleet.Plan{Steps: plan.Steps[:2]})
	c.settle(plan.Steps[1].Object)
	if seen := testkit.Must(c.driver.Observe(t.Context(), c.target, step)); seen.Verdict != fleet.NotStarted {
		t.Errorf("once the control plane is done, the step is %+v", seen)
	}
	c.write(plan)
	if seen := testkit.Must(c.driver.Observe(t.Context(), c.target, step)); ami() != "ami-2" || seen.Verdict != fleet.Done {
		t.Errorf("the pool has %s, and its step is %+v", ami(), seen)
	}
}

// forbid answers 403, as RBAC would, to the operation on those of the cluster's objects for which the expression holds.
func (c *cluster) forbid(operation, resource, expression string) {
	name := c.target.Cluster.Source.Namespace
	for _, manifest := range []string{`
kind: ValidatingAdmissionPolicy
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + name + `}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [` + operation + `], resources: [` + resource + `]}]
  validations: [{expression: "!` + expression + `", reason: Forbidden}]`, `
kind: ValidatingAdmissionPolicyBinding
spec: {policyName: ` + name + `, validationActions: [Deny]}`,
	} {
		object := &unstructured.Unstructured{}
		must(c.t, yaml.Unmarshal([]byte(manifest), &object.Object))
		object.SetAPIVersion("admissionregistration.k8s.io/v1")
		object.SetName(name)
		must(c.t, server.AdminClient().Create(c.t.Context(), object))
	}
}

func TestACopyThatTheServerWouldRefuseIsRefusedAtTheRequest(t *testing.T) {
	kind := kindOf("GCP", "v1beta1")
	c := ownCluster(t, upgrader, kind, "instanceType: n2, image: projects/p/global/images/old")
	c.forbid("CREATE", "gcpmachinetemplates", "object.spec.template.spec.image.endsWith('bad')")
	var refusal error // a policy takes effect after a moment
	must(t, wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, refusal = c.plan(fleet.Images{Default: "bad"}, fleet.Options{})
		return refusal != nil, nil
	}))
	if fault.CodeOf(refusal) != fault.Invalid || !strings.Contains(refusal.Error(), "a dry run of GCPMachineTemplate") {
		t.Errorf("got %v", refusal)
	}
	c.mustPlan("good")

	if published != "" { // only a schema drops a field
		c.driver.ImageFields = machineimage.Kinds{kind.GroupKind(): testkit.Must(machineimage.Declare(kind.Kind, "imgae"))}
		c.refuses("new", "the server would store spec.template.spec.imgae as (unset)")
	}
}

func TestAMissingRightToCopyIsPreflightsBlocker(t *testing.T) {
	c := ownCluster(t, "slipway-observer", kindOf("GCP", "v1beta1"), "instanceType: n2, image: projects/p/global/images/old")
	if got := c.finds(c.mustPlan("new"), fleet.CausePermission); got.Outcome != fleet.Blocker || !strings.Contains(fmt.Sprint(got.Objects), "verb create, resource gcpmachinetemplates") {
		t.Errorf("got %+v", got)
	}
}

func TestAUsersTemplateMustExistAtTheRequestAndAtPreflight(t *testing.T) {
	kind := kindOf("GCP", "v1beta1")
	c := ownCluster(t, upgrader, kind, "instanceType: n2, image: kube-v1-33-5")
	own := fleet.Options{ControlPlaneTemplate: " Mine ", WorkerTemplates: map[string]string{"MD": "mine"}}
	if _, err := c.plan(fleet.Images{}, own); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("got %v", err)
	}
	c.add(templateOf(kind, "mine", "instanceType: n2, image: kube-v1-34-3"))
	plan, err := c.plan(fleet.Images{}, own)
	must(t, err)
	if got := c.finds(plan, fleet.CauseImage); got.Outcome != fleet.Pass {
		t.Errorf("got %+v", got)
	}
	must(t, c.resource(kind).Delete(t.Context(), "mine", metav1.DeleteOptions{}))
	if got := c.finds(plan, fleet.CauseImage); got.Outcome != fleet.Blocker {
		t.Errorf("once it is deleted, got %+v", got)
	}
}
