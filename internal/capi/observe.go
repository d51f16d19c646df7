package capi

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// observe evaluates a step that changes an object, waits for a roll, or both. The object is nil if it was deleted.
func (o objects) observe(step fleet.Step, object kube.Document, now time.Time) fleet.Observation {
	subject := step.Subject()
	if subject.Kind == machineKind {
		return o.observeDeletionMark(step, now)
	}
	groups := o.groups()
	i := slices.IndexFunc(groups, func(g group) bool { return g.ref.Kind == subject.Kind && g.ref.Name == subject.Name })
	var g group
	var uid string
	switch {
	case i >= 0:
		g, uid = groups[i], groups[i].ref.UID
		g.outgoing = step.Replaces
	case subject.Kind == deploymentKind, subject.Kind == poolKind:
		if subject != step.Object && writeStateOf(object, step).pending { // skipping the step would leave Slipway's hold annotation on the owner
			return fleet.Drifted.Because("%s has been deleted, but %s still lists it: remove it there too and retry, or cancel", subject, step.Object)
		}
		return fleet.Skipped.Because("%s has been deleted, so there is nothing to upgrade", subject)
	case isControlPlane(subject.Kind):
		return fleet.Drifted.Because("%s is no longer this cluster's control plane", subject)
	case subject.Kind != etcdKind:
		uid = subject.UID
	case o.etcd == nil || o.controlPlane == nil:
		return fleet.Drifted.Because("Slipway cannot go on: %s", cmp.Or(o.refusal(), subject.String()+" no longer manages this cluster's etcd"))
	default:
		uid = o.etcd.Meta.UID
	}
	if uid != subject.UID {
		return fleet.Drifted.Because("%s was deleted and created again after the plan was made", subject)
	}

	write := writeStateOf(object, step)
	seen := o.evaluate(step, write, g, now)
	switch {
	case subject.Kind == etcdKind:
		seen.Machines, seen.Want = o.describeEtcdMembers(step.Replaces, now), o.etcd.Spec.Replicas
		// A member that is replaced goes from ready to old, and that is progress.
		seen.Score = 5 * (len(o.etcdMachines) - len(o.etcdMembers()))
	case i >= 0 && step.Phase != fleet.PhaseEtcd:
		seen.Machines, seen.Want = g.describeMachines(now), g.replicas
		// Until the change reaches them, the machines match a spec that is about to be replaced.
		for i := 0; i < len(seen.Machines) && !g.hasChange(step); i++ {
			seen.Machines[i].State = fleet.MachineOld
		}
	}
	return seen
}

// evaluate returns the first reason to stop or to wait, or else Done. The group is zero for a step that rolls no group.
func (o objects) evaluate(step fleet.Step, write writeState, g group, now time.Time) fleet.Observation {
	direct := step.Object == step.Subject()
	rollsEtcd := direct && step.Object.Kind == etcdKind && len(step.Changes) > 0
	switch {
	case write.drift != "":
		return fleet.Drifted.Because("%s", write.drift)
	case rollsEtcd && !o.ownPause() && (write.pending || o.etcdUnsettled(step.Replaces) != ""):
		return fleet.Drifted.Because("Someone set %s of %s %s to %s, where the plan expects %s while etcd rolls", annotationField(pausedAnnotation),
			kubeadmKind, o.controlPlane.Meta.Name, orUnset(o.controlPlane.Meta.Annotations[pausedAnnotation]), ownAnnotationValue)
	case write.missing != "" && o.controlPlane != nil: // a roll started by half of the change may never end without the rest
		step.Supersedes = append(slices.Clone(step.Supersedes), o.groups()[0].ref.String())
		seen := o.mayStart(step, now, g)
		if seen.MissingField = write.missing; seen.Verdict != fleet.NotStarted {
			seen.Summary += ". " + step.Object.String() + " has only part of the change, and still lacks " + write.missing
		}
		return seen
	case write.pending:
		return o.mayStart(step, now, g)
	case step.Subject().Kind == etcdKind:
		return o.observeEtcd(step)
	case g.ref.Name == "" || step.Phase == fleet.PhaseEtcd:
		return fleet.Done.Because("%s has the change", step.Object)
	case direct && !fleet.MatchesTarget(g.spec.Version, step.Version):
		return fleet.Drifted.Because("Someone set %s to %s, where the plan expects %s", g.ref, display.Sanitize(g.spec.Version), step.Version)
	case !direct && !g.hasChange(step) && o.heldByUser(g):
		return fleet.Drifted.Because("Someone has put %s or %s on %s since the plan was made, and Slipway lifts no hold but its own", sequenceAnnotation, deferAnnotation, g.ref)
	case !direct && !g.hasChange(step):
		return fleet.Waiting.Because("Waiting for the change to reach %s: %s", g.ref, cmp.Or(o.paused(g), o.ownerStatus().Behind, step.Object.String()+" has not passed it on"))
	case step.NoWait:
		return o.observeNoWait(g)
	}

	size := g.sizeFor(step)
	if why := o.unsettled(g, size, step, now); why != "" {
		return fleet.Waiting.Because("Waiting for %s: %s", g.remaining(), why)
	}
	if issues := g.healthIssues(size, step, now); len(issues) > 0 {
		seen := fleet.Unhealthy(g.remaining(), issues)
		if !g.rollProven() {
			seen.Issues = nil // the roll itself may have failed, and nobody can waive that
		}
		return seen
	}
	if g.hosted != nil {
		return fleet.Done.Because("%s is done: its API server reports version %s", g.ref, display.Sanitize(g.hosted.serverVersion))
	}
	healthy := len(g.at(ready, otherKubelet))
	return fleet.Done.Because("%s is done: %s ready at %s, and no old one left", g.ref, display.Count(healthy, "machine"), g.spec.Version)
}

// hasChange reports whether the group's own spec has the step's change. Until it does, a settled group has simply not started.
func (g group) hasChange(step fleet.Step) bool {
	return fleet.MatchesTarget(g.spec.Version, step.Version) && !g.templateReplacedBy(step)
}

// templateReplacedBy reports whether the step replaces the template that the group has now.
func (g group) templateReplacedBy(step fleet.Step) bool {
	template := g.spec.Infrastructure.Name
	return slices.Contains(step.Replaces, template) ||
		slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return c.Field == g.templateField && c.Old == template })
}

// mayStart decides whether a write is safe now. An approval can be hours old, so the plan's assumptions are checked again.
func (o objects) mayStart(step fleet.Step, now time.Time, rolled ...group) fleet.Observation {
	if why := o.refusal(); why != "" {
		return fleet.Drifted.Because("Slipway may no longer write to this cluster: %s", why)
	}
	if tool := o.tool(); tool != "" && step.Tool == "" {
		return fleet.Drifted.Because("Slipway may no longer write to this cluster: %s now owns it; cancel, and request the upgrade again", tool)
	}
	if o.owner != nil && !step.Owned {
		return fleet.Drifted.Because("Slipway may no longer write to this cluster: it has gained an owner that would revert the change; cancel, and request the upgrade again")
	}
	if old := o.oldEtcdMembers(); step.Phase == fleet.PhaseEtcd && o.owner == nil && len(old) > 0 && o.etcdRolling() == "" {
		return fleet.Drifted.Because("%s", oldMembersRemain(old))
	}
	groups := o.groups()
	if step.Reverts {
		if why := checkRevertOrder(step, groups); why != "" {
			return fleet.Drifted.Because("The cluster has changed since the plan was made: %s", why)
		}
	}
	beforeWorkers := step.Phase != fleet.PhaseWorkers
	if beforeWorkers {
		rolled = o.exceptEtcdPause(groups[:1])
	}
	if why := o.paused(rolled...); why != "" {
		return fleet.Waiting.Because("Waiting to start: %s", why)
	}
	if why := o.ownerStatus().Behind; why != "" && len(step.Supersedes) == 0 { // an owner never catches up while a roll is stuck, so a repair must not wait for it
		return fleet.Waiting.Because("Waiting to start: %s", why)
	}

	if beforeWorkers {
		moving := slices.DeleteFunc(groups, func(g group) bool { return g.outside(step) })
		if err := checkHops(moving, step.Version); err != nil && !step.Reverts {
			return fleet.Drifted.Because("The cluster has changed since the plan was made: %s", fault.MessageOf(err))
		}
		// Etcd is checked again in the same read that allows the write to the control plane.
		if why := o.etcdUnsettled(nil); why != "" && !o.repairsEtcd(step) {
			return fleet.Waiting.Because("Waiting to start until etcd has settled: %s", why)
		}
		for _, g := range moving {
			// Workers whose change was committed too early cannot finish before the control plane, so they are not waited for.
			if why := o.blockingRoll(g, now); why != "" && (step.Tool == "" || g.isControlPlane()) && !slices.Contains(step.Supersedes, g.ref.String()) {
				return fleet.Waiting.Because("Waiting to start until %s has stopped rolling: %s", g.ref, why)
			}
		}
		return fleet.NotStarted.Because("%s is ready to be written", step.Object)
	}

	// Workers never pass the control plane: it is checked again in the same read that allows the write to them.
	// The workers' own state is ignored, because a worker of the old version may be unable to join until this write.
	cp := groups[0]
	if !fleet.MatchesTarget(cp.spec.Version, step.Version) && !step.Reverts {
		return fleet.Drifted.Because("Someone set %s to %s, so the workers may not go to %s", cp.ref, display.Sanitize(cp.spec.Version), step.Version)
	}
	const awaited = "the control plane to settle before the workers start"
	if why := o.unsettled(cp, cp.replicas, step, now); why != "" {
		return fleet.Waiting.Because("Waiting for %s: %s", awaited, why)
	}
	if issues := cp.healthIssues(cp.replicas, step, now); len(issues) > 0 {
		return fleet.Unhealthy(awaited, issues)
	}
	return fleet.NotStarted.Because("%s is ready to be written", step.Object)
}

// workerVersions returns each worker group's spec version, so that a group that moves early is noticed.
func (o objects) workerVersions() map[string]string {
	versions := map[string]string{}
	for _, g := range o.groups() {
		if !g.isControlPlane() {
			versions[g.ref.String()] = display.Sanitize(g.writtenVersion)
		}
	}
	return versions
}
