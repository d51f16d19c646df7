package eks

import (
	"context"
	"slices"
	"time"

	"slipway/internal/diagnose"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// drainsTimeout allows for a list of every pod.
const drainsTimeout = 3 * diagnose.Timeout

func namesIn(state fleet.MachineState, machines []fleet.Machine) (names []string) {
	for _, m := range machines {
		if m.State == state {
			names = append(names, m.Name)
		}
	}
	return names
}

// examine asks the cluster why Nodes are slow to join or to leave. A question that fails finds nothing.
func (r *reading) examine(ctx context.Context, client *kube.Client, machines []fleet.Machine) (found []fleet.Diagnosis) {
	if cordoned := namesIn(fleet.MachineWaiting, machines); len(cordoned) > 0 {
		if r.drains == nil {
			listing, cancel := context.WithTimeout(ctx, drainsTimeout)
			defer cancel()
			drains, _ := diagnose.Drains(listing, client, cordoned, time.Now())
			r.drains = &drains
		}
		found = slices.DeleteFunc(slices.Clone(*r.drains), func(d fleet.Diagnosis) bool { return !slices.Contains(cordoned, d.Machine) })
	}
	ctx, cancel := context.WithTimeout(ctx, diagnose.Timeout)
	defer cancel()
	joining := namesIn(fleet.MachineJoining, machines)
	for _, node := range joining[:min(len(joining), diagnose.Limit-len(found))] {
		if d, ok, _ := diagnose.Node(ctx, client, node, time.Now()); ok {
			d.Machine = node
			found = append(found, d)
		}
	}
	return found
}

// blameBudget names the pod and the budget behind a failed eviction, where EKS names at most the Node.
func blameBudget(ctx context.Context, client *kube.Client, step fleet.Step, job update, old []fleet.Machine, seen fleet.Observation) fleet.Observation {
	ctx, cancel := context.WithTimeout(ctx, drainsTimeout)
	defer cancel()
	var named []string
	for _, detail := range job.errors {
		named = append(named, detail.ResourceIds...)
	}
	for _, suspects := range [][]string{named, slices.Concat(namesIn(fleet.MachineOld, old), namesIn(fleet.MachineWaiting, old))} {
		found, err := diagnose.Drains(ctx, client, suspects, time.Now())
		if len(found) > 0 {
			d := found[0]
			d.Cause, d.Alarm, d.Evidence = CauseEviction, true, append(d.Evidence, "EKS reports "+seen.Diagnoses[0].Summary)
			blamed := failed(step, []fleet.Diagnosis{d})
			seen.Summary, seen.Diagnoses = blamed.Summary, blamed.Diagnoses
			break
		} else if err != nil {
			seen.Diagnoses[0].Evidence = append(seen.Diagnoses[0].Evidence, "The cluster itself cannot be asked why: "+fault.MessageOf(err))
			break
		}
	}
	return seen
}
