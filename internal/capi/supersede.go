package capi

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

const (
	machineKind = "Machine"
	// deleteAnnotation makes a control plane remove this Machine first, without waiting for its health.
	deleteAnnotation = "cluster.x-k8s.io/delete-machine"
)

func alreadyRolling(why string) error {
	return fault.Errorf(fault.Conflict, "%s; ask again once it has settled, or repair it first with another image or template at its own version", why)
}

// refuseNextMinor refuses to begin a minor while the last change is still under way. Within a minor, supersede decides.
func (p *Planner) refuseNextMinor(groups []group, now time.Time) error {
	if p.stuckEtcdMember() != nil {
		return nil // the upgrade to this minor is stuck at etcd, and supersedeEtcd handles that
	}
	if why := p.etcdRolling(); why != "" {
		return fault.Errorf(fault.Conflict, "etcd is already rolling: %s; ask again once it has settled", why)
	}
	if why := p.rollInProgress(groups, now); why != "" && p.ownerStatus().Rejection == "" && !fleet.SameMinor(groups[0].spec.Version, p.Request.Version.String()) {
		return alreadyRolling(why)
	}
	return nil
}

// supersede makes the plan take over each roll in progress. It refuses a plan that would only wait for such a roll.
func (p *Planner) supersede(groups []group, now time.Time) error {
	if why := p.ownerStatus().Rejection; why != "" {
		return fault.Errorf(fault.Conflict, "%s. If an image is to blame, ask for its own version with another image for that group", why)
	}
	if err := p.supersedeEtcd(now); err != nil {
		return err
	}
	raisesControlPlane := !p.reverts && !fleet.MatchesTarget(groups[0].spec.Version, p.target())
	for _, g := range groups {
		i := slices.IndexFunc(p.steps, func(s fleet.Step) bool { return s.Phase != fleet.PhaseEtcd && s.Subject() == g.ref })
		if i < 0 {
			continue // the plan leaves it
		}
		step, why := p.steps[i], p.blockingRoll(g, now)
		unchanged := fleet.MatchesTarget(g.spec.Version, p.targetOf(g)) && !g.templateReplacedBy(step) && !dropsFlags(step) && !p.reimagesPool(g)
		wrongMinor, _ := g.otherKubelets()
		switch {
		case why == "" && len(wrongMinor) > 0 && unchanged:
			return fault.Errorf(fault.Conflict, "%s: name another image or template for %s", g.describeFirst(wrongMinor, now), g.ref)
		case why == "":
			if reason := g.neverReady(); reason != "" && unchanged && len(step.Changes) == 0 {
				p.leave(g, reason+", and the request gives it no other image or template")
				p.steps = slices.Delete(p.steps, i, i+1)
			}
			continue
		case g.isControlPlane() && g.needsOnlyDeleteMarks():
		case unchanged,
			g.isControlPlane() && !p.reverts && !g.versionUntried() && !g.hostedBehind() && !g.templateReplacedBy(step) && !dropsFlags(step),
			!g.isControlPlane() && raisesControlPlane && !slices.Contains(p.superseded, groups[0].ref.String()):
			return alreadyRolling(g.ref.String() + " is already rolling: " + why)
		}
		p.superseded = append(p.superseded, g.ref.String())
		p.Warn("%s has not finished its last roll, and this plan takes that over", g.ref)
		if g.isControlPlane() {
			p.steps = slices.Replace(p.steps, i, i+1, p.repair(g, step)...)
		}
	}
	if why := p.ownerStatus().Behind; why != "" && len(p.superseded) == 0 {
		return alreadyRolling("a change is under way: " + why)
	}
	for i := 0; p.repairsOwner && i < len(p.steps); i++ {
		if p.steps[i].Repairs = true; len(p.steps[i].Changes) > 0 && !p.steps[i].Copies() {
			break
		}
	}
	return nil
}

// neverReady says why a worker group that is not rolling would never pass its gate unchanged, or returns "".
func (g group) neverReady() string {
	switch {
	case g.isControlPlane():
	case len(g.at(old)) > 0:
		return "its Nodes have another version"
	case g.replicas > 0 && len(g.at(ready, otherKubelet)) == 0:
		return "none of its machines is ready"
	}
	return ""
}

// versionUntried reports whether machines have joined the group, but none at its spec's version, which may therefore not exist.
func (g group) versionUntried() bool {
	joined := filter(g.machines, func(m *machine) bool { return m.Status.Node.Name != "" })
	return len(joined) > 0 && g.ref.Kind != poolKind && !slices.ContainsFunc(joined, func(m *machine) bool { return m.Spec.Version == g.spec.Version })
}

// hopsFrom returns the version that the downgrade and skip rules compare with. A patch that no machine has run may be replaced by an earlier one.
func (g group) hopsFrom(target fleet.Version) (fleet.Version, error) {
	from, err := fleet.ParseVersion(g.spec.Version)
	if err != nil || !g.versionUntried() || from.Series() != target.Series() {
		return from, err
	}
	from = fleet.Version{Major: from.Major, Minor: from.Minor, Suffix: target.Suffix}
	for _, m := range g.machines {
		if v, err := fleet.ParseVersion(m.Spec.Version); err == nil && m.Status.Node.Name != "" && v.Compare(from) >= 0 {
			from = v
		}
	}
	return from, nil
}

// stuckMachines returns the control plane's new machines that never came up. The control plane replaces nothing while one exists.
func (g group) stuckMachines() []*machine {
	return slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool {
		stage := g.stageOf(m)
		return hasKey(m.Meta.Annotations, deleteAnnotation) || stage == deleting || m.Status.Node.Name != "" && (stage == old || !m.unhealthy())
	})
}

// needsOnlyDeleteMarks reports whether a control plane is stuck on a machine from an earlier spec, so that marking it for deletion is enough.
// In v1beta1 no Machine reports that it is outdated, and only the count shows it.
func (g group) needsOnlyDeleteMarks() bool {
	allOutdated := !g.stale() && g.status.Replicas == len(g.machines) && g.upToDate() == 0
	return slices.ContainsFunc(g.stuckMachines(), func(m *machine) bool { return allOutdated || g.outdated(m) })
}

// repair splits the control plane's step into the patch, the deletion marks and the wait.
// The patch goes first, or a marked Machine would be recreated from the old spec.
func (p *Planner) repair(g group, roll fleet.Step) []fleet.Step {
	stuck := g.stuckMachines()
	if len(stuck) == 0 {
		return []fleet.Step{roll}
	}
	var steps []fleet.Step
	patch := roll
	patch.Title, patch.NoWait = "Change the control plane", true
	if len(patch.Changes) > 0 {
		steps = append(steps, patch)
	}
	for _, m := range stuck {
		steps = append(steps, fleet.Step{
			Phase: roll.Phase, Title: "Mark Machine " + m.Meta.Name + " for deletion",
			Object:  refTo(p.cluster.APIVersion, machineKind, m.Meta),
			Changes: []fleet.Change{{Field: annotationField(deleteAnnotation), New: ownAnnotationValue}},
		})
	}
	roll.Changes, roll.Requires, roll.Awaits = nil, p.settled.Requires, g.ref
	if g.templateReplacedBy(patch) {
		roll.Replaces = []string{g.spec.Infrastructure.Name}
	}
	return append(steps, roll)
}

// observeDeletionMark evaluates a step that marks a Machine for deletion.
func (o objects) observeDeletionMark(step fleet.Step, now time.Time) (seen fleet.Observation) {
	if why := o.refusal(); why != "" {
		return fleet.Drifted.Because("Slipway may no longer write to this cluster: %s", why)
	}
	g := o.groups()[0]
	i := slices.IndexFunc(g.machines, func(m *machine) bool { return m.Meta.UID == step.Object.UID })
	if i < 0 {
		return fleet.Done.Because("%s is gone", step.Object)
	}
	m := g.machines[i]
	switch _, marked := m.Meta.Annotations[deleteAnnotation]; {
	case marked || m.Meta.Deleted != nil:
		seen = fleet.Done.Because("%s is marked for deletion", step.Object)
	case m.Status.Node.Name != "" && !m.unhealthy():
		seen = fleet.Skipped.Because("%s has come up since the plan was made, so it is replaced in its turn", step.Object)
	case o.paused(g) != "":
		seen = fleet.Waiting.Because("Waiting to start: %s", o.paused(g))
	default:
		seen = fleet.NotStarted.Because("%s is ready to be written", step.Object)
	}
	seen.Machines, seen.Want = g.describeMachines(now), g.replicas
	return seen
}

// observeNoWait evaluates a step that is done once the group's controller has observed the change.
func (o objects) observeNoWait(g group) fleet.Observation {
	if g.status.ObservedGeneration != g.meta.Generation {
		return fleet.Waiting.Because("Waiting for %s: %s", g.ref, cmp.Or(o.paused(g), "its controller has not yet observed the change"))
	}
	return fleet.Done.Because("%s has the change", g.ref)
}
