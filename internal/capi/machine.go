package capi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// stage is a machine's state relative to its group's spec.
type stage int

const (
	ready        stage = iota
	unhealthy          // it has joined, and its Node is not healthy
	otherKubelet       // it has joined with another kubelet than the spec names
	unjoined
	old // it has yet to be replaced
	deleting
)

func (g group) stageOf(m *machine) stage {
	switch kubelet := m.Status.NodeInfo.KubeletVersion; {
	case m.Meta.Deleted != nil:
		return deleting
	case g.outdated(m):
		return old
	case kubelet != "" && !g.runs(kubelet):
		return otherKubelet
	case m.Status.Node.Name == "" || kubelet == "":
		return unjoined
	case m.unhealthy():
		return unhealthy
	}
	return ready
}

// at returns the machines that are at any of the stages, oldest first.
func (g group) at(stages ...stage) []*machine {
	return filter(g.machines, func(m *machine) bool { return slices.Contains(stages, g.stageOf(m)) })
}

// runs reports whether a kubelet is the one that the spec asks for.
func (g group) runs(kubelet string) bool {
	if build := g.provider.build; build != "" && strings.Contains(kubelet, build) && strings.Contains(g.spec.Version, build) {
		return kubelet == g.spec.Version
	}
	return kubelet == g.spec.Version || fleet.SameRelease(kubelet, g.spec.Version) || g.minorOnly && fleet.SameMinor(kubelet, g.spec.Version)
}

// outdated reports whether the machine is from an earlier spec. It also covers a roll that changes only the image.
func (g group) outdated(m *machine) bool {
	name := ownerName(m.Meta, "MachineSet")
	return m.Spec.Version != g.spec.Version || m.condition("UpToDate").Status == kube.False && !m.outdatedByKubelet() ||
		slices.Contains(g.outgoing, m.Meta.Name) ||
		slices.ContainsFunc(g.sets, func(set machineSet) bool { return set.Meta.Name == name && !g.current(set) })
}

func (g group) current(set machineSet) bool { return set.Spec.Template.Spec.sameMachines(g.spec) }

// outdatedByKubelet reports whether Cluster API marks the machine out of date only because of its kubelet version.
// Since 1.14 it does so for any difference in the text, and does not replace the machine.
func (m *machine) outdatedByKubelet() bool {
	c := m.condition("UpToDate")
	return c.Status == kube.False && strings.Contains(c.Message, "nodeInfo.kubeletVersion")
}

func (m *machine) unhealthy() bool { return m.condition("NodeHealthy").Status != kube.True }

func (g group) describeMachines(now time.Time) []fleet.Machine {
	described := make([]fleet.Machine, len(g.machines))
	for i, m := range g.machines {
		state, detail := g.machineState(m, now)
		version := cmp.Or(m.Status.NodeInfo.KubeletVersion, m.Spec.Version)
		described[i] = fleet.Machine{Name: m.Meta.Name, State: state, Version: display.Sanitize(version), Detail: detail}
	}
	return described
}

// machineState returns the machine's state in the roll, and why it is not ready.
func (g group) machineState(m *machine, now time.Time) (fleet.MachineState, string) {
	switch stage := g.stageOf(m); {
	case stage == deleting:
		// v1beta2 explains a blocked drain in the first, and v1beta1 in the second.
		why := cmp.Or(because(m.condition("Deleting")), because(m.condition("DrainingSucceeded")))
		return fleet.MachineDraining, "is being drained and removed" + elapsed(m.Meta.Deleted.Time, now) + why
	case stage == old && m.Spec.Version != g.spec.Version:
		return fleet.MachineOld, "is still at " + display.Sanitize(m.Spec.Version)
	case stage == old:
		return fleet.MachineOld, "was made from an earlier template"
	case stage == otherKubelet:
		return fleet.MachineJoining, fmt.Sprintf("runs kubelet %s instead of %s, so its image may be wrong", display.Sanitize(m.Status.NodeInfo.KubeletVersion), g.spec.Version)
	case stage == unjoined:
		return fleet.MachineJoining, "has no Node" + elapsed(m.Meta.Created.Time, now)
	case stage == unhealthy:
		return fleet.MachineJoining, "has a Node that is not healthy" + because(m.condition("NodeHealthy"))
	}
	return fleet.MachineReady, ""
}

// describeFirst names the first machine and why it is not ready, or returns "" if there is none.
func (g group) describeFirst(machines []*machine, now time.Time) string {
	if len(machines) == 0 {
		return ""
	}
	_, detail := g.machineState(machines[0], now)
	return machines[0].Meta.Name + " " + detail
}

// issue returns what is wrong with a machine that no roll is about to replace.
func (g group) issue(m *machine, now time.Time) fleet.HealthIssue {
	key := "Machine " + m.Meta.Name
	switch g.stageOf(m) {
	case unhealthy:
		key = fleet.NodeKey(m.Status.Node.Name)
	case otherKubelet:
		key = g.kubeletKey(m.Status.NodeInfo.KubeletVersion)
	}
	return fleet.HealthIssue{Key: key, Message: g.describeFirst([]*machine{m}, now)}
}

// machinesByIssue maps each Node's health issue keys to its Machine. If two Machines share a Node, the newer wins.
func (o objects) machinesByIssue() map[string]string {
	names := make(map[string]string, 2*len(o.machines))
	for _, m := range slices.SortedFunc(slices.Values(o.machines), byAge) {
		if node := m.Status.Node.Name; node != "" {
			names[fleet.NodeKey(node)], names[fleet.CNIKey(node)] = m.Meta.Name, m.Meta.Name
		}
	}
	return names
}

// setIssueMachines sets each issue's Machine.
func setIssueMachines(issues []fleet.HealthIssue, machines map[string]string) {
	for i := range issues {
		issues[i].Machine = machines[issues[i].Key]
	}
}

// kubeletKey identifies the issue by version and template instead of by machine, so that it survives a scale-up but not a roll.
func (g group) kubeletKey(kubelet string) string {
	return fmt.Sprintf("kubelet %s of %s at %s from %s", kubelet, g.ref, g.spec.Version, g.spec.Infrastructure.Name)
}

// otherKubelets returns the machines whose kubelet is of another minor than the spec, and those that differ only in the patch.
func (g group) otherKubelets() (minor, patch []*machine) {
	sameMinor := func(m *machine) bool { return fleet.SameMinor(m.Status.NodeInfo.KubeletVersion, g.spec.Version) }
	return slices.DeleteFunc(g.at(otherKubelet), sameMinor), filter(g.at(otherKubelet), sameMinor)
}

// elapsed formats the elapsed time, or returns "" if it is under a minute.
func elapsed(since, now time.Time) string {
	if since.IsZero() || now.Sub(since) < time.Minute {
		return ""
	}
	return " after " + display.Duration(now.Sub(since))
}

func because(c kube.Condition) string {
	if c.Message == "" {
		return ""
	}
	return " (" + display.Sanitize(c.Message) + ")"
}
