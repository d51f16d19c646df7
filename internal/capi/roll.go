package capi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/kube"
)

// An autoscaler marks the groups that it sizes with the first, and a provider those that its cloud sizes with the second.
const (
	autoscalerAnnotation = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
	managedSizeMark      = "cluster.x-k8s.io/replicas-managed-by"
)

// rolling says how the group is still replacing machines, or returns "". A machine that is
// unwell, or that runs another kubelet, is no roll. Neither is a change in the number of workers.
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
	if left != "" || g.isControlPlane() && len(g.at(leaving, unjoined)) > 0 || slices.ContainsFunc(g.machines, g.outdated) {
		// What moves is the likeliest cause, so it is named before what merely waits its turn.
		return cmp.Or(g.first(g.at(leaving), now), g.first(g.at(otherKubelet, unjoined), now), g.first(g.at(old), now), left)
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
	_, autoscaled := g.meta.Annotations[autoscalerAnnotation]
	_, managed := g.meta.Annotations[managedSizeMark]
	ordered := 0
	for _, set := range g.sets {
		ordered += set.Spec.Replicas
	}
	s := g.status
	resized := len(g.sets) > 0 && ordered != g.replicas || s.ObservedGeneration > 0 && s.ObservedGeneration != g.meta.Generation && s.Replicas != g.replicas
	return !g.isControlPlane() && (autoscaled || managed || resized || len(g.machines) < g.replicas || len(g.at(leaving, unjoined)) > 0)
}

// stale reports whether the controller may not have seen the group's template. Each change of size is a new
// generation too, so a group that scales shows it otherwise: by a MachineSet, or a pool's Node, made from it.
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

// upToDate is the status's count, with the machines that it leaves out only for their kubelet's text.
func (g group) upToDate() int {
	return max(g.status.Updated, g.status.UpToDate+g.faultedForKubelets())
}

func (g group) faultedForKubelets() int {
	return len(slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return !m.faultedForKubelet() }))
}

func (g group) miscounted() string {
	return fmt.Sprintf("%s has %s, and wants %d", g.ref, display.Count(len(g.machines), "Machine"), g.replicas)
}

func (g group) notUpToDate() string {
	return fmt.Sprintf("%s counts %s with %d up to date, and wants %d", g.ref, display.Count(g.status.Replicas, "replica"), g.upToDate(), g.replicas)
}

// rollOf is the group's roll, as far as it is a reason not to begin.
func (o objects) rollOf(g group, now time.Time) string {
	differs := func(m *machine) bool { return m.Spec.Version != "" && m.Spec.Version != g.machines[0].Spec.Version }
	switch {
	case g.isControlPlane() && o.ownPause(): // it cannot end until the next write lifts the pause
		return ""
	case g.ref.Kind == poolKind && len(g.at(old)) == len(g.machines) && len(g.machines) > 0 && !slices.ContainsFunc(g.machines, differs):
		return "" // its image holds another kubelet, and nothing replaces its Nodes
	}
	return g.rolling(now)
}

// underWay says what is already rolling, whoever began it, or returns "".
func (o objects) underWay(groups []group, now time.Time) string {
	if why := o.etcdRolling(); why != "" {
		return "etcd is already rolling: " + why
	}
	for _, g := range groups {
		if why := o.rollOf(g, now); why != "" {
			return fmt.Sprintf("%s is already rolling: %s", g.ref, why)
		}
	}
	if why := o.ownerStatus().Behind; why != "" {
		return "a change is under way: " + why
	}
	return ""
}
