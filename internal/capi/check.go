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

// check refuses a request that the cluster is in no state for. It returns the groups in the order that they roll.
func (p *Planner) check(now time.Time) ([]group, error) {
	groups := p.groups()
	if why := p.refusal(); why != "" {
		return nil, fault.Errorf(fault.Conflict, "Slipway cannot upgrade this cluster: %s", why)
	}
	if s := p.ownerStatus(); s.Failure != "" && s.Rejection == "" { // no change of its spec is to blame
		return nil, fault.Errorf(fault.Conflict, "Slipway cannot upgrade this cluster: %s", s.Failure)
	}
	if err := p.adaptRequest(groups[0]); err != nil {
		return nil, err
	}
	_, hasClass := p.owner.(topology)
	switch {
	case p.Request.AnyPatch && (p.owner == nil || hasClass) && !p.picksPatch():
		return nil, fault.Errorf(fault.Invalid, "%s is not a full Kubernetes version: give major, minor and patch, as in %[1]s.1", p.target())
	case p.asksForEtcd() && p.etcd == nil:
		return nil, fault.Errorf(fault.Invalid, "a version or an image is given for etcd, but no %s manages this cluster's", etcdKind)
	case p.asksForEtcd() && hasClass:
		return nil, fault.Errorf(fault.Invalid, "rolling etcd means pausing the control plane, and a ClusterClass owns that: leave etcd out of the request")
	}
	if err := p.leavePools(); err != nil {
		return nil, err
	}
	// Which workers an owner leaves behind is known only later.
	certain := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return p.leaves(g) || p.owner != nil && !g.isControlPlane() })
	if err := cmp.Or(p.checkStranded(certain), checkHops(certain, p.target())); err != nil {
		return nil, err
	}
	groups, err := p.order(groups)
	if err != nil {
		return nil, err
	}
	if why := p.paused(p.besidesHandOff(groups)...); why != "" {
		return nil, fault.Errorf(fault.Conflict, "%s, so its controllers would not act: unpause it first", why)
	}
	return groups, p.refuseNextMinor(slices.DeleteFunc(slices.Clone(groups), p.leaves), now)
}

// order puts the workers that the request names first, and refuses a name that is no group's.
func (p *Planner) order(groups []group) ([]group, error) {
	find := func(among []group, name string) int {
		return slices.IndexFunc(among, func(g group) bool { return p.means(name, g) })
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

// means reports whether a name in the request stands for a group of workers. It may leave out the
// cluster's name, or be that of the topology's entry, unless another group has just that name.
func (p *Planner) means(name string, g group) bool {
	short := p.cluster.Meta.Name+"-"+name == g.ref.Name || name != "" && name == g.topologyName()
	named := func(d deployment) bool { return d.Meta.Name == name }
	return name == g.ref.Name || short && !slices.ContainsFunc(p.deployments, named) && !slices.ContainsFunc(p.pools, named)
}

// checkVersions holds each group to the version rules, once it is known which ones stay behind.
func (p *Planner) checkVersions(groups []group) error {
	for _, g := range groups {
		from, err := fleet.ParseVersion(g.spec.Version)
		if p.leaves(g) {
			if err == nil && p.Request.Version.Minor-from.Minor > fleet.MaxSkew {
				return fault.Errorf(fault.Invalid, "%s is at %s, more than %d minors behind %s: upgrade it first", g.ref, from, fleet.MaxSkew, p.target())
			}
			continue
		}
		if err := cmp.Or(p.checkStranded([]group{g}), checkHops([]group{g}, p.target())); err != nil {
			return err
		}
		if from.Suffix != "" && p.Request.Version.Suffix == "" && !p.Request.AnyPatch {
			p.Warn("%s is at %s, and %s has no such suffix: make sure that your distribution has this version", g.ref, from, p.target())
		}
	}
	return nil
}

// checkStranded names the way on for workers that no hop can reach, since the next minor is not one.
func (p *Planner) checkStranded(groups []group) error {
	for _, g := range groups {
		if why := fleet.WhyStranded(g.ref.String(), g.spec.Version, p.controlPlane.Spec.Version); why != "" {
			return fault.Errorf(fault.Invalid, "%s", why)
		}
	}
	return nil
}

// checkHops refuses a target that any of the groups cannot reach in one step up.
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
