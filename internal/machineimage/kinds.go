package machineimage

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
)

const (
	infrastructure = "infrastructure.cluster.x-k8s.io"
	anywhere       = "anywhere.eks.amazonaws.com"

	inTemplate = "spec.template.spec."
	inSpec     = "spec."
)

func (f Field) under(root string) Field {
	f.root = root
	return f
}

// builtIn is keyed by group too, since vSphere has two kinds of one name.
var builtIn = Kinds{
	{Group: infrastructure, Kind: "AWSMachineTemplate"}:        aws.under(inTemplate),
	{Group: infrastructure, Kind: "AzureMachineTemplate"}:      azure.under(inTemplate),
	{Group: infrastructure, Kind: "CloudStackMachineTemplate"}: cloudStack.required().under(inTemplate),
	{Group: infrastructure, Kind: "DevMachineTemplate"}:        docker.under(inTemplate + "backend.docker."),
	{Group: infrastructure, Kind: "DockerMachineTemplate"}:     docker.under(inTemplate),
	{Group: infrastructure, Kind: "GCPMachineTemplate"}:        gcp.under(inTemplate),
	{Group: infrastructure, Kind: "HCloudMachineTemplate"}:     hetzner.required().under(inTemplate),
	{Group: infrastructure, Kind: "KubevirtMachineTemplate"}:   kubeVirt.under(inTemplate + "virtualMachineTemplate.spec.template.spec."),
	{Group: infrastructure, Kind: "Metal3MachineTemplate"}:     metal3.required().under(inTemplate),
	{Group: infrastructure, Kind: "NutanixMachineTemplate"}:    nutanix.under(inTemplate),
	{Group: infrastructure, Kind: "OpenStackMachineTemplate"}:  openStack.required().under(inTemplate),
	{Group: infrastructure, Kind: "ProxmoxMachineTemplate"}:    proxmox.required().under(inTemplate),
	{Group: infrastructure, Kind: "TinkerbellMachineTemplate"}: tinkerbell.under(inTemplate),
	{Group: infrastructure, Kind: "VSphereMachineTemplate"}:    vSphere.required().under(inTemplate),

	{Group: "vmware." + infrastructure, Kind: "VSphereMachineTemplate"}: supervisor.required().under(inTemplate),

	{Group: infrastructure, Kind: "AWSMachinePool"}:        aws.under(inSpec + "awsLaunchTemplate."),
	{Group: infrastructure, Kind: "AWSManagedMachinePool"}: eksNodeGroup.under(inSpec),
	{Group: infrastructure, Kind: "AzureMachinePool"}:      azure.under(inSpec + "template."),
	{Group: infrastructure, Kind: "DockerMachinePool"}:     docker.under(inSpec + "template."),
	{Group: infrastructure, Kind: "GCPMachinePool"}:        gcp.under(inSpec),

	{Group: anywhere, Kind: "CloudStackMachineConfig"}: cloudStack.under(inSpec),
	{Group: anywhere, Kind: "NutanixMachineConfig"}:    nutanix.under(inSpec),
	{Group: anywhere, Kind: "TinkerbellMachineConfig"}: single("osImageURL", aURL).under(inSpec),
	{Group: anywhere, Kind: "VSphereMachineConfig"}:    vSphere.under(inSpec),
}

// Kinds holds the fields that the config declares. The zero value knows those that are built in.
type Kinds map[schema.GroupKind]Field

// Of returns the field of a kind. The config wins over what is built in.
func (k Kinds) Of(group, kind string) (Field, bool) {
	for _, kinds := range []Kinds{k, builtIn} {
		for known, f := range kinds {
			if known.Group == group && strings.EqualFold(known.Kind, kind) {
				return f, true
			}
		}
	}
	return Field{}, false
}

// Settable reports whether Slipway can give objects of the kind an image.
func (k Kinds) Settable(group, kind string) bool {
	f, _ := k.Of(group, kind)
	return f.Settable()
}

var fieldPath = regexp.MustCompile(`^([\w-]+(\[(name=[\w.-]+|\d{1,2})\])?\.)*[\w-]+$`)

// Declare parses an imageField from the config: "none", a path from the object's root, or a path within the machine's spec.
func Declare(kind, typed string) (Field, error) {
	path := strings.TrimPrefix(strings.TrimSpace(typed), ".")
	switch {
	case path == "":
		return Field{}, errors.New("a path such as image.name is required, or none")
	case strings.EqualFold(path, "none"):
		return Field{read: func(*spec) Pin { return Pin{Assumed: "pins none, by the config's machineTemplates"} }}, nil
	case !fieldPath.MatchString(path):
		return Field{}, fmt.Errorf("%q is not a path such as image.name, disks[0].image or volumes[name=root].image", display.Sanitize(typed))
	case strings.HasPrefix(path, inSpec):
	case strings.HasPrefix(inSpec+path, inTemplate), !strings.HasSuffix(strings.ToLower(kind), "template"):
		path = inSpec + path
	default:
		path = inTemplate + path
	}
	return declared(path), nil
}

// declared returns the Field for a path, which keeps the value's current type. Only a dry run can tell whether the path is in the schema.
func declared(path string) Field {
	read := func(s *spec) Pin {
		switch s.object.Value(path).(type) {
		case map[string]any, []any, bool:
			return Pin{Unknown: "has neither text nor a number in " + path + ", which the config's machineTemplates names"}
		}
		if !s.has(path) {
			return Pin{Assumed: "has nothing in " + path + ", which the config's machineTemplates names"}
		}
		return pinOf(s.get(path))
	}
	return Field{read: read, write: func(s *spec, image string) error {
		if _, isText := s.object.Value(path).(string); isText || !s.has(path) {
			s.set(path, image)
			return nil
		}
		return s.setNumber(path, image)
	}}
}

func (s *spec) setNumber(field, image string) error {
	if !aNumber.fits(image) {
		return unfit("%s takes %s", field, aNumber.name)
	}
	s.setJSON(field, image)
	return nil
}
