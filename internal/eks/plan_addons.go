package eks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// routeAddons works out each add-on's route, by name. An add-on without a route stays as it is, and preflight then blocks.
func (p *planner) routeAddons() (map[string]route, error) {
	installed := display.Strings(p.addons, func(x addon) string { return strings.ToLower(x.name) })
	for _, name := range slices.Sorted(maps.Keys(p.options.AddonVersions)) {
		if !slices.Contains(installed, name) {
			return nil, fault.Errorf(fault.Invalid, "%s has no EKS-managed add-on named %q: it has %s", p.cluster.Name, display.Sanitize(name), cmp.Or(display.ListNames(installed), "none"))
		}
	}
	routes := map[string]route{}
	for _, x := range p.addons {
		wish := p.options.AddonVersions[strings.ToLower(x.name)]
		if wish == ekstypes.KeepAddon {
			p.warn("%s stays at %s, as requested", x.ref, x.version)
			continue
		}
		pinned, err := p.pin(x, wish)
		if err != nil {
			return nil, err
		}
		o := p.offers[x.name]
		if p.cluster.Version == p.to { // the control plane does not change, so there are no early steps
			o.present = offer{}
		}
		r, whyNot := o.route(x, pinned)
		if whyNot != "" && pinned != "" {
			return nil, fault.Errorf(fault.Invalid, "%s cannot reach %s: %s", x.ref, pinned, whyNot)
		}
		if all := slices.Concat(r.early, r.late); len(all) > 0 && majorOf(all[len(all)-1]) != majorOf(x.version) {
			p.warn("%s goes from %s to %s, which is another major version: read its release notes first", x.ref, x.version, all[len(all)-1])
		}
		switch { // after a failed update, an add-on shows the version that it did not reach
		case x.status != updateFailed || !o.target.has(x.version):
		case p.ownerOf(x.resource).Tool != "": // the tool would see nothing to change
			p.warn("The last update of %s failed, so its pods may not run %s: mend that first", x.ref, x.version)
		case o.present.has(x.version): // its pods may not support the target
			r.early = []string{x.version}
		default:
			r.late = slices.Insert(r.late, 0, x.version)
		}
		routes[x.name] = r
	}
	return routes, nil
}

// pin returns the version that a request names for an add-on, as EKS spells it.
func (p *planner) pin(x addon, typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	offered := p.offers[x.name].target
	switch named := offered.named(typed); {
	case len(named) == 0:
		newest := offered.versions[max(0, len(offered.versions)-3):]
		return "", fault.Errorf(fault.Invalid, "EKS has no version %q of %s for %s: its newest are %s. Name one, or say %s",
			display.Sanitize(typed), x.name, p.to, cmp.Or(display.ListNames(newest), "none"), ekstypes.KeepAddon)
	case len(named) > 1:
		return "", fault.Errorf(fault.Invalid, "%s has several builds of %s: name one of %s", x.name, display.Sanitize(typed), display.ListNames(named))
	case compareAddons(named[0], x.version) < 0:
		return "", fault.Errorf(fault.Invalid, "%s is at %s, so %s would be a downgrade", x.ref, x.version, named[0])
	default:
		return named[0], nil
	}
}

// planEarlyAddons plans the updates that precede the control plane's, with the CNI first.
func (p *planner) planEarlyAddons(routes map[string]route) {
	for _, cni := range []bool{true, false} {
		for _, x := range p.addons {
			if (x.name == vpcCNI) == cni {
				p.planAddon(fleet.Step{Phase: fleet.PhaseEarlyAddons, From: p.cluster.Version}, x, routes[x.name].early)
			}
		}
	}
}

func (p *planner) planLateAddons(routes map[string]route) {
	for _, x := range p.addons {
		if x.name == vpcCNI {
			p.planAddon(fleet.Step{Phase: fleet.PhaseCNI}, x, routes[x.name].late)
		}
	}
	p.add(fleet.Step{Phase: fleet.PhaseCNI, Title: "Check the CNI"})
	for _, x := range p.addons {
		if x.name != vpcCNI {
			p.planAddon(fleet.Step{Phase: fleet.PhaseAddons}, x, routes[x.name].late)
		}
	}
	own := slices.DeleteFunc([]string{vpcCNI, "coredns", "kube-proxy"}, func(name string) bool { _, managed := p.offers[name]; return managed })
	if len(own) > 0 && !p.cluster.AutoMode {
		p.warn("Not installed as EKS add-ons, and so yours to upgrade if you run them: %s", display.ListNames(own))
	}
}

// planAddon adds a copy of step for each version.
func (p *planner) planAddon(step fleet.Step, x addon, versions []string) {
	for _, to := range versions {
		step.Title, step.Changes = "Update "+x.name+" to "+to, []fleet.Change{{Field: addonField, Old: x.after(p.plan.Steps), New: to}}
		p.change(step, x.resource)
	}
}

// after returns the version that the add-on has once the steps are done. No step downgrades it.
func (x addon) after(steps []fleet.Step) string {
	version := x.version
	for _, step := range steps {
		if x.isChangedBy(step) && compareAddons(step.Changes[0].New, version) > 0 {
			version = step.Changes[0].New
		}
	}
	return version
}

// isChangedBy compares names, not UIDs, since a tool may have recreated the add-on.
func (x addon) isChangedBy(step fleet.Step) bool {
	return step.Object.Kind == addonKind && step.Object.Name == x.name
}
