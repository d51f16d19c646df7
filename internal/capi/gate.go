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

// unsettled is the gate. It returns the first reason to doubt that the group has at least size machines, all of them
// made from its spec, or "" if there is none. A pause is one, since nothing keeps the status of a paused object true.
// Nobody can waive it. Whether those machines are well is asked apart, by healthIssues.
//
// Each signal below says "done" too early in some recorded roll. Only all of
// them together never do: docs/reference/testing.md has the measurements.
func (o objects) unsettled(g group, size int, step fleet.Step, now time.Time) string {
	if why := cmp.Or(o.paused(g), g.rolling(now), g.wrongKubelet(step, now), g.lacking(size, step, now)); why != "" {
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

// sizeFor returns how many machines the step that rolls the group waits for. What an autoscaler has added since is not its work.
func (g group) sizeFor(step fleet.Step) int {
	if g.isControlPlane() || step.Size == 0 {
		return g.replicas
	}
	return min(step.Size, g.replicas)
}

// untolerated returns the machines at a stage, but for those that were so before the first write, or have been waived.
func (g group) untolerated(at stage, step fleet.Step) []*machine {
	return slices.DeleteFunc(g.at(at), func(m *machine) bool { return step.ToleratedKeys[g.issue(m, time.Time{}).Key] })
}

func (g group) wrongKubelet(step fleet.Step, now time.Time) string {
	return g.first(g.untolerated(otherKubelet, step), now)
}

// lacking says why fewer than size machines have joined, or returns "".
func (g group) lacking(size int, step fleet.Step, now time.Time) string {
	awaited := g.untolerated(unjoined, step)
	if len(g.machines)-len(g.at(leaving))-len(awaited) >= size {
		return ""
	}
	return cmp.Or(g.first(g.at(leaving), now), g.first(awaited, now), g.miscounted())
}

// healthIssues returns the sick machines that hold a step of the group. A scale-up's new Nodes do not, once size others are well.
func (g group) healthIssues(size int, step fleet.Step, now time.Time) (issues []fleet.HealthIssue) {
	unwell := g.untolerated(sick, step)
	if len(g.machines)-len(g.at(leaving))-len(g.untolerated(unjoined, step))-len(unwell) >= size {
		return nil
	}
	for _, m := range unwell {
		issues = append(issues, g.issue(m, now))
	}
	return issues
}

// proven reports whether enough new machines are well to show that the roll itself worked: one worker, or most of a control plane.
func (g group) proven() bool {
	well := len(g.at(ready, otherKubelet))
	return well > 0 && (!g.isControlPlane() || 2*well > g.replicas)
}

// contradictingCount names a count of the status that contradicts the Machines, or returns "".
func (g group) contradictingCount() string {
	s, unwell := g.status, g.unwell()
	switch well := g.replicas - unwell; {
	case len(g.machines) != g.replicas:
		return g.miscounted()
	case g.ref.Kind != poolKind && (s.Replicas != g.replicas || g.upToDate() < g.replicas):
		return g.notUpToDate()
	case s.Version != "" && !g.runs(s.Version) && len(g.at(otherKubelet)) == 0:
		return fmt.Sprintf("%s still reports version %s", g.ref, display.Sanitize(s.Version))
	case s.Ready < well:
		return fmt.Sprintf("%s counts %d of %d replicas ready", g.ref, s.Ready, g.replicas)
	case s.Available != nil && *s.Available < well:
		return fmt.Sprintf("%s counts %d of %d replicas available", g.ref, *s.Available, g.replicas)
	case s.Unavailable > unwell:
		return fmt.Sprintf("%s counts %s unavailable", g.ref, display.Count(s.Unavailable, "replica"))
	}
	return ""
}

func (g group) unwell() int {
	return len(slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return !m.sick() }))
}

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
// Conditions lag and flatter, so they may hold the gate shut but never open it.
func (g group) contradictingCondition() string {
	if g.replicas == 0 {
		return "" // with no machines, some conditions stay unknown for good
	}
	// A condition that only repeats what a Machine shows would hold the gate for as long as that lasts.
	unwell, faulted := g.unwell() > 0, g.faultedForKubelets() > 0
	repeats := map[string]bool{"Ready": unwell, "Available": unwell, "MachinesUpToDate": faulted, "RollingOut": faulted}
	for _, c := range g.status.Conditions {
		switch want, matters := settledConditions[c.Type]; {
		case !matters, repeats[c.Type]:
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
