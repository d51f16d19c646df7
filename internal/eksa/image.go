package eksa

import (
	"cmp"
	"context"
	"strings"

	"slipway/internal/capi"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// imageFields lists where each provider's machine config can pin an image.
var imageFields = map[string][]string{
	"CloudStackMachineConfig": {"spec.template.name", "spec.template.id"},
	"NutanixMachineConfig":    {"spec.image.name", "spec.image.uuid"},
	"TinkerbellMachineConfig": {"spec.osImageURL"},
	"VSphereMachineConfig":    {"spec.template"},
}

// namesTheMinor holds the fields in which the controller wants to find the minor. No webhook checks that, so no dry run would.
var namesTheMinor = map[string]bool{"spec.template.name": true, "spec.image.name": true, "spec.osImageURL": true}

var separators = strings.NewReplacer(".", "", "-", "", "_", "")

// reimage returns what gives one group a new image: a copy of its machine config, since editing that would start a roll of its own.
func (o owner) reimage(p *capi.Planner, user, path string, g group, image string) (capi.Edit, error) {
	if g.Machines.Name == "" && image == "" {
		return capi.Edit{}, nil // the bundle picks it
	}
	config := capi.Template{
		APIGroup: capi.EKSAnywhereClusters.Group, Kind: g.Machines.Kind, Namespace: o.Meta.Namespace, Name: g.Machines.Name, Fields: imageFields[g.Machines.Kind],
	}
	minor := strings.TrimPrefix(p.Request.Version.Series(), "v")
	step, err := p.Reimage(user, config, image, cmp.Or(g.Pin, o.Spec.Version) != minor)
	if step == nil {
		return capi.Edit{}, err
	}
	if image = step.Changes[0].New; namesTheMinor[step.Changes[0].Field] && !strings.Contains(separators.Replace(image), separators.Replace(minor)) {
		return capi.Edit{}, fleet.Errorf(fleet.Invalid, "EKS Anywhere would refuse the image %q for %s: its name must contain %s", fleet.Quote(image), user, minor)
	}
	step.Title = "Copy the machine config of " + user
	return capi.Edit{Copy: step, Changes: []fleet.Change{{Field: path + ".machineGroupRef.name", Old: g.Machines.Name, New: step.Object.Name}}}, nil
}

type datacenter struct {
	Spec struct {
		Image string `json:"osImageURL"`
	} `json:"spec"`
}

// sharedImage returns the image that Tinkerbell's datacenter config gives all machines, or "".
func sharedImage(ctx context.Context, client *kube.Client, c cluster) (string, error) {
	const kind = "TinkerbellDatacenterConfig"
	if c.Spec.Datacenter.Kind != kind {
		return "", nil
	}
	var config datacenter
	resource, err := client.ResourceOf(ctx, capi.EKSAnywhereClusters.Group, kind, capi.EKSAnywhereClusters.Version)
	if err == nil {
		config, err = kube.Get[datacenter](ctx, client, kube.Query{Resource: resource, Namespace: c.Meta.Namespace, Name: c.Spec.Datacenter.Name})
	}
	if fleet.CodeOf(err) == fleet.NotFound {
		return "", nil
	}
	return config.Spec.Image, err
}
