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

// Plan works out every write that the request needs. It only reads.
// If the control plane already has the version, the plan upgrades the add-ons and the groups to match it.
// A patch and a revert change only the images of groups.
func (d *Driver) Plan(ctx context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	options, err := ekstypes.ParseOptions(request.Fields)
	if err != nil {
		return fleet.Plan{}, err
	}
	p := planner{known: t.Cluster, request: request, options: options, to: request.Version.Series()}
	if err := d.survey(ctx, t, func(s survey) error {
		p.survey, p.plan = s, fleet.Plan{From: s.cluster.Version, To: p.to, HoldWorkers: request.HoldWorkers}
		switch {
		case p.reverts():
			return p.planRevert(ctx)
		case request.Patch, p.onlyNamesImages():
			return p.planPatch(ctx)
		}
		return p.planUpgrade(ctx)
	}); err != nil {
		return fleet.Plan{}, err
	}
	return p.plan, nil
}

type planner struct {
	survey
	known   fleet.Cluster // as stored
	request fleet.Request
	options ekstypes.Options
	to      string
	plan    fleet.Plan

	unjudged []string // for each group that a patch leaves out though it may be behind, a clause that says why
}

func (p *planner) planUpgrade(ctx context.Context) error {
	if err := cmp.Or(p.checkOptions(), p.checkVersion(ctx)); err != nil {
		return err
	}
	if err := p.readOffers(ctx, p.to); err != nil {
		return err
	}
	routes, err := p.routeAddons()
	if err != nil {
		return err
	}
	p.planEarlyAddons(routes)
	p.planControlPlane()
	if !p.request.AnyPatch {
		p.warn("EKS picks the patch of %s itself, so it may not be %s", p.to, p.request.Version)
	}
	p.planLateAddons(routes)
	if err := p.planGroups(ctx); err != nil {
		return err
	}
	p.planVerify("")
	left := oldNodeSets(p.nodes, p.to, false)
	for _, each := range left {
		p.warn("%s", each.advice)
	}
	if len(left) == 0 && !slices.ContainsFunc(p.plan.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 }) {
		return fleet.AlreadyThere(fault.Errorf(fault.Invalid, "%s is already at %s, and Slipway has no add-on or node group to bring up to it", p.known.Name, p.to))
	}
	if p.cluster.Version != p.to || slices.ContainsFunc(p.plan.Steps, func(s fleet.Step) bool { return s.Phase == fleet.PhaseWorkers && !keepsMinor(s) }) {
		p.plan.ImageChanges = nil // a new minor has no way back
	}
	return nil
}

// planVerify adds the last step. From is the minor if the plan changes only images, or else empty.
func (p *planner) planVerify(from string) {
	verify := fleet.Step{Phase: fleet.PhaseVerify, Title: "Verify every Node", From: from}
	for _, step := range p.plan.Steps {
		if step.Phase == fleet.PhaseWorkers {
			verify.Pools, verify.Owned = append(verify.Pools, step.Object.Name), verify.Owned || step.Tool != ""
		}
	}
	p.add(verify)
	p.warnOfOwner()
}

func (p *planner) add(step fleet.Step) {
	step.Version, step.Reverts = p.to, p.reverts()
	p.plan.Steps = append(p.plan.Steps, step)
}

func (p *planner) warn(format string, args ...any) {
	p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf(format, args...))
}

// checkVersion applies the rules of fleet.CheckHop to minors, since EKS has no patch versions, and checks that EKS offers the target.
func (p *planner) checkVersion(ctx context.Context) error {
	from, _, err := fleet.ParseTarget(p.cluster.Version)
	switch to := p.request.Version; {
	case err != nil:
		return fault.Errorf(fault.Conflict, "EKS gives %s the version %q, which cannot be read", p.api.name, p.cluster.Version)
	case p.to == p.cluster.Version:
		return nil
	case to.Compare(from) < 0:
		return fault.Errorf(fault.Invalid, "%s is at %s, so %s would be a downgrade, which EKS would carry out as a rollback", p.api.name, from.Series(), p.to)
	case to.Major != from.Major, to.Minor > from.Minor+1:
		return fault.Errorf(fault.Invalid, "%s is at %s, so %s would skip a minor version: upgrade to v%d.%d first", p.api.name, from.Series(), p.to, from.Major, from.Minor+1)
	}
	return p.api.checkOffered(ctx, p.to)
}

func (a api) checkOffered(ctx context.Context, series string) error {
	releases, err := a.releases(ctx)
	if err == nil && !releases[series].offered {
		err = CauseNotOffered.Errorf(fault.Invalid, "EKS does not offer %s in %s", series, a.Scope.Region)
	}
	return err
}

func (p *planner) checkOptions() error {
	r := p.request
	switch {
	case r.Images.Default+r.Images.ControlPlane+r.Images.Etcd != "" || len(r.Images.Workers) > 0:
		return fault.Errorf(fault.Invalid, "EKS picks the images itself: name a group's release, or for a group with a custom AMI, give a version of its launch template")
	case r.ControlPlaneTemplate != "" || len(r.WorkerTemplates) > 0:
		return fault.Errorf(fault.Invalid, "EKS has no machine templates: for a group with a custom AMI, give a version of its launch template")
	case r.EtcdVersion != "":
		return fault.Errorf(fault.Invalid, "EKS upgrades etcd itself, so it takes no version for that")
	}
	for _, name := range slices.Concat(r.Order, p.options.Force, slices.Sorted(maps.Keys(p.options.LaunchTemplates)), slices.Sorted(maps.Keys(p.options.ReleaseVersions))) {
		if _, err := p.groupNamed(name); err != nil {
			return err
		}
	}
	return nil
}

// groupNamed finds a group by name. It ignores letter case, unless two groups differ only by case.
func (p *planner) groupNamed(name string) (string, error) {
	var alike []string
	for _, g := range p.groups {
		if g.Name == name {
			return name, nil
		} else if strings.EqualFold(g.Name, name) {
			alike = append(alike, g.Name)
		}
	}
	if len(alike) != 1 {
		return "", fault.Errorf(fault.Invalid, "%s has no single node group named %q", p.cluster.Name, display.Sanitize(name))
	}
	return alike[0], nil
}

// indexIn returns the group's index in a list of names from the request, or -1.
func (p *planner) indexIn(names []string, g group) int {
	return slices.IndexFunc(names, func(name string) bool { named, _ := p.groupNamed(name); return named == g.Name })
}

func (p *planner) planControlPlane() {
	if p.cluster.Version == p.to {
		p.add(fleet.Step{Phase: fleet.PhaseControlPlane, Title: "Confirm the control plane", Object: p.cluster.resource().ref})
	} else {
		changes := []fleet.Change{{Field: versionField, Old: p.cluster.Version, New: p.to}}
		p.change(fleet.Step{Phase: fleet.PhaseControlPlane, Title: "Upgrade the control plane", Changes: changes}, p.cluster.resource())
	}
}
