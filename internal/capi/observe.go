package capi

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/fleet"
)

func verdict(v fleet.Verdict, format string, args ...any) fleet.Observation {
	return fleet.Observation{Verdict: v, Summary: fmt.Sprintf(format, args...)}
}

// observeRoll judges a step that changes, or only awaits, the control plane or one MachineDeployment.
func (o objects) observeRoll(step fleet.Step, now time.Time) fleet.Observation {
	groups := o.groups()
	i := slices.IndexFunc(groups, func(g group) bool { return g.ref.Kind == step.Object.Kind && g.ref.Name == step.Object.Name })
	switch {
	case i < 0 && step.Phase == fleet.PhaseWorkers:
		return verdict(fleet.Skipped, "%s has been deleted, so there is nothing to upgrade", step.Object)
	case i < 0:
		return verdict(fleet.Drifted, "%s is no longer this cluster's control plane", step.Object)
	case groups[i].ref.UID != step.Object.UID:
		return verdict(fleet.Drifted, "%s was deleted and created again after the plan was made", step.Object)
	}
	g := groups[i]

	seen := o.observeGroup(g, step, now)
	seen.Machines, seen.Want = g.tiles(now), g.replicas
	if g.untouched(step) {
		// Until the write, the machines match a spec that is about to be replaced.
		for i := range seen.Machines {
			seen.Machines[i].State = fleet.MachineOld
		}
	}
	return seen
}

func (o objects) observeGroup(g group, step fleet.Step, now time.Time) fleet.Observation {
	var old, changed []string
	for _, c := range step.Changes {
		switch value := g.value(c.Field); value {
		case c.Old:
			old = append(old, c.Field)
		case c.New:
			changed = append(changed, c.Field)
		default:
			return verdict(fleet.Drifted, "Someone set %s of %s to %s, where the plan changes %s to %s", c.Field, g.ref, fleet.Quote(value), c.Old, c.New)
		}
	}
	switch {
	case len(old) > 0 && len(changed) > 0:
		return verdict(fleet.Drifted, "Someone changed %s of %s without %s, and the plan changes them together", changed[0], g.ref, old[0])
	case g.spec.Version != step.Version && !slices.ContainsFunc(old, isVersionField):
		return verdict(fleet.Drifted, "Someone set %s to %s, where the plan expects %s", g.ref, fleet.Quote(g.spec.Version), step.Version)
	case len(old) > 0:
		return o.mayStart(step, now, g)
	}

	if why := o.unsettled(g, now); why != "" {
		return verdict(fleet.Waiting, "Waiting for %s: %s", g.remaining(now), why)
	}
	return verdict(fleet.Done, "%s is done: %s ready at %s, and no old one left", g.ref, fleet.Count(g.replicas, "machine"), step.Version)
}

// untouched reports whether g is the step's object, and still has all the values that the step's write expects.
func (g group) untouched(step fleet.Step) bool {
	return g.ref.UID == step.Object.UID && len(step.Changes) > 0 &&
		!slices.ContainsFunc(expected(step), func(c fleet.Change) bool { return g.value(c.Field) != c.Old })
}

// written reports whether g is the step's object, and has all the values that the step's write leaves.
func (g group) written(step fleet.Step) bool {
	return g.ref.UID == step.Object.UID &&
		!slices.ContainsFunc(expected(step), func(c fleet.Change) bool { return g.value(c.Field) != c.New })
}

// expected returns the step's changes, with the version among them even where it stays: an image suits only one.
func expected(step fleet.Step) []fleet.Change {
	if slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return isVersionField(c.Field) }) {
		return step.Changes
	}
	return append(slices.Clip(step.Changes), fleet.Change{Field: versionField(step.Object.Kind), Old: step.Version, New: step.Version})
}

// mayStart decides whether a write is safe now. An approval can be hours old,
// so nothing that was true when the plan was made is taken on trust.
func (o objects) mayStart(step fleet.Step, now time.Time, written ...group) fleet.Observation {
	if why := o.refusal(); why != "" {
		return verdict(fleet.Drifted, "Slipway may no longer write to this cluster: %s", why)
	}
	if why := o.paused(written...); why != "" {
		return verdict(fleet.Waiting, "Waiting to start: %s", why)
	}

	groups := o.groups()
	if step.Phase == fleet.PhaseControlPlane {
		target, _ := fleet.ParseVersion(step.Version) // the planner wrote it
		if err := checkHops(groups, target); err != nil {
			return verdict(fleet.Drifted, "The cluster has changed since the plan was made: %s", fleet.MessageOf(err))
		}
		for _, g := range groups {
			if why := g.rolling(now); why != "" {
				return verdict(fleet.Waiting, "Waiting to start until %s has stopped rolling: %s", g.ref, why)
			}
		}
		return verdict(fleet.NotStarted, "%s is ready to be written", step.Object)
	}

	// Workers never pass the control plane: its gate is judged again on the very read that releases them.
	// Their own state is not asked, because a worker of the old version may be unable to join until this write.
	cp := groups[0]
	if cp.spec.Version != step.Version {
		return verdict(fleet.Drifted, "Someone set %s to %s, so the workers may not go to %s", cp.ref, fleet.Quote(cp.spec.Version), step.Version)
	}
	if why := o.unsettled(cp, now); why != "" {
		return verdict(fleet.Waiting, "Waiting for the control plane to settle before the workers start: %s", why)
	}
	return verdict(fleet.NotStarted, "%s is ready to be written", step.Object)
}

// observe judges a step that creates the template t.
func (t template) observe(step fleet.Step) fleet.Observation {
	for _, c := range step.Changes {
		if value := t.get(c.Field); value != c.New {
			return verdict(fleet.Drifted, "%s exists with %s set to %q, where the plan sets %q", step.Object, c.Field, fleet.Quote(value), c.New)
		}
	}
	return verdict(fleet.Done, "%s exists, with the image %s", step.Object, step.Changes[0].New)
}

// remaining names what is left of a roll, as in "1 of 3 control plane machines".
func (g group) remaining(now time.Time) string {
	left := g.replicas - fleet.Progress{Machines: g.tiles(now)}.Ready()
	switch {
	case left <= 0 && g.isControlPlane():
		return "the control plane to settle"
	case left <= 0:
		return g.ref.Name + " to settle"
	case g.isControlPlane():
		return fmt.Sprintf("%d of %s", left, fleet.Count(g.replicas, "control plane machine"))
	default:
		return fmt.Sprintf("%d of %s in %s", left, fleet.Count(g.replicas, "machine"), g.ref.Name)
	}
}

// verify judges the whole cluster at once, and checks what Cluster API says of each Node against the Node itself.
func (o objects) verify(version string, nodes []fleet.Node, now time.Time) fleet.Observation {
	if o.controlPlane == nil {
		return verdict(fleet.Drifted, "Cluster %s no longer has a %s", o.cluster.Meta.Name, controlPlaneKind)
	}
	unclaimed := make(map[string]fleet.Node, len(nodes))
	for _, n := range nodes {
		unclaimed[n.Name] = n
	}
	for _, g := range o.groups() {
		if g.spec.Version != version {
			return verdict(fleet.Drifted, "%s is at %s instead of %s: it was added or changed after the plan was made", g.ref, fleet.Quote(g.spec.Version), version)
		}
		if why := o.unsettled(g, now); why != "" {
			return verdict(fleet.Waiting, "Waiting for %s: %s", g.remaining(now), why)
		}
		for _, m := range g.machines {
			name := m.Status.Node.Name
			switch n, exists := unclaimed[name]; {
			case !exists:
				return verdict(fleet.Waiting, "Waiting for Node %s: the cluster does not list it", fleet.Quote(name))
			case !n.Ready:
				return verdict(fleet.Waiting, "Waiting for Node %s: it is not ready", name)
			case !fleet.SameRelease(n.Version, version):
				return verdict(fleet.Waiting, "Waiting for Node %s: it runs kubelet %s instead of %s", name, n.Version, version)
			}
			delete(unclaimed, name)
		}
	}

	var behind []string
	for _, n := range unclaimed {
		if !fleet.SameRelease(n.Version, version) {
			behind = append(behind, n.Name)
		}
	}
	verified := fleet.Count(len(nodes)-len(unclaimed), "Node")
	if len(behind) > 0 {
		return verdict(fleet.Done, "Verified %s ready at %s; not upgraded, because no control plane or MachineDeployment owns them: %s",
			verified, version, fleet.Enumerate(behind))
	}
	return verdict(fleet.Done, "Verified %s ready at %s", verified, version)
}
