package machineimage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/kube"
	"slipway/internal/testkit"
)

const (
	uuid1 = "11111111-aaaa-4bbb-8ccc-111111111111"
	uuid2 = "22222222-aaaa-4bbb-8ccc-222222222222"

	azureImageID = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/images/new"
	gallery      = "image: {computeGallery: {gallery: g, name: capi, version: 1.33.5, subscriptionID: s}}"
	market       = "image: {marketplace: {publisher: p, offer: o, sku: s, version: 1.0.0, thirdPartyImage: false}}"
	bareMetal    = "image: {url: 'http://i/old.raw', checksum: 'http://i/SHA256SUMS', checksumType: sha256, format: raw}"
)

var md5, sha256 = strings.Repeat("a", 32), strings.Repeat("b", 64)

// templateOf returns a template with the YAML under spec.template.spec.
func templateOf(spec string) kube.Document {
	var fields map[string]any
	testkit.Check(yaml.Unmarshal([]byte(spec), &fields))
	return kube.Document{"spec": map[string]any{"template": map[string]any{"spec": fields}}}
}

func fieldOf(provider string) Field {
	group := infrastructure
	if path, ok := strings.CutPrefix(provider, "declared "); ok {
		return testkit.Must(Declare("OtherMachineTemplate", path))
	} else if provider == "supervisor" {
		group, provider = "vmware."+group, "VSphere"
	}
	f, _ := Kinds{}.Of(group, provider+"MachineTemplate")
	return f
}

func vm(disks, volumes string) string {
	return fmt.Sprintf("virtualMachineTemplate: {spec: {template: {spec: {domain: {devices: {disks: [%s]}}, volumes: [%s]}}}}", disks, volumes)
}

func TestAnImageIsSetAndWhatCompetesWithItIsCleared(t *testing.T) {
	t.Parallel()
	const (
		workflow = `templateOverride: "env:\n  IMG_URL: '%s'\n  PASSWORD: hunter2\nfirmware:\n  IMG_URL: bios\n"`
		volumes  = "{name: init, cloudInitNoCloud: {}}, {name: drivers, containerDisk: {image: virtio}}, {name: root, containerDisk: {image: 'node:%s'}}"
	)
	for _, c := range []struct{ name, provider, before, image, after string }{
		{"an AMI", "AWS", "{ami: {id: ami-old}, instanceType: m5}", "ami-new", "{ami: {id: ami-new}, instanceType: m5}"},
		{"an AMI where none was pinned", "AWS", "{instanceType: m5}", "ami-new", "{ami: {id: ami-new}, instanceType: m5}"},
		{"a path", "VSphere", "{template: old, numCPUs: 4}", "/dc/vm/My Templates/new", "{template: /dc/vm/My Templates/new, numCPUs: 4}"},
		{"a name", "supervisor", "{imageName: old}", "vmi-new", "{imageName: vmi-new}"},
		{"a reference", "Docker", "customImage: old", "localhost:5000/kindest/node:v1.34.1", "customImage: localhost:5000/kindest/node:v1.34.1"},
		{"a reference", "Dev", "backend: {docker: {customImage: old}}", "new", "backend: {docker: {customImage: new}}"},
		{"a line of the workflow", "Tinkerbell", fmt.Sprintf(workflow, "old"), "new", fmt.Sprintf(workflow, "new")},

		{"by name", "CloudStack", "template: {name: old}", "new", "template: {name: new}"},
		{"by ID", "CloudStack", "template: {id: " + uuid1 + "}", uuid2, "template: {id: " + uuid2 + "}"},
		{"by both", "CloudStack", "template: {name: old, id: old-id}", "new", "template: {name: new}"},
		{"by name", "Nutanix", "image: {type: name, name: old}", "new", "image: {type: name, name: new}"},
		{"by UUID", "Nutanix", "image: {type: uuid, uuid: " + uuid1 + "}", strings.ToUpper(uuid2), "image: {type: uuid, uuid: " + uuid2 + "}"},
		{"from name to UUID", "Nutanix", "image: {type: name, name: old}", uuid2, "image: {type: uuid, uuid: " + uuid2 + "}"},
		{"in place of a lookup", "Nutanix", "imageLookup: {baseOS: ubuntu, format: '{{.K8sVersion}}'}", "new", "image: {type: name, name: new}"},

		{"by name", "OpenStack", "image: {filter: {name: old, tags: [gold, k8s-1.33]}}", "new", "image: {filter: {name: new, tags: [gold]}}"},
		{"from tags to name", "OpenStack", "image: {filter: {tags: [stable]}}", "new", "image: {filter: {name: new}}"},
		{"by tags", "OpenStack", "image: {filter: {tags: [a]}}", "Tags: a, b", "image: {filter: {tags: [a, b]}}"},
		{"from name to ID", "OpenStack", "image: {filter: {name: old, tags: [a]}}", uuid2, "image: {id: " + uuid2 + "}"},
		{"by reference", "OpenStack", "image: {imageRef: {name: old}}", "new", "image: {imageRef: {name: new}}"},

		{"in place of a family", "GCP", "imageFamily: projects/p/global/images/family/old", "projects/p/global/images/new", "image: projects/p/global/images/new"},
		{"a family", "GCP", "imageFamily: projects/p/global/images/family/old", "new", "imageFamily: projects/p/global/images/family/new"},
		{"a name alone", "GCP", "{image: projects/p/global/images/old, imageFamily: f}", "new", "image: projects/p/global/images/new"},

		{"an ID where none was pinned", "Azure", "vmSize: D2", azureImageID, "{vmSize: D2, image: {id: " + azureImageID + "}}"},
		{"an ID in place of the marketplace", "Azure", market, azureImageID, "image: {id: " + azureImageID + "}"},
		{"a version", "Azure", gallery, "v1.34.1", strings.Replace(gallery, "1.33.5", "1.34.1", 1)},
		{"another image of a gallery", "Azure", gallery, "g/other/1.34.1", strings.Replace(gallery, "capi, version: 1.33.5", "other, version: 1.34.1", 1)},
		{"a shared gallery", "Azure", "image: {sharedGallery: {gallery: g, name: a, version: 1.33.5}}", "g/b/1.34.1", "image: {sharedGallery: {gallery: g, name: b, version: 1.34.1}}"},
		{"a URN in place of a gallery", "Azure", gallery, "p:o:s:latest", "image: {marketplace: {publisher: p, offer: o, sku: s, version: latest}}"},

		{"a sum", "Metal3", bareMetal, "http://i/new.raw  MD5:" + strings.ToUpper(md5), "image: {url: 'http://i/new.raw', checksum: " + md5 + ", checksumType: md5, format: raw}"},
		{"a sum's URL and another format", "Metal3", bareMetal, "http://i/new.qcow2 http://i/new.sha512", "image: {url: 'http://i/new.qcow2', checksum: 'http://i/new.sha512', checksumType: sha512, format: qcow2}"},
		{"a sum beside the image", "Metal3", "image: {url: 'http://i/old', checksum: 'http://i/old.md5'}", "http://i/new", "image: {url: 'http://i/new', checksum: 'http://i/new.md5'}"},
		{"OCI, which needs no sum", "Metal3", "image: {url: 'http://i/old', checksum: " + md5 + ", checksumType: md5}", "oci://r/new", "image: {url: 'oci://r/new'}"},

		{"a number", "Proxmox", "{templateID: 9000, sourceNode: a}", "9001", "{templateID: 9001, sourceNode: a}"},
		{"a number in place of tags", "Proxmox", "{templateSelector: {matchTags: [a], matchPolicy: exact}, sourceNode: a}", "9001", "{templateID: 9001, sourceNode: a}"},
		{"tags", "Proxmox", "templateSelector: {matchTags: [a], matchPolicy: exact}", "tags:a;b", "templateSelector: {matchTags: [a, b], matchPolicy: exact}"},
		{"a name", "HCloud", "imageName: old", "new", "imageName: new"},
		{"a URL", "HCloud", "{imageURL: 'oci://r/old', imageURLCommand: c}", "oci://r/new", "{imageURL: 'oci://r/new', imageURLCommand: c}"},

		{"the first disk", "Kubevirt", vm("{name: init}, {name: drivers, cdrom: {}}, {name: root}", fmt.Sprintf(volumes, "old")), "node:new",
			vm("{name: init}, {name: drivers, cdrom: {}}, {name: root}", fmt.Sprintf(volumes, "new"))},
		{"by bootOrder", "Kubevirt", vm("{name: drivers}, {name: root, bootOrder: 1}", fmt.Sprintf(volumes, "old")), "node:new",
			vm("{name: drivers}, {name: root, bootOrder: 1}", fmt.Sprintf(volumes, "new"))},

		{"text", "declared image.name", "image: {name: old}", "new", "image: {name: new}"},
		{"a number", "declared .spec.template.spec.imageID", "imageID: 1", "2", "imageID: 2"},
		{"in a list", "declared template.spec.disks[1].image", "disks: [{size: 1}, {image: old}]", "new", "disks: [{size: 1}, {image: new}]"},
	} {
		t.Run(c.provider+" "+c.name, func(t *testing.T) {
			field, object := fieldOf(c.provider), templateOf(c.before)
			changes, pin, err := field.Changes(object, c.image)
			if err != nil {
				t.Fatal(err)
			}
			for _, change := range changes {
				if got := Get(object, change.Field); got != change.Old {
					t.Errorf("%s holds %q, and the plan says %q", change.Field, got, change.Old)
				}
				testkit.Check(Apply(object, change))
			}
			if diff := cmp.Diff(templateOf(c.after), object); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if changes[0].New == "" || pin.Image == "" || strings.Contains(fmt.Sprint(changes), "hunter2") {
				t.Errorf("the changes %v pin %q", changes, pin.Image)
			}
			if again, _, err := field.Changes(object, c.image); len(again) > 0 || err != nil {
				t.Errorf("the same image again gives %v, %v", again, err)
			}
		})
	}
}

func TestAValueThatCannotBeAnImageOfTheFieldIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ provider, spec, image, want string }{
		{"AWS", "ami: {id: ami-1}", "ubuntu-2404", "the ID of an AMI"},
		{"AWS", "ami: text", "ami-1", "has no place for spec.template.spec.ami.id"},
		{"VSphere", "template: a", "ami-0123456789abcdef0", "takes a name"},
		{"VSphere", "template: a", "a\nb", "cannot hold"},
		{"supervisor", "imageName: a", "/dc/vm/a", "no inventory path"},
		{"Docker", "{}", "Not An Image", "a container image"},
		{"Kubevirt", vm("", "{name: a, containerDisk: {image: a}}"), "https://i/a.qcow2", "a container image"},
		{"OpenStack", "image: {id: " + uuid1 + "}", "ubuntu", "image.id takes a UUID"},
		{"OpenStack", "image: {imageRef: {name: a}}", "Ubuntu 24", "a Kubernetes object"},
		{"Nutanix", "image: {type: uuid, uuid: " + uuid1 + "}", "ubuntu", "image.uuid takes a UUID"},
		{"CloudStack", "template: {id: " + uuid1 + "}", "ubuntu", "template.id takes a UUID"},
		{"GCP", "{}", "ubuntu", "projects/PROJECT"},
		{"GCP", "image: projects/p/global/images/a", "two words", "projects/PROJECT"},
		{"Azure", "{}", "1.34.1", "GALLERY/NAME/VERSION"},
		{"Azure", gallery, "ubuntu-2404", "GALLERY/NAME/VERSION"},
		{"HCloud", "imageName: a", "oci://r/a", "imageName takes a name"},
		{"HCloud", "imageURL: 'oci://r/a'", "ubuntu", "imageURL takes a URL"},
		{"Proxmox", "{templateID: 1, sourceNode: a}", "ubuntu", "a whole number"},
		{"Proxmox", "{templateID: 1, sourceNode: a}", "4294967296", "a whole number"},
		{"Proxmox", "{templateID: 1, sourceNode: a}", "-5", "a whole number"},
		{"Proxmox", "templateSelector: {matchTags: [a]}", "9001", "no sourceNode"},
		{"Metal3", bareMetal, "ubuntu", "takes a URL"},
		{"Metal3", bareMetal, "http://i/new.raw", "its checksum must move with its URL"},
		{"Metal3", bareMetal, "http://i/new.raw abc", "MD5, SHA-256 or SHA-512"},
		{"Metal3", bareMetal, "http://i/new.raw md5:" + sha256, "MD5, SHA-256 or SHA-512"},
		{"Metal3", "image: {url: 'http://i/old', checksum: " + sha256 + "}", "http://i/new " + sha256, "the old image's"},
		{"Tinkerbell", `templateOverride: "IMG_URL: old"`, "a b", "cannot hold"},
		{"Tinkerbell", `templateOverride: "IMG_URL: http://i/old"`, "ubuntu", "takes a URL"},
		{"declared imageID", "imageID: 1", "ubuntu", "a whole number"},
	} {
		if changes, _, err := fieldOf(c.provider).Changes(templateOf(c.spec), c.image); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q for %s %s: got %v and %v, want %q", c.image, c.provider, c.spec, changes, err, c.want)
		}
	}
}

func TestWhatATemplateSaysOfItsImage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		provider, spec string
		want           Pin
	}{
		{"AWS", "{instanceType: m7g.large, imageLookupBaseOS: flatcar}", Pin{Lookup: "flatcar", Platform: "arm64"}},
		{"AWS", "{instanceType: m5.xlarge}", Pin{}},
		{"AWS", "{instanceType: i4i.xlarge}", Pin{}},
		{"AWS", "{instanceType: g5.xlarge}", Pin{Platform: "GPU"}},
		{"AWS", "{instanceType: inf2.xlarge}", Pin{Platform: "GPU"}},
		{"AWS", "{instanceType: trn1n.32xlarge}", Pin{Platform: "GPU"}},
		{"AWS", "{instanceType: g5g.xlarge}", Pin{Platform: "arm64"}},
		{"Azure", "vmSize: Standard_NC6s_v3", Pin{Platform: "GPU"}},
		{"GCP", "guestAccelerators: [{type: nvidia-tesla-t4, count: 1}]", Pin{Platform: "GPU"}},
		{"GCP", "instanceType: a2-highgpu-1g", Pin{Platform: "GPU"}},
		{"GCP", "{instanceType: n2-standard-4, guestAccelerators: []}", Pin{}},
		{"VSphere", "{template: a, pciDevices: [{deviceId: 7864, vendorId: 4318}]}", Pin{Image: "a", Value: "a", Platform: "GPU"}},
		{"AWS", "imageLookupFormat: fixed-*", Pin{Image: "fixed-*", Value: "fixed-*"}},
		{"Azure", "osDisk: {osType: Windows}", Pin{Platform: "Windows"}},
		{"Azure", gallery, Pin{Image: "g/capi/1.33.5", Value: "1.33.5"}},
		{"Proxmox", "templateSelector: {matchTags: [a, b]}", pinOf("tags:a,b")},
		{"Metal3", "customDeploy: {method: m}", Pin{Unknown: "is provisioned by its customDeploy, and names no image"}},
		{"Kubevirt", vm("{name: root}, {name: b}", "{name: b, containerDisk: {image: virtio}}, {name: root, dataVolume: {name: d}}"), Pin{Unknown: "does not boot from a containerDisk"}},
		{"Tinkerbell", "templateOverride: other", Pin{Unknown: "has no IMG_URL in its templateOverride"}},
		{"declared none", "{}", Pin{Assumed: "pins none, by the config's machineTemplates"}},
		{"declared typo", "{}", Pin{Assumed: "has nothing in spec.template.spec.typo, which the config's machineTemplates names"}},
		{"declared image", "image: {password: a}", Pin{Unknown: "has neither text nor a number in spec.template.spec.image, which the config's machineTemplates names"}},
	} {
		if got := fieldOf(c.provider).Read(templateOf(c.spec)); got != c.want {
			t.Errorf("%s %s: got %+v, want %+v", c.provider, c.spec, got, c.want)
		}
	}
}

func TestAKindIsKnownOnlyInItsOwnGroup(t *testing.T) {
	t.Parallel()
	if _, known := (Kinds{}).Of("infrastructure.example.com", "AWSMachineTemplate"); known {
		t.Error("another group's AWSMachineTemplate is taken for AWS's")
	}
}
