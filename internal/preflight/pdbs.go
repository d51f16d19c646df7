package preflight

import (
	"context"
	"fmt"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// coverage summarizes which pods the PDBs cover. Its size grows with the number of PDBs, not of pods.
type coverage struct {
	budgets kube.PDBs
	tallies map[*kube.PDB]tally
	// overlaps is keyed by the PDBs' names, so that an override stays valid when the pods are replaced.
	overlaps map[string]sample
}

type tally struct {
	replicas         int
	guarded, refused sample
}

// sample counts pods, and names the first.
type sample struct {
	first *kube.Pod
	count int
}

func (s *sample) add(p kube.Pod) {
	if s.count++; s.count == 1 {
		s.first = new(p)
	}
}

func (s sample) String() string {
	if s.count == 1 {
		return "pod " + s.first.String()
	}
	return fmt.Sprintf("pod %s and %d more", s.first, s.count-1)
}

func (c coverage) add(p kube.Pod) {
	covering := c.budgets.Covering(p)
	for _, b := range covering {
		t := c.tallies[b]
		if p.CountsAsReplica() {
			t.replicas++
		}
		if b.AppliesTo(p) {
			t.guarded.add(p)
		}
		if b.Refuses(p) {
			t.refused.add(p)
		}
		c.tallies[b] = t
	}
	if len(covering) > 1 && p.SubjectToPDB() {
		names := kube.ListPDBs(covering)
		pods := c.overlaps[names]
		pods.add(p)
		c.overlaps[names] = pods
	}
}

// refusing returns the PDBs that can never allow an eviction, those that an operator relaxes during a drain, and those that allow none right now.
func (c coverage) refusing(ctx context.Context, client *kube.Client) (never, operated, notNow []fleet.Offender) {
	for b, t := range c.tallies {
		offender := func(why string, pods sample) fleet.Offender {
			return fleet.Offender{Name: "PodDisruptionBudget " + b.String(), Detail: fmt.Sprintf("%s; it covers %s", why, pods)}
		}
		why := b.WhyAlwaysBlocked(t.replicas)
		if why == "" || t.guarded.count == 0 {
			if t.refused.count > 0 {
				notNow = append(notNow, offender(b.WhyBlocked(), t.refused))
			}
			continue
		}
		switch operator := client.OperatorOf(ctx, b, *t.guarded.first); {
		case operator.Opens:
			operated = append(operated, offender(operator.String(), t.guarded))
		case operator.Name != "":
			never = append(never, offender(operator.String(), t.guarded))
		default:
			never = append(never, offender(why, t.guarded))
		}
	}
	return never, operated, notNow
}

func (c coverage) overlapping() []fleet.Offender {
	var offenders []fleet.Offender
	for names, pods := range c.overlaps {
		offenders = append(offenders, fleet.Offender{Name: "PodDisruptionBudgets " + names, Detail: "each covers " + pods.String()})
	}
	return offenders
}
