package eksa

import (
	"cmp"
	"context"
	"strings"

	"slipway/internal/capi"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// minorInImageName lists the kinds whose image name must contain the minor, unless it is a UUID.
// Only the controller checks this, so a dry run would not catch it.
var minorInImageName = map[string]bool{"CloudStackMachineConfig": true, "NutanixMachineConfig": true, "TinkerbellMachineConfig": true}

var separators = strings.NewReplacer(".", "", "-", "", "_", "")

// reimage returns the edit that switches a group to a machine config with the new image. Editing the current config would start a roll at once.
func (o owner) reimage(p *capi.Planner, m capi.Machines, path string, g group) (capi.Edit, error) {
	if g.Machines.Name == "" && m.NamesTemplate() {
		return capi.Edit{}, fault.Errorf(fault.Invalid, "%s has no machineGroupRef, so it takes no machine config", m.Name)
	} else if g.Machines.Name == "" && m.Image+p.Request.Images.Default == "" {
		return capi.Edit{}, nil // the bundle picks it
	}
	minor := strings.TrimPrefix(p.Request.Version.Series(), "v")
	m.Template = o.configOf(g)
	m.Moves = cmp.Or(g.Pin, o.Spec.Version) != minor
	next, err := p.Reimage(m)
	switch {
	case next.Template == "" || err != nil:
		return capi.Edit{}, err
	case next.Image == "" && !m.Moves:
		return capi.Edit{}, fault.Errorf(fault.Invalid,
			"%s keeps its version, and Slipway sees no new image in %s, so it could not tell whether EKS Anywhere replaces the machines", m.Name, next.Template)
	case next.Image != "" && next.Image != capi.PlaceholderImage && minorInImageName[g.Machines.Kind] && !machineimage.IsUUID(next.Image) && !strings.Contains(separators.Replace(next.Image), separators.Replace(minor)):
		return capi.Edit{}, fault.Errorf(fault.Invalid, "EKS Anywhere would refuse the image %q for %s: its name must contain %s", display.Sanitize(next.Image), m.Name, minor)
	case next.Copy != nil:
		next.Copy.Title = "Copy the machine config of " + m.Name
	}
	switched := fleet.Change{Field: path + ".machineGroupRef.name", Old: g.Machines.Name, New: next.Template}
	return capi.Edit{Copy: next.Copy, Changes: []fleet.Change{switched}, Reimages: next.Image != "" && !m.Unreached}, nil
}

// sharedImage returns the image that Tinkerbell's datacenter config gives all machines, or "".
func sharedImage(ctx context.Context, client *kube.Client, c cluster) (string, error) {
	const kind = "TinkerbellDatacenterConfig"
	if c.Spec.Datacenter.Kind != kind {
		return "", nil
	}
	config, err := read[machineConfig](ctx, client, kind, c.Meta.Namespace, c.Spec.Datacenter.Name)
	return config.Spec.Image, fault.IgnoreNotFound(err)
}
