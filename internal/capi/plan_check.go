package capi

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// check refuses a request that the cluster's state does not allow. It returns the groups in roll order.
func (p *Planner) check(now time.Time) ([]group, error) {
	groups := p.groups()
	if why := p.refusal(); why != "" {
		return nil, fault.Errorf(fault.Conflict, "Slipway cannot upgrade this cluster: %s", why)
	}
	if s := p.ownerStatus(); s.Failure != "" && s.Rejection == "" { // no spec change caused the failure, so no plan can repair it
		if err := p.refuse(fleet.CauseUnsettled, fault.Errorf(fault.Conflict, "Slipway cannot upgrade this cluster: %s", s.Failure)); err != nil {
			return nil, err
		}
	}
	var err error
	if p.reverts {
		err = p.prepareRevert(groups, now)
	} else if p.Request.Patch {
		err = p.preparePatch(groups)
	}
	if err := cmp.Or(err, p.adaptRequest(groups[0])); err != nil {
		return nil, err
	}
	_, hasClass := p.owner.(topology)
	switch {
	case p.Request.AnyPatch && (p.owner == nil || hasClass) && !p.picksPatch():
		return nil, fault.Errorf(fault.Invalid, "%s is not a full Kubernetes version: give major, minor and patch, as in %[1]s.1", p.target())
	case p.requestsEtcd() && p.etcd == nil:
		return nil, fault.Errorf(fault.Invalid, "a version or an image is given for etcd, but no %s manages this cluster's", etcdKind)
	case p.requestsEtcd() && hasClass:
		return nil, fault.Errorf(fault.Invalid, "rolling etcd means pausing the control plane, and a ClusterClass owns that: leave etcd out of the request")
	}
	if err := p.leavePools(); err != nil {
		return nil, err
	}
	// With an owner, only the control plane is checked here: which workers the owner skips is known only after planning.
	certain := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return p.leaves(g) || p.owner != nil && !g.isControlPlane() })
	if err := p.refuse(fleet.CauseSkew, p.checkReachable(certain...)); err != nil {
		return nil, err
	}
	groups, err = p.order(groups)
	if err != nil {
		return nil, err
	}
	if why := p.paused(p.exceptEtcdPause(groups)...); why != "" && p.outlook == nil { // in a rehearsal, preflight names the pause
		return nil, fault.Errorf(fault.Conflict, "%s, so its controllers would not act: unpause it first", why)
	}
	rolling := p.refuseNextMinor(slices.DeleteFunc(slices.Clone(groups), p.leaves), now)
	return groups, cmp.Or(p.refuse(fleet.CauseUnsettled, rolling), p.checkTemplates(groups))
}

// order puts the workers that the request names first, and refuses a name that matches no group.
func (p *Planner) order(groups []group) ([]group, error) {
	find := func(among []group, name string) int {
		return slices.IndexFunc(among, func(g group) bool { return p.refersTo(name, g) })
	}
	for _, name := range slices.Sorted(maps.Keys(p.Request.Images.Workers)) {
		if find(groups[1:], name) < 0 {
			return nil, fault.Errorf(fault.Invalid, "an image is given for %q, but the cluster has no workers of that name", display.Sanitize(name))
		}
	}
	ordered, rest := []group{groups[0]}, slices.Clone(groups[1:])
	for _, name := range p.Request.Order {
		i := find(rest, name)
		if i < 0 {
			return nil, fault.Errorf(fault.Invalid, "the order names %q twice, or the cluster has no workers of that name", display.Sanitize(name))
		}
		ordered = append(ordered, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	return append(ordered, rest...), nil
}

// refersTo reports whether a name in the request refers to the worker group. The name may omit the cluster's
// prefix or be the topology entry's name, unless another group has exactly that name.
func (p *Planner) refersTo(name string, g group) bool {
	short := p.cluster.Meta.Name+"-"+name == g.ref.Name || name != "" && name == g.topologyName()
	named := func(d deployment) bool { return d.Meta.Name == name }
	return name == g.ref.Name || short && !slices.ContainsFunc(p.deployments, named) && !slices.ContainsFunc(p.pools, named)
}

// checkVersions applies the version rules to each group, once it is known which groups the plan leaves out.
func (p *Planner) checkVersions(groups []group) error {
	for _, g := range groups {
		from, err := fleet.ParseVersion(g.spec.Version)
		if p.leaves(g) {
			if err == nil && p.Request.Version.Minor-from.Minor > fleet.MaxSkew {
				return fault.Errorf(fault.Invalid, "%s is at %s, more than %d minors behind %s: upgrade it first", g.ref, from, fleet.MaxSkew, p.target())
			}
			continue
		}
		if err := p.checkReachable(g); err != nil {
			return err
		}
		if from.Suffix != "" && p.Request.Version.Suffix == "" && !p.Request.AnyPatch && !p.reverts {
			p.Warn("%s is at %s, and %s has no such suffix: make sure that your distribution has this version", g.ref, from, p.target())
		}
	}
	return nil
}

// checkReachable refuses a target that a group cannot reach. For workers too far behind the control plane, the error says how to go on.
func (p *Planner) checkReachable(groups ...group) error {
	if p.reverts {
		return nil // revertGroup holds each group to its own minor
	}
	for _, g := range groups {
		if why := fleet.WhyTooFarBehind(g.ref.String(), g.spec.Version, p.controlPlane.Spec.Version); why != "" {
			return fault.Errorf(fault.Invalid, "%s", why)
		}
	}
	return checkHops(groups, p.target())
}

// checkHops refuses a target that would downgrade any of the groups, or skip a minor.
func checkHops(groups []group, target string) error {
	to, anyPatch, _ := fleet.ParseTarget(target) // the planner wrote it
	for _, g := range groups {
		from, err := g.hopsFrom(to)
		if err != nil {
			return fault.Errorf(fault.Conflict, "%s has no usable version in %s", g.ref, versionField(g.ref.Kind))
		}
		if anyPatch && from.Series() == to.Series() {
			continue
		}
		if err := fleet.CheckHop(g.ref.String(), from, to); err != nil {
			return err
		}
	}
	return nil
}

// warnOfHealth tells the approver what may hold the upgrade up.
func (p *Planner) warnOfHealth(groups []group) {
	if why := p.etcdUnsettled(nil); why != "" {
		p.Warn("%s, so the upgrade will wait before it touches the control plane", why)
	}
	for _, g := range slices.DeleteFunc(slices.Clone(groups), p.leaves) {
		if g.onDelete {
			p.Warn("%s has the strategy OnDelete, so its roll waits until you delete each old Machine", g.ref)
		}
	}
}
