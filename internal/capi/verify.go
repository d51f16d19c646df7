package capi

import (
	"cmp"
	"time"

	"slipway/internal/fleet"
)

// verify judges the whole cluster at once, and checks what Cluster API says of each Node against the Node itself.
func (o objects) verify(step fleet.Step, nodes []fleet.Node, now time.Time) fleet.Observation {
	if o.controlPlane == nil {
		return fleet.Drifted.Because("Cluster %s no longer has a %s", o.cluster.Meta.Name, controlPlaneKind)
	}
	version := step.Version
	if why := cmp.Or(o.etcdUnfinished(), o.standing().Unready); why != "" {
		return fleet.Waiting.Because("Waiting to verify: %s", why)
	}
	unclaimed := make(map[string]fleet.Node, len(nodes))
	for _, n := range nodes {
		unclaimed[n.Name] = n
	}
	for _, g := range o.groups() {
		if g.outside(step) {
			continue
		}
		if !fleet.Reaches(g.spec.Version, version) {
			return fleet.Drifted.Because("%s is at %s instead of %s: it was added or changed after the plan was made", g.ref, fleet.Quote(g.spec.Version), version)
		}
		if why := o.unsettled(g, now); why != "" {
			return fleet.Waiting.Because("Waiting for %s: %s", g.remaining(now), why)
		}
		for _, m := range g.machines {
			name := m.Status.Node.Name
			switch n, exists := unclaimed[name]; {
			case !exists:
				return fleet.Waiting.Because("Waiting for Node %s: the cluster does not list it", fleet.Quote(name))
			case !n.Ready:
				return fleet.Waiting.Because("Waiting for Node %s: it is not ready", name)
			case !fleet.SameRelease(n.Version, g.spec.Version):
				return fleet.Waiting.Because("Waiting for Node %s: it runs kubelet %s instead of %s", name, n.Version, g.spec.Version)
			}
			delete(unclaimed, name)
		}
	}

	var behind []string
	for _, n := range unclaimed {
		if !fleet.SameRelease(n.Version, o.controlPlane.Spec.Version) {
			behind = append(behind, n.Name)
		}
	}
	verified := fleet.Count(len(nodes)-len(unclaimed), "Node")
	if len(behind) > 0 {
		return fleet.Done.Because("Verified %s ready at %s; not upgraded, because no group of the plan owns them: %s",
			verified, version, fleet.Enumerate(behind))
	}
	return fleet.Done.Because("Verified %s ready at %s", verified, version)
}
