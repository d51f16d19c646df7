package capi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/kube"
)

// These annotations mark a group that is sized by the cluster autoscaler, or by its cloud provider.
const (
	autoscalerAnnotation = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
	managedSizeMark      = "cluster.x-k8s.io/replicas-managed-by"
)

// rolling says how the group is still replacing machines, or returns "".
// An unhealthy machine, an unexpected kubelet and a change in the number of workers do not count as a roll.
func (g group) rolling(now time.Time) string {
	switch {
	case g.meta.Deleted != nil:
		return fmt.Sprintf("%s is being deleted", g.ref)
	case g.stale():
		return fmt.Sprintf("%s has not yet observed generation %d, so its status is stale%s", g.ref, g.meta.Generation, g.hosted.failure())
	case g.hosted != nil:
		return g.hostedRolling()
	}

	left := g.oldSet()
	if left != "" || g.isControlPlane() && len(g.at(deleting, unjoined)) > 0 || slices.ContainsFunc(g.machines, g.outdated) {
		// A machine that is being deleted or is joining is the likeliest cause, so it is named before any that is only outdated.
		return cmp.Or(g.describeFirst(g.at(deleting), now), g.describeFirst(g.at(otherKubelet, unjoined), now), g.describeFirst(g.at(old), now), left)
	}
	switch rollout := g.status.Conditions.Get(g.provider.rolloutCondition); {
	case g.isControlPlane() && len(g.machines) != g.replicas:
		return g.miscounted()
	case g.ref.Kind != poolKind && g.upToDate() < g.status.Replicas && !g.scaling(): // a pool's count is only a copy of its spec
		return g.notUpToDate()
	case g.isControlPlane() && rollout.Status == kube.False:
		return fmt.Sprintf("%s reports %s=False%s", g.ref, rollout.Type, because(rollout))
	}
	return ""
}

// scaling reports whether the number of workers is changing, or may at any moment. Their counts and conditions then need never agree.
func (g group) scaling() bool {
	autoscaled := hasKey(g.meta.Annotations, autoscalerAnnotation) || hasKey(g.meta.Annotations, managedSizeMark)
	ordered := 0
	for _, set := range g.sets {
		ordered += set.Spec.Replicas
	}
	s := g.status
	resized := len(g.sets) > 0 && ordered != g.replicas || s.ObservedGeneration > 0 && s.ObservedGeneration != g.meta.Generation && s.Replicas != g.replicas
	return !g.isControlPlane() && (autoscaled || resized || len(g.machines) < g.replicas || len(g.at(deleting, unjoined)) > 0)
}

// stale reports whether the controller may not have seen the group's template. Each resize is a new generation too, so
// a group that is scaling counts as current once it has a MachineSet, or a pool's Node, created from that template.
func (g group) stale() bool {
	if g.status.ObservedGeneration == g.meta.Generation {
		return false
	}
	return !g.scaling() || !slices.ContainsFunc(g.sets, g.current) && (g.ref.Kind != poolKind || len(g.at(ready)) == 0)
}

// oldSet names a MachineSet that the group has yet to empty, or returns "".
func (g group) oldSet() string {
	var inUse []string
	for _, set := range g.sets {
		left := max(set.Spec.Replicas, set.Status.Replicas)
		if left > 0 && !g.current(set) {
			return fmt.Sprintf("the old MachineSet %s still has %s", set.Meta.Name, display.Count(left, "replica"))
		} else if left > 0 {
			inUse = append(inUse, set.Meta.Name)
		}
	}
	if len(inUse) > 1 { // they differ in a field that Slipway does not read
		return fmt.Sprintf("the MachineSets %s each have replicas", display.ListNames(inUse))
	}
	return ""
}

// upToDate is the status's count, plus the machines that it omits only because of their kubelet version.
func (g group) upToDate() int {
	return max(g.status.Updated, g.status.UpToDate+g.countOutdatedByKubelet())
}

func (g group) countOutdatedByKubelet() int {
	return len(filter(g.machines, (*machine).outdatedByKubelet))
}

func (g group) miscounted() string {
	return fmt.Sprintf("%s has %s, and wants %d", g.ref, display.Count(len(g.machines), "Machine"), g.replicas)
}

func (g group) notUpToDate() string {
	return fmt.Sprintf("%s counts %s with %d up to date, and wants %d", g.ref, display.Count(g.status.Replicas, "replica"), g.upToDate(), g.replicas)
}

// blockingRoll describes the group's roll if that must end before an upgrade starts, or returns "".
func (o objects) blockingRoll(g group, now time.Time) string {
	differs := func(m *machine) bool { return m.Spec.Version != "" && m.Spec.Version != g.machines[0].Spec.Version }
	switch {
	case g.isControlPlane() && o.ownPause(): // it cannot end until the next write lifts the pause
		return ""
	case g.ref.Kind == poolKind && len(g.at(old)) == len(g.machines) && len(g.machines) > 0 && !slices.ContainsFunc(g.machines, differs):
		return "" // its image holds another kubelet, and nothing replaces its Nodes
	}
	return g.rolling(now)
}

// rollInProgress says what is already rolling, whoever started it, or returns "".
func (o objects) rollInProgress(groups []group, now time.Time) string {
	if why := o.etcdRolling(); why != "" {
		return "etcd is already rolling: " + why
	}
	for _, g := range groups {
		if why := o.blockingRoll(g, now); why != "" {
			return fmt.Sprintf("%s is already rolling: %s", g.ref, why)
		}
	}
	if why := o.ownerStatus().Behind; why != "" {
		return "a change is under way: " + why
	}
	return ""
}
