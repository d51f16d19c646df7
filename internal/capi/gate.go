package capi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// unsettled is the gate. It returns the first reason to doubt that the group
// runs exactly what its spec asks for, or "" if there is none. A pause is one,
// since nothing keeps the status of a paused object true.
//
// Each signal below says "done" too early in some recorded roll. Only all of
// them together never do: docs/upgrades.md has the measurements.
func (o objects) unsettled(g group, now time.Time) string {
	return cmp.Or(o.paused(g), g.rolling(now), g.unhealthy(now), g.dissenting(), o.staleEndpoints(g))
}

// rolling says how the group is still on its way to its spec, or returns "".
func (g group) rolling(now time.Time) string {
	s := g.status
	switch {
	case g.meta.Deleted != nil:
		return fmt.Sprintf("%s is being deleted", g.ref)
	case s.ObservedGeneration != g.meta.Generation:
		return fmt.Sprintf("%s has not yet observed generation %d, so its status is stale", g.ref, g.meta.Generation)
	}

	// What moves is the likeliest cause, so it is named before what merely waits its turn.
	tiles := g.tiles(now)
	for _, state := range []fleet.MachineState{fleet.MachineDraining, fleet.MachineJoining, fleet.MachineOld} {
		for i, tile := range tiles {
			if tile.State == state && !g.onlySick(g.machines[i]) {
				return tile.Name + " " + tile.Detail
			}
		}
	}
	if len(g.machines) != g.replicas {
		return fmt.Sprintf("%s has %s, and wants %d", g.ref, fleet.Count(len(g.machines), "Machine"), g.replicas)
	}
	for _, set := range g.sets {
		if left := max(set.Spec.Replicas, set.Status.Replicas); left > 0 && !set.Spec.Template.Spec.sameMachines(g.spec) {
			return fmt.Sprintf("the old MachineSet %s still has %s", set.Meta.Name, fleet.Count(left, "replica"))
		}
	}
	if g.ref.Kind == poolKind {
		return "" // its count of up-to-date replicas is only a copy of its spec
	}
	if upToDate := max(s.Updated, s.UpToDate); s.Replicas != g.replicas || upToDate != g.replicas {
		return fmt.Sprintf("%s counts %s with %d up to date, and wants %d", g.ref, fleet.Count(s.Replicas, "replica"), upToDate, g.replicas)
	}
	if s.Version != "" && !fleet.SameRelease(s.Version, g.spec.Version) {
		return fmt.Sprintf("%s still reports version %s", g.ref, fleet.Quote(s.Version))
	}
	return ""
}

// unhealthy says what is wrong with a group whose machines are all the right ones, or returns "".
func (g group) unhealthy(now time.Time) string {
	for _, tile := range g.tiles(now) {
		if tile.State != fleet.MachineReady {
			return tile.Name + " " + tile.Detail
		}
	}
	switch s := g.status; {
	case s.Ready != g.replicas:
		return fmt.Sprintf("%s counts %d of %d replicas ready", g.ref, s.Ready, g.replicas)
	case s.Available != nil && *s.Available != g.replicas:
		return fmt.Sprintf("%s counts %d of %d replicas available", g.ref, *s.Available, g.replicas)
	case s.Unavailable > 0:
		return fmt.Sprintf("%s counts %s unavailable", g.ref, fleet.Count(s.Unavailable, "replica"))
	}
	return ""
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

// dissenting names a condition that contradicts the counts, or returns "".
// Conditions lag and flatter, so they may hold the gate shut but never open it.
func (g group) dissenting() string {
	if g.replicas == 0 {
		return "" // with no machines, some conditions stay unknown for good
	}
	for _, c := range g.status.Conditions {
		switch want, matters := settledConditions[c.Type]; {
		case !matters:
		case c.ObservedGeneration != 0 && c.ObservedGeneration != g.meta.Generation:
			return fmt.Sprintf("the condition %s of %s is from an earlier generation", c.Type, g.ref)
		case c.Status != want:
			return fmt.Sprintf("%s reports %s=%s%s", g.ref, c.Type, fleet.Quote(c.Status), because(c))
		}
	}
	return ""
}

func (g group) tiles(now time.Time) []fleet.Machine {
	tiles := make([]fleet.Machine, len(g.machines))
	for i, m := range g.machines {
		state, detail := g.judge(m, now)
		version := cmp.Or(m.Status.NodeInfo.KubeletVersion, m.Spec.Version)
		tiles[i] = fleet.Machine{Name: m.Meta.Name, State: state, Version: fleet.Quote(version), Detail: detail}
	}
	return tiles
}

// judge decides a machine's part in the roll, and says what keeps it from being ready.
func (g group) judge(m *machine, now time.Time) (fleet.MachineState, string) {
	kubelet := m.Status.NodeInfo.KubeletVersion
	switch {
	case m.Meta.Deleted != nil:
		// v1beta2 explains a blocked drain in the first, and v1beta1 in the second.
		why := cmp.Or(because(m.condition("Deleting")), because(m.condition("DrainingSucceeded")))
		return fleet.MachineDraining, "is being drained and removed" + after(m.Meta.Deleted.Time, now) + why
	case m.Spec.Version != g.spec.Version:
		return fleet.MachineOld, "is still at " + fleet.Quote(m.Spec.Version)
	case kubelet != "" && !fleet.SameRelease(kubelet, g.spec.Version):
		return fleet.MachineJoining, fmt.Sprintf("runs kubelet %s instead of %s, so its image may be wrong", fleet.Quote(kubelet), g.spec.Version)
	case g.outdated(m):
		return fleet.MachineOld, "was made from an earlier template"
	case m.Status.Node.Name == "" || kubelet == "":
		return fleet.MachineJoining, "has no Node" + after(m.Meta.Created.Time, now)
	case m.sick():
		return fleet.MachineJoining, "has a Node that is not healthy" + because(m.condition("NodeHealthy"))
	}
	return fleet.MachineReady, ""
}

// outdated catches the old machines of a roll that changes only the image, where versions tell nothing.
func (g group) outdated(m *machine) bool {
	name := ownerName(m.Meta, "MachineSet")
	return m.condition("UpToDate").Status == kube.False || slices.ContainsFunc(g.sets, func(set machineSet) bool {
		return set.Meta.Name == name && !set.Spec.Template.Spec.sameMachines(g.spec)
	})
}

func (m *machine) sick() bool { return m.condition("NodeHealthy").Status != kube.True }

// onlySick reports whether the machine is the right one and has joined, but is unwell. That is no roll.
func (g group) onlySick(m *machine) bool {
	return m.sick() && m.Meta.Deleted == nil && m.Spec.Version == g.spec.Version && !g.outdated(m) &&
		fleet.SameRelease(m.Status.NodeInfo.KubeletVersion, g.spec.Version)
}

// after says how long something has taken, once that is long enough to be news.
func after(since, now time.Time) string {
	if since.IsZero() || now.Sub(since) < time.Minute {
		return ""
	}
	return " after " + fleet.Span(now.Sub(since))
}

func because(c kube.Condition) string {
	if c.Message == "" {
		return ""
	}
	return " (" + fleet.Quote(c.Message) + ")"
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
