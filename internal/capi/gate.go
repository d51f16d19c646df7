package capi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// unsettled is the gate of a roll. It says why the group does not yet have size machines created from its spec, or returns "".
// A pause counts, since a paused object's status goes stale. The gate cannot be waived; healthIssues checks health separately.
//
// Each check below, taken alone, passes too early in some roll recorded from real controllers.
// All of them together never do: docs/reference/testing.md has the measurements.
func (o objects) unsettled(g group, size int, step fleet.Step, now time.Time) string {
	if why := cmp.Or(o.paused(g), g.rolling(now), g.wrongKubelet(step, now), g.missingMachines(size, step, now)); why != "" {
		return why
	}
	if g.hosted != nil {
		return cmp.Or(g.hostedUnready(), g.hostedUnconfirmed())
	}
	if size != g.replicas || g.scaling() {
		return ""
	}
	return cmp.Or(g.contradictingCount(), g.contradictingCondition(), o.staleEndpoints(g))
}

// sizeFor returns how many machines the group's step waits for. Machines that an autoscaler has added since do not count.
func (g group) sizeFor(step fleet.Step) int {
	if g.isControlPlane() || step.Size == 0 {
		return g.replicas
	}
	return min(step.Size, g.replicas)
}

// untolerated returns the machines at a stage, except those whose issue existed before the first write or has been waived.
func (g group) untolerated(at stage, step fleet.Step) []*machine {
	return slices.DeleteFunc(g.at(at), func(m *machine) bool { return step.ToleratedKeys[g.issue(m, time.Time{}).Key] })
}

func (g group) wrongKubelet(step fleet.Step, now time.Time) string {
	return g.describeFirst(g.untolerated(otherKubelet, step), now)
}

// missingMachines says why fewer than size machines have joined, or returns "".
func (g group) missingMachines(size int, step fleet.Step, now time.Time) string {
	awaited := g.untolerated(unjoined, step)
	if len(g.machines)-len(g.at(deleting))-len(awaited) >= size {
		return ""
	}
	return cmp.Or(g.describeFirst(g.at(deleting), now), g.describeFirst(awaited, now), g.miscounted())
}

// healthIssues returns the unhealthy machines that block the group's step. It returns none once size other machines are healthy.
func (g group) healthIssues(size int, step fleet.Step, now time.Time) (issues []fleet.HealthIssue) {
	notReady := g.untolerated(unhealthy, step)
	if len(g.machines)-len(g.at(deleting))-len(g.untolerated(unjoined, step))-len(notReady) >= size {
		return nil
	}
	for _, m := range notReady {
		issues = append(issues, g.issue(m, now))
	}
	return issues
}

// rollProven reports whether enough new machines are healthy to show that the roll worked: one worker, or a majority of a control plane.
func (g group) rollProven() bool {
	healthy := len(g.at(ready, otherKubelet))
	return healthy > 0 && (!g.isControlPlane() || 2*healthy > g.replicas)
}

// contradictingCount names a count of the status that contradicts the Machines, or returns "".
func (g group) contradictingCount() string {
	s, notReady := g.status, g.unhealthyCount()
	switch healthy := g.replicas - notReady; {
	case len(g.machines) != g.replicas:
		return g.miscounted()
	case g.ref.Kind != poolKind && (s.Replicas != g.replicas || g.upToDate() < g.replicas):
		return g.notUpToDate()
	case s.Version != "" && !g.runs(s.Version) && len(g.at(otherKubelet)) == 0:
		return fmt.Sprintf("%s still reports version %s", g.ref, display.Sanitize(s.Version))
	case s.Ready < healthy:
		return fmt.Sprintf("%s counts %d of %d replicas ready", g.ref, s.Ready, g.replicas)
	case s.Available != nil && *s.Available < healthy:
		return fmt.Sprintf("%s counts %d of %d replicas available", g.ref, *s.Available, g.replicas)
	case s.Unavailable > notReady:
		return fmt.Sprintf("%s counts %s unavailable", g.ref, display.Count(s.Unavailable, "replica"))
	}
	return ""
}

func (g group) unhealthyCount() int { return len(filter(g.machines, (*machine).unhealthy)) }

// settledConditions is what each condition says once a roll is over. No version of the API has them all.
var settledConditions = map[string]string{
	"Ready":            kube.True,
	"Available":        kube.True,
	"MachinesUpToDate": kube.True,
	"RollingOut":       kube.False,
	"ScalingUp":        kube.False,
	"ScalingDown":      kube.False,
}

// contradictingCondition names a condition that contradicts the counts, or returns "".
// Conditions lag and can report success too early, so they can delay a step but never complete it.
func (g group) contradictingCondition() string {
	if g.replicas == 0 {
		return "" // with no machines, some conditions stay unknown for good
	}
	// A condition that only reflects a Machine's own issue is ignored, or it would block the step even after a waiver.
	notReady, outdated := g.unhealthyCount() > 0, g.countOutdatedByKubelet() > 0
	ignored := map[string]bool{"Ready": notReady, "Available": notReady, "MachinesUpToDate": outdated, "RollingOut": outdated}
	for _, c := range g.status.Conditions {
		switch want, matters := settledConditions[c.Type]; {
		case !matters, ignored[c.Type]:
		case c.ObservedGeneration != 0 && c.ObservedGeneration != g.meta.Generation:
			return fmt.Sprintf("the condition %s of %s is from an earlier generation", c.Type, g.ref)
		case c.Status != want:
			return fmt.Sprintf("%s reports %s=%s%s", g.ref, c.Type, display.Sanitize(c.Status), because(c))
		}
	}
	return ""
}

// remaining names what is left of a roll, as in "1 of 3 control plane machines".
func (g group) remaining() string {
	left := g.replicas - len(g.at(ready))
	switch {
	case left <= 0 && g.isControlPlane():
		return "the control plane to settle"
	case left <= 0:
		return g.ref.Name + " to settle"
	case g.isControlPlane():
		return fmt.Sprintf("%d of %s", left, display.Count(g.replicas, "control plane machine"))
	default:
		return fmt.Sprintf("%d of %s in %s", left, display.Count(g.replicas, "machine"), g.ref.Name)
	}
}
