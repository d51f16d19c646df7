package anywhere

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Provider is "vsphere", "cloudstack", "nutanix" or "tinkerbell".
type Provider string

// provider holds one provider's kinds and JSON formats. Each format takes the image as its argument.
type provider struct {
	prefix    string   // the prefix of its kinds
	imagePath []string // in a machine config
	config    string   // a machine config's spec
	machine   string   // a machine template's spec.template.spec
}

var providers = map[Provider]provider{
	"vsphere": {
		"VSphere", []string{"spec", "template"},
		`{"template":%q,"osFamily":"ubuntu","numCPUs":4,"memoryMiB":8192,"datastore":"ssd","folder":"eksa","resourcePool":"*/Resources"}`,
		`{"template":%q}`,
	},
	"cloudstack": {
		"CloudStack", []string{"spec", "template", "name"},
		`{"template":{"name":%q},"computeOffering":{"name":"large"}}`,
		`{"template":{"name":%q}}`,
	},
	"nutanix": {
		"Nutanix", []string{"spec", "image", "name"},
		`{"image":{"type":"name","name":%q},"osFamily":"ubuntu","vcpuSockets":4,"vcpusPerSocket":1,"memorySize":"8Gi","systemDiskSize":"40Gi",
		  "cluster":{"type":"name","name":"prism"},"subnet":{"type":"name","name":"nodes"}}`,
		`{"image":{"type":"name","name":%q}}`,
	},
	"tinkerbell": {
		"Tinkerbell", []string{"spec", "osImageURL"},
		`{"osImageURL":%q,"osFamily":"ubuntu","hardwareSelector":{"type":"node"}}`,
		`{"templateOverride":"tasks:\n- actions:\n  - environment:\n      IMG_URL: %s\n"}`,
	},
}

func (p provider) configKind() string   { return p.prefix + "MachineConfig" }
func (p provider) templateKind() string { return p.prefix + "MachineTemplate" }

// TemplateKind returns the kind of the provider's machine templates.
func (p Provider) TemplateKind() string { return providers[p].templateKind() }

// Image returns the usual image for a version's minor, such as ubuntu-2204-kube-1-33.
func (p Provider) Image(version string) string {
	name := "ubuntu-2204-kube-" + strings.ReplaceAll(minorOf(version), ".", "-")
	if p == "tinkerbell" {
		return "https://images.invalid/" + name + ".gz"
	}
	return name
}

// MachineSpec returns the spec.template.spec of a machine template that boots the image, or nil
// if no provider here has that kind.
func MachineSpec(templateKind, image string) json.RawMessage {
	for _, p := range providers {
		if p.templateKind() == templateKind {
			return fmt.Appendf(nil, p.machine, image)
		}
	}
	return nil
}

// image returns a machine config's image name, or "" if it has none, as when it gives an ID instead.
func (p provider) image(config *unstructured.Unstructured) string {
	image, _, _ := unstructured.NestedString(config.Object, p.imagePath...)
	return image
}

var separators = regexp.MustCompile(`[^a-z0-9]+`)

// imageMatches is EKS Anywhere's check that an image's name contains the minor.
func imageMatches(image, minor string) bool {
	bare := strings.NewReplacer(".", "", "-", "", "_", "").Replace
	return image == "" || strings.Contains(bare(image), bare(minor))
}

// ensureTemplate returns the name of a machine template with that image for the owner, and creates it if needed.
func (s *Simulator) ensureTemplate(ctx context.Context, owner, image string) (string, error) {
	first := s.installed.first[owner]
	if image == first.image {
		return first.template.Name, nil
	}
	name := strings.TrimSuffix(separators.ReplaceAllString(strings.ToLower(owner+"-"+image), "-"), "-")
	templates := s.templates(first.template.Kind)
	if _, err := templates.client.Get(ctx, name, metav1.GetOptions{}); err == nil || ignoreNotFound(err) != nil {
		return name, err
	}
	source, err := decode[struct {
		Metadata metav1.ObjectMeta
		Spec     json.RawMessage
	}](templates.client.Get(ctx, first.template.Name, metav1.GetOptions{}))
	if err != nil {
		return "", err
	}
	spec := string(source.Spec)
	if machine := MachineSpec(first.template.Kind, image); machine != nil {
		spec = fmt.Sprintf(`{"template":{"spec":%s}}`, machine)
	}
	_, err = templates.create(ctx, metav1.ObjectMeta{Name: name, Labels: source.Metadata.Labels, OwnerReferences: source.Metadata.OwnerReferences}, spec)
	return name, err
}
