package diagnose

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// blocked finds a PDB that blocks the eviction of one of the pods. It prefers a PDB that can never allow an eviction.
func blocked(ctx context.Context, c *kube.Client, pods []kube.Pod, late bool) (fleet.Diagnosis, bool, error) {
	if !slices.ContainsFunc(pods, kube.Pod.SubjectToPDB) {
		return nothing(nil)
	}
	budgets, err := c.PDBs(ctx)
	if err != nil {
		return nothing(err)
	}
	var refusing []*kube.PDB
	var held []kube.Pod // one blocked pod for each PDB in refusing
	for _, p := range pods {
		switch covering := budgets.Covering(p); {
		case len(covering) > 1 && p.SubjectToPDB():
			return overlappingPDBs(p, covering)
		case len(covering) == 1 && covering[0].Refuses(p) && !slices.Contains(refusing, covering[0]):
			refusing, held = append(refusing, covering[0]), append(held, p)
		}
	}
	if len(refusing) == 0 {
		return nothing(nil)
	}
	var operated []fleet.Diagnosis
	for i, b := range refusing {
		replicas := 0
		if err := kube.Each(ctx, c, b.Pods(), func(p kube.Pod) {
			if p.CountsAsReplica() {
				replicas++
			}
		}); err != nil {
			return nothing(err)
		}
		why := b.WhyAlwaysBlocked(replicas)
		if why == "" {
			continue
		}
		switch operator := c.OperatorOf(ctx, b, held[i]); {
		case operator.Opens:
			operated = append(operated, refused(fleet.CauseOperatorPDB, b, held[i], late, operator.String()))
		case operator.Name != "":
			return found(refused(fleet.CauseDrain, b, held[i], true, operator.String()))
		default:
			return found(refused(fleet.CauseDrain, b, held[i], true, "It can never allow an eviction: "+why))
		}
	}
	if len(operated) > 0 {
		return found(operated[0])
	}
	return found(refused(fleet.CauseDrain, refusing[0], held[0], late))
}

func refused(cause fleet.Cause, b *kube.PDB, p kube.Pod, alarm bool, evidence ...string) fleet.Diagnosis {
	return fleet.Diagnosis{
		Cause:    cause,
		Machine:  p.Spec.NodeName,
		Summary:  fmt.Sprintf("PodDisruptionBudget %s blocks the eviction of pod %s from Node %s", b, p, p.Spec.NodeName),
		Evidence: append(evidence, "It allows no eviction now: "+b.WhyBlocked()),
		Command:  fleet.Kubectl("-n", b.Meta.Namespace, "describe", "poddisruptionbudget", b.Meta.Name),
		Alarm:    alarm,
	}
}

func overlappingPDBs(p kube.Pod, covering []*kube.PDB) (fleet.Diagnosis, bool, error) {
	d := fleet.Diagnosis{
		Cause:   fleet.CauseTwoPDBs,
		Machine: p.Spec.NodeName,
		Summary: fmt.Sprintf("PodDisruptionBudgets %s each cover pod %s, which blocks its eviction from Node %s", kube.ListPDBs(covering), p, p.Spec.NodeName),
		Command: fleet.Kubectl("-n", p.Meta.Namespace, "describe", "poddisruptionbudgets"),
		Alarm:   true,
	}
	for _, b := range covering {
		d.Evidence = append(d.Evidence, fmt.Sprintf("PDB %s selects {%s}", b, b.Pods().Labels))
	}
	return found(d)
}
