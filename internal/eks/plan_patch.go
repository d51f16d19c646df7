package eks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// keepsMinor reports whether a step gives a group another image of its minor, or verifies a plan that does only that.
func keepsMinor(step fleet.Step) bool { return step.From != "" && step.From == step.Version }

// isPatch reports whether a plan changes only images. A revert is such a plan.
func isPatch(plan fleet.Plan) bool {
	return len(plan.Steps) > 0 && keepsMinor(plan.Steps[len(plan.Steps)-1])
}

// imageField is the field that decides which AMI the group boots.
func (g group) imageField() string {
	if g.Custom() {
		return templateField
	}
	return releaseField
}

// imageValue returns the value of a group's imageField that an image stands for.
func (g group) imageValue(image fleet.GroupImage) string {
	if g.Custom() {
		return image.TemplateVersion
	}
	return image.Image
}

// named returns the release or the launch template version that a person has named for the group, or "".
func (p *planner) named(g group) (string, error) {
	pick := func(values map[string]string) string {
		names := slices.Sorted(maps.Keys(values))
		if i := p.indexIn(names, g); i >= 0 {
			return values[names[i]]
		}
		return ""
	}
	switch template, release := pick(p.options.LaunchTemplates), pick(p.options.ReleaseVersions); {
	case template != "" && !g.Custom():
		return "", fault.Errorf(fault.Invalid, "EKS picks the AMI of %s, so it takes no launch template version", g.ref)
	case release != "" && g.Custom():
		return "", fault.Errorf(fault.Invalid, "%s has a custom AMI, so it takes a version of its launch template, and no release", g.ref)
	case release != "" && fleet.CompareReleases(release, g.Release) < 0 && g.checkRelease(release, p.to) == nil:
		return "", fault.Errorf(fault.Invalid, "%s runs the release %s, so %s would be a downgrade: to go back, revert the upgrade that changed it", g.ref, g.Release, release)
	case release != "":
		return release, g.checkRelease(release, p.to)
	default:
		return template, nil
	}
}

// onlyNamesImages reports whether a request names images, with no minor and no add-on to change. That is a patch too.
func (p *planner) onlyNamesImages() bool {
	mayBeBehind := func(g group) bool {
		named, _ := p.named(g) // the plan reports the error
		return g.minor(p.nodes) < minorOf(p.to) || named != "" && g.minorUnknown(p.nodes)
	}
	return p.cluster.Version == p.to && len(p.options.ReleaseVersions)+len(p.options.LaunchTemplates) > 0 &&
		len(p.options.AddonVersions) == 0 && !slices.ContainsFunc(p.groups, mayBeBehind)
}

// planPatch moves each group to its named or its target image, and changes nothing else.
func (p *planner) planPatch(ctx context.Context) error {
	if err := cmp.Or(p.checkOptions(), p.checkPatchable()); err != nil {
		return err
	}
	p.planControlPlane()
	for _, g := range p.orderedGroups() {
		named, err := p.named(g)
		if err == nil && (named != "" || p.request.Patch) {
			err = p.patchGroup(ctx, g, named)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case len(p.plan.ImageChanges) > 0:
	case len(p.unjudged) > 0:
		return fault.Errorf(fault.Conflict, "Slipway has nothing to patch in %s, and cannot say that it is up to date: %s", p.known.Name, display.ListNames(p.unjudged))
	default:
		return fleet.AlreadyThere(fault.Errorf(fault.Invalid, "%s has no managed node group with a newer image to take", p.known.Name))
	}
	p.planVerify(p.to)
	p.warnOfUnpatched()
	return nil
}

func (p *planner) checkPatchable() error {
	var behind []string
	for _, g := range p.groups {
		if g.minor(p.nodes) < minorOf(p.cluster.Version) {
			behind = append(behind, g.ref.String())
		}
	}
	switch {
	case p.cluster.Version != p.to:
		return fault.Errorf(fault.Conflict, "%s is at %s, and a patch keeps the minor, so it cannot be for %s", p.known.Name, p.cluster.Version, p.to)
	case len(p.options.AddonVersions) > 0:
		return fault.Errorf(fault.Invalid, "a patch changes no add-on: to change one, request %s as an ordinary upgrade", p.to)
	case len(behind) > 0:
		return fault.Errorf(fault.Conflict, "%s cannot be patched with %s behind its control plane: first request %s as an ordinary upgrade, which brings such groups up to it",
			p.known.Name, display.ListNames(behind), p.to)
	}
	return nil
}

// patchGroup plans a group's move within its minor, if it needs one. Named wins over the request's targets.
func (p *planner) patchGroup(ctx context.Context, g group, named string) error {
	present, target := g.fields[g.imageField()], cmp.Or(named, g.imageValue(p.request.Targets[g.ref.String()]))
	switch order := fleet.CompareReleases(target, present); {
	case target == "" || present == "":
		p.leaveUnjudged(g)
		return nil
	case !g.Custom() && g.checkRelease(target, p.to) != nil:
		return g.checkRelease(target, p.to)
	case order < 0 && named != "":
		return fault.Errorf(fault.Invalid, "%s already runs %s from version %s of its launch template, so %s could be a downgrade: make a new version", g.ref, p.to, present, target)
	case order < 0:
		return nil
	case order == 0:
		return p.finishGroup(ctx, g)
	case g.Custom() && named == "":
		if next, err := p.api.ami(ctx, g, target); err != nil || next.id != "" && next.id == g.Release { // the catalog's version changes something else
			return err
		}
	}
	if g.Custom() {
		if err := p.checkTemplate(ctx, g, target); err != nil {
			return err
		}
	}
	return p.moveGroup(ctx, g, present, target)
}

// leaveUnjudged leaves out a group that has no target. The warning omits SSM's error, since a plan must not vary.
func (p *planner) leaveUnjudged(g group) {
	why := "no release to move it to is known. Name one in " + ekstypes.ReleaseVersionField + "." + g.Name
	if g.Custom() {
		why = "it has a custom AMI, and neither the request nor the catalog names a version of its launch template"
	}
	p.warn("%s is not patched: %s", g.ref, why)
	for _, stored := range ekstypes.Decode(p.known.Hosted).Groups {
		if stored.Name == g.Name && !g.Custom() && stored.ReleaseProblem != "" {
			why += " (" + stored.ReleaseProblem + ")"
		}
	}
	p.unjudged = append(p.unjudged, fmt.Sprintf("%s is left out, since %s", g.ref, why))
}

// finishGroup repeats the update of a group that is at its target, if a failed update has left it Nodes of an older image.
func (p *planner) finishGroup(ctx context.Context, g group) error {
	if len(imagesOf(nodesOf(g.Name, p.nodes))) < 2 {
		return nil
	}
	present := g.fields[g.imageField()]
	last, err := p.lastImageUpdate(ctx, g)
	switch {
	case err != nil, !last.failed():
		return err
	case p.ownerOf(g.resource).Tool != "", fleet.CompareReleases(last.sets[g.imageField()], present) > 0:
		why := fmt.Sprintf("%s has Nodes of several AMIs since a failed update, which Slipway cannot repeat: replace those that are not at %s", g.ref, g.Release)
		p.warn("%s", why)
		p.unjudged = append(p.unjudged, why)
		return nil
	}
	return p.moveGroup(ctx, g, present, present)
}

// lastImageUpdate returns the group's last update that set its image, or the zero value.
func (p *planner) lastImageUpdate(ctx context.Context, g group) (last update, err error) {
	updates, err := p.api.updates(ctx, g.ref, map[string]update{}, "")
	for _, u := range updates {
		if u.sets[g.imageField()] != "" && !u.created.Before(g.created) {
			last = u
		}
	}
	return last, err
}

// moveGroup adds the step that takes a group's imageField from one value to another, and records the way back.
func (p *planner) moveGroup(ctx context.Context, g group, from, to string) error {
	before, err1 := p.groupImage(ctx, g, from)
	after, err2 := p.groupImage(ctx, g, to)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	step := fleet.Step{
		Phase: fleet.PhaseWorkers, Title: "Patch the node group " + g.Name, From: p.to,
		Changes: []fleet.Change{{Field: g.imageField(), Old: from, New: to}},
	}
	if p.reverts() {
		step.Title = "Revert the node group " + g.Name
	}
	if g.Custom() && before.Image != after.Image {
		step.Replaces = []string{before.Image}
	}
	p.plan.ImageChanges = append(p.plan.ImageChanges, fleet.ImageChange{Group: g.ref.String(), From: before, To: after})
	return p.changeGroup(step, g)
}

// groupImage is the inverse of imageValue.
func (p *planner) groupImage(ctx context.Context, g group, value string) (fleet.GroupImage, error) {
	if !g.Custom() {
		return fleet.GroupImage{Image: value}, nil
	}
	image, err := p.api.ami(ctx, g, value)
	return fleet.GroupImage{Image: image.id, Template: g.LaunchTemplate, TemplateVersion: value}, err
}

// warnOfUnpatched names the kinds of Node outside the managed groups. It gives no count, since Nodes come and go.
func (p *planner) warnOfUnpatched() {
	var kinds []string
	for _, n := range p.nodes {
		if n.Manager != byNodeGroup {
			kinds = append(kinds, adviceByManager[n.Manager].noun+"s")
		}
	}
	if slices.Sort(kinds); len(kinds) > 0 {
		p.warn("Only managed node groups are patched, and not the %s", strings.Join(slices.Compact(kinds), ", the "))
	}
}
