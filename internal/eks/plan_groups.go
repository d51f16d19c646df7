package eks

import (
	"cmp"
	"context"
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

// orderedGroups returns those that the request puts first, and then the rest by name.
func (p *planner) orderedGroups() []group {
	rank := func(g group) uint { return uint(p.indexIn(p.request.Order, g)) } // as a uint, -1 sorts last
	return slices.SortedStableFunc(slices.Values(p.groups), func(g, h group) int { return cmp.Compare(rank(g), rank(h)) })
}

func (p *planner) planGroups(ctx context.Context) error {
	for _, g := range p.orderedGroups() {
		if err := p.planGroup(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

// planGroup brings a group up to the target minor.
func (p *planner) planGroup(ctx context.Context, g group) error {
	named, err := p.named(g)
	template := cmp.Or(named, p.request.Targets[g.ref.String()].TemplateVersion) // only for a custom AMI
	owner, unknown := p.ownerOf(g.resource).Tool, g.minorUnknown(p.nodes)
	switch behind := minorOf(p.to) - g.minor(p.nodes); {
	case err != nil:
		return err
	case g.stuckOnAL2(p.to):
		p.warn("%s is left out, since it runs Amazon Linux 2. The upgrade ends only once you have replaced it", g.ref)
		return nil
	case behind <= 0 && unknown && (named != "" || fleet.CompareReleases(template, g.LaunchTemplateVersion) > 0): // trust whoever names a version
	case behind <= 0 && unknown:
		p.warn("%s is left out, though nothing tells whether its custom AMI is for %s. If it is not, name a version of its launch template", g.ref, p.to)
		return nil
	case behind <= 0 && named != "":
		return p.patchGroup(ctx, g, named)
	case behind <= 0:
		return nil
	case owner != "" && !g.Custom() && g.Version == p.to:
		p.warn("%s is at %s and still has older Nodes, so there is no value to change. The upgrade ends only once you have replaced them", g.ref, p.to)
		return nil
	case behind > 1:
		p.warn("%s goes from v1.%d straight to %s: EKS updates a group only to its cluster's version, on new Nodes", g.ref, g.minor(p.nodes), p.to)
	}

	changes := []fleet.Change{{Field: versionField, Old: g.Version, New: p.to}}
	if g.Custom() {
		changes = []fleet.Change{{Field: templateField, Old: g.LaunchTemplateVersion, New: cmp.Or(template, laterTemplate)}}
		if owner != "" && template == "" { // the apply that sets the AMI also makes the version
			p.plan.UnknownImages = append(p.plan.UnknownImages, fleet.UnknownImage{Of: g.ref.String(), Why: "you will set it with " + string(owner), Trusted: true})
		} else if err := p.checkTemplate(ctx, g, template); err != nil {
			return err
		}
	} else if named != "" {
		changes = append(changes, fleet.Change{Field: releaseField, Old: g.Release, New: named})
	}
	return p.changeGroup(fleet.Step{Phase: fleet.PhaseWorkers, Title: "Upgrade the node group " + g.Name, Changes: changes}, g)
}

// changeGroup adds a group's step, by force if the request says so.
func (p *planner) changeGroup(step fleet.Step, g group) error {
	if p.indexIn(p.options.Force, g) >= 0 {
		if p.ownerOf(g.resource).Tool == fleet.ClusterAPI {
			return fault.Errorf(fault.Invalid, "Cluster API cannot force the update of %s: leave it out of force", g.ref)
		}
		step.Title += ", by force"
		step.Changes = append(step.Changes, fleet.Change{Field: fleet.ForceField, Old: "false", New: "true"})
		p.warn("%s is forced: EKS ends its pods even where a disruption budget forbids that", g.ref)
	}
	p.change(step, g.resource)
	return nil
}

// checkTemplate validates a launch template version now, before the control plane is upgraded.
func (p *planner) checkTemplate(ctx context.Context, g group, version string) error {
	if p.rehearsal {
		return nil // the request will name one
	}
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
