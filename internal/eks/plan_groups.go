package eks

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// lastAL2 is the last minor for which EKS built AMIs on Amazon Linux 2.
const lastAL2 = 32

func (g group) stuckOnAL2(target string) bool {
	return strings.HasPrefix(g.AMIType, "AL2_") && minorOf(target) > lastAL2
}

func (p *planner) planGroups(ctx context.Context) error {
	groups := slices.Clone(p.groups)
	rank := func(g group) uint { return uint(p.indexIn(p.request.Order, g)) } // as a uint, -1 sorts last
	slices.SortStableFunc(groups, func(g, h group) int { return cmp.Compare(rank(g), rank(h)) })

	templated := slices.Sorted(maps.Keys(p.options.LaunchTemplates))
	for _, g := range groups {
		var template string
		if i := p.indexIn(templated, g); i >= 0 {
			template = p.options.LaunchTemplates[templated[i]]
		}
		change := fleet.Change{Field: versionField, Old: g.Version, New: p.to}
		owner := p.ownerOf(g.resource).Tool
		unknown := g.empty(p.nodes) && g.ami.minor() == 0
		switch behind := minorOf(p.to) - g.minor(p.nodes); {
		case template != "" && !g.Custom():
			return fault.Errorf(fault.Invalid, "EKS picks the AMI of %s, so it takes no launch template version", g.ref)
		case g.stuckOnAL2(p.to):
			p.warn("%s is left out, since it runs Amazon Linux 2. The upgrade ends only once you have replaced it", g.ref)
			continue
		case behind <= 0 && unknown && template != "": // trust a user who names a version
		case behind <= 0 && unknown:
			p.warn("%s is left out, though nothing tells whether its custom AMI is for %s. If it is not, name a version of its launch template", g.ref, p.to)
			continue
		case behind <= 0 && template != "":
			return fault.Errorf(fault.Invalid, "%s already runs %s, and another launch template version could be a downgrade: leave it out", g.ref, p.to)
		case behind <= 0:
			continue
		case owner != "" && !g.Custom() && g.Version == p.to:
			p.warn("%s is at %s and still has older Nodes, so there is no value to change. The upgrade ends only once you have replaced them", g.ref, p.to)
			continue
		case behind > 1:
			p.warn("%s goes from v1.%d straight to %s: EKS updates a group only to its cluster's version, on new Nodes", g.ref, g.minor(p.nodes), p.to)
		}
		if g.Custom() {
			change = fleet.Change{Field: templateField, Old: g.LaunchTemplateVersion, New: cmp.Or(template, laterTemplate)}
			if owner != "" && template == "" { // the apply that sets the AMI also makes the version
				p.plan.UnknownImages = append(p.plan.UnknownImages, fleet.UnknownImage{Of: g.ref.String(), Why: "you will set it with " + string(owner), Trusted: true})
			} else if err := p.checkTemplate(ctx, g, template); err != nil {
				return err
			}
		}

		step := fleet.Step{Phase: fleet.PhaseWorkers, Title: "Upgrade the node group " + g.Name, Changes: []fleet.Change{change}}
		if p.indexIn(p.options.Force, g) >= 0 {
			if owner == fleet.ClusterAPI {
				return fault.Errorf(fault.Invalid, "Cluster API cannot force the update of %s: leave it out of force", g.ref)
			}
			step.Title += ", by force"
			step.Changes = append(step.Changes, fleet.Change{Field: fleet.ForceField, Old: "false", New: "true"})
			p.warn("%s is forced: EKS ends its pods even where a disruption budget forbids that", g.ref)
		}
		p.change(step, g.resource)
	}
	return nil
}

// checkTemplate validates a launch template version now, before the control plane is upgraded.
func (p *planner) checkTemplate(ctx context.Context, g group, version string) error {
	if version == "" {
		return fault.Errorf(fault.Invalid, "%s has a custom AMI: make a version of its launch template %s with an AMI for %s, and name that version in the request",
			g.ref, g.LaunchTemplate, p.to)
	}
	if fleet.CompareBuilds(version, g.LaunchTemplateVersion) < 0 {
		return fault.Errorf(fault.Invalid, "%s has version %s of its launch template, so %s could be a downgrade: make a new version", g.ref, g.LaunchTemplateVersion, version)
	}
	present, err1 := p.api.ami(ctx, g, g.LaunchTemplateVersion)
	next, err2 := p.api.ami(ctx, g, version)
	switch err := cmp.Or(err1, err2); {
	case err != nil:
		return err
	case next.id == "":
		return fault.Errorf(fault.Invalid, "the launch template %s has no version %s that names an AMI", g.LaunchTemplate, version)
	case next.id == present.id:
		return fault.Errorf(fault.Invalid, "version %s of the launch template %s has the AMI that %s already runs, %s", version, g.LaunchTemplate, g.ref, next.id)
	}
	p.plan.Images = append(p.plan.Images, fleet.Image{Of: g.ref.String(), Name: next.String()})
	return nil
}
