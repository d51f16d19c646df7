package preflight

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// checkPods runs all pod checks in one pass, without keeping the pods in memory.
func checkPods(ctx context.Context, c *kube.Client) ([]fleet.Result, error) {
	blocking, doubled := Check{Cause: fleet.CausePDB}, Check{Cause: fleet.CauseTwoPDBs}
	operated := Check{Cause: fleet.CauseOperatorPDB} // it has no pass of its own
	bare, local := Check{Cause: fleet.CauseBarePod, OnlyWarns: true}, Check{Cause: fleet.CauseLocalData, OnlyWarns: true}

	budgets, err := c.PDBs(ctx)
	if err := tolerateAll(err, &blocking, &doubled); err != nil {
		return nil, err
	}
	cover := coverage{budgets: budgets, tallies: map[*kube.PDB]tally{}, overlaps: map[string]sample{}}
	var lost losses
	err = kube.Each(ctx, c, kube.Query{Resource: kube.Pods}, func(p kube.Pod) {
		cover.add(p)
		lost.add(p)
	})
	if err := tolerateAll(err, &blocking, &doubled, &bare, &local); err != nil {
		return nil, err
	}

	if err == nil { // a PDB cannot be judged from a partial list of pods
		never, opened, notNow := cover.refusing(ctx, c)
		blocking.Found(fleet.Blocker, "A drain would wait for ever on "+display.Count(len(never), "PodDisruptionBudget"), never)
		blocking.Found(fleet.Warn, "No eviction is allowed right now by "+display.Count(len(notNow), "PodDisruptionBudget"), notNow)
		operated.Found(fleet.Warn, "An operator is expected to open "+display.Count(len(opened), "PodDisruptionBudget")+" during the drain", opened)
	}
	doubled.Found(fleet.Blocker, "A drain cannot evict a pod that more than one PodDisruptionBudget covers", cover.overlapping())
	bare.Found(fleet.Warn, "A drain would end "+display.Count(len(lost.bare), "pod")+" that no controller starts again", lost.bare)
	local.Found(fleet.Warn, "A drain would lose the local data of "+display.Count(len(lost.local), "pod"), lost.local)

	among := " among the " + display.Count(lost.evictable, "pod") + " that a drain would move"
	return slices.Concat(
		blocking.OrPass("Found no blocking PDB, of "+display.Count(len(cover.tallies), "PodDisruptionBudget")+" with pods"),
		operated.results,
		doubled.OrPass("Found no pod with two PDBs"+among),
		bare.OrPass("Found no pod without a controller"+among),
		local.OrPass("Found no local data"+among),
	), nil
}

// losses collects the pods and data that are lost when a Node is replaced.
type losses struct {
	evictable   int
	bare, local []fleet.Offender
}

func (l *losses) add(p kube.Pod) {
	if !p.Evictable() || p.Finished() || p.Meta.Deleted != nil {
		return
	}
	l.evictable++
	if p.Controller().Kind == "" {
		l.bare = append(l.bare, fleet.Offender{Name: "Pod " + p.String(), Detail: "on Node " + p.Spec.NodeName})
	}
	if volumes := localVolumes(p); len(volumes) > 0 {
		l.local = append(l.local, fleet.Offender{Name: "Pod " + p.String(), Detail: display.ListNames(volumes)})
	}
}

// localVolumes lists the pod's writable volumes on its Node's disk.
func localVolumes(p kube.Pod) []string {
	var volumes []string
	for _, v := range p.Spec.Volumes {
		switch {
		case v.EmptyDir != nil && v.EmptyDir.Medium == "":
			volumes = append(volumes, "emptyDir "+v.Name)
		case v.HostPath != nil && holdsData(v.HostPath) && writes(p, v.Name):
			volumes = append(volumes, "hostPath "+v.HostPath.Path)
		}
	}
	return volumes
}

func holdsData(v *corev1.HostPathVolumeSource) bool {
	kind := ptr.Deref(v.Type, corev1.HostPathUnset)
	return kind != corev1.HostPathSocket && kind != corev1.HostPathCharDev && !strings.HasSuffix(v.Path, ".sock")
}

func writes(p kube.Pod, volume string) bool {
	for _, container := range p.Spec.Containers {
		for _, mount := range container.Mounts {
			if mount.Name == volume && !mount.ReadOnly {
				return true
			}
		}
	}
	return false
}
