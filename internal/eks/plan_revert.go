package eks

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func (p *planner) reverts() bool { return len(p.request.Revert) > 0 }

// planRevert takes each group back to the image that it had, the last changed first. It never changes the control plane.
func (p *planner) planRevert(ctx context.Context) error {
	if p.cluster.Version != p.to {
		return fault.Errorf(fault.Conflict, "%s has gone from %s to %s since, and a revert stays within one minor", p.known.Name, p.to, p.cluster.Version)
	}
	p.planControlPlane()
	for _, change := range slices.Backward(p.request.Revert) {
		i := slices.IndexFunc(p.groups, func(g group) bool { return g.ref.String() == change.Group })
		if i < 0 {
			return fault.Errorf(fault.Conflict, "%s no longer exists, so it cannot go back to %s", change.Group, change.From)
		}
		if err := p.revertGroup(ctx, p.groups[i], change); err != nil {
			return err
		}
	}
	if len(p.plan.ImageChanges) == 0 {
		return fleet.AlreadyThere(fault.Errorf(fault.Invalid, "every node group of %s already runs the image that it had before", p.known.Name))
	}
	p.planVerify(p.to)
	return nil
}

func (p *planner) revertGroup(ctx context.Context, g group, change fleet.ImageChange) error {
	from, to, present := g.imageValue(change.From), g.imageValue(change.To), g.fields[g.imageField()]
	last, err := p.lastImageUpdate(ctx, g)
	switch next := last.sets[g.imageField()]; {
	case err != nil:
		return err
	case change.From == change.To: // the upgrade only repeated an update
		return nil
	case !g.Custom() && g.Version != p.to:
		return fault.Errorf(fault.Conflict, "%s is at %s instead of %s, and a revert stays within one minor", g.ref, g.Version, p.to)
	case g.Custom() != (change.To.Template != ""), g.Custom() && g.LaunchTemplate != change.To.Template:
		return fault.Errorf(fault.Conflict, "%s was replaced by a group with another kind of AMI or another launch template, so it cannot go back to %s", g.ref, change.From)
	case g.Custom() && present != from && g.Release == change.From.Image && !last.running(): // a tool goes back through a new version
		return nil
	case present != from && present != to:
		return fault.Errorf(fault.Conflict, "%s has %s %s, where the upgrade left it at %s: revert the later change first", g.ref, g.imageField(), present, to)
	case last.running() && next != from && next != to:
		return fault.Errorf(fault.Conflict, "the update %s is taking %s to %s %s: let it end, and revert that change first", last.id, g.ref, g.imageField(), next)
	case present == from:
		if touched, err := p.mayRun(ctx, g, last, to); err != nil || !touched {
			return err
		}
		if tool := p.ownerOf(g.resource).Tool; tool != "" {
			p.warn("If the update of %s has failed, %s sees nothing to change, and you must replace the Nodes that run %s", g.ref, tool, change.To)
		}
	}
	if g.Custom() {
		image, err := p.api.ami(ctx, g, from)
		if fault.CodeOf(err) == fault.Invalid || err == nil && image.id == "" {
			return fault.Errorf(fault.Conflict, "version %s of the launch template %s is gone, so %s cannot go back to it", from, g.LaunchTemplate, g.ref)
		}
		p.plan.Images = append(p.plan.Images, fleet.Image{Of: g.ref.String(), Name: cmp.Or(image.String(), change.From.Image)})
	}
	return p.moveGroup(ctx, g, to, from)
}

// mayRun reports whether a group that does not show a value may have Nodes of it all the same.
// EKS shows the value only once its update has succeeded, and a failed update keeps the Nodes that it has replaced.
func (p *planner) mayRun(ctx context.Context, g group, last update, value string) (bool, error) {
	if !last.failed() {
		return last.sets[g.imageField()] == value || last.running(), nil
	}
	id, err := p.api.imageID(ctx, g, g.fields[g.imageField()])
	return slices.ContainsFunc(nodesOf(g.Name, p.nodes), func(n fleet.Node) bool { return id == "" || n.Image != id }), err
}
