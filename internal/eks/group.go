package eks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func nodesOf(group string, nodes []fleet.Node) []fleet.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n fleet.Node) bool { return n.Manager != byNodeGroup || n.Pool != group })
}

// machinesOf converts Nodes to the machines that the upgrade's page shows.
func machinesOf(nodes []fleet.Node, version string) []fleet.Machine {
	return machinesWith(nodes, version, func(fleet.Node) bool { return true })
}

// machinesWith is machinesOf for a roll in which a Node at the version is new only if it has the image too.
func machinesWith(nodes []fleet.Node, version string, hasImage func(fleet.Node) bool) []fleet.Machine {
	machines := make([]fleet.Machine, len(nodes))
	for i, n := range nodes {
		m := fleet.Machine{Name: n.Name, State: fleet.MachineReady, Version: n.Version}
		atVersion := fleet.MatchesTarget(n.Version, version)
		switch current := atVersion && hasImage(n); {
		case n.Cordoned && !current && n.Manager == byNodeGroup: // EKS cordons them all at once, and does not say which it is draining
			m.State, m.Detail = fleet.MachineWaiting, "is cordoned until EKS has drained it"
		case n.Cordoned && !current:
			m.State, m.Detail = fleet.MachineDraining, "is being drained"
		case !n.Ready && (current || n.Version == ""):
			m.State, m.Detail = fleet.MachineJoining, "is not ready"
		case !atVersion:
			m.State, m.Detail = fleet.MachineOld, "runs kubelet "+n.Version
		case !current:
			m.State, m.Detail = fleet.MachineOld, "runs "+cmp.Or(n.Image, "an earlier image")
		}
		machines[i] = m
	}
	return machines
}

// evaluateGroup checks EKS's verdict against the group's Nodes. Want is the group's size to use while the snapshot has none.
func (r *snapshot) evaluateGroup(ctx context.Context, client *kube.Client, step fleet.Step, want int, seen fleet.Observation) (fleet.Observation, error) {
	nodes, err := listNodes(ctx, client)
	if seen.Verdict == fleet.Skipped || err != nil && seen.Verdict == fleet.Drifted {
		return seen, nil
	} else if err != nil {
		return fleet.Observation{}, err
	}
	own, target := nodesOf(step.Object.Name, nodes), step.Version
	machines := machinesOf(own, step.Version)
	if keepsMinor(step) {
		machines = machinesWith(own, step.Version, r.hasNewImage(step, own))
	}
	behind := slices.DeleteFunc(slices.Clone(machines), func(m fleet.Machine) bool { return m.State == fleet.MachineReady })
	ready := len(machines) - len(behind)
	if len(r.groups) > 0 {
		want = r.groups[0].Size
	}

	oldKubelet := func(m fleet.Machine) bool {
		return m.State == fleet.MachineOld && !fleet.MatchesTarget(m.Version, step.Version)
	}
	job := r.jobOf(step)
	switch {
	case job.running():
		seen.Diagnoses = r.diagnoseNodes(ctx, client, behind)
		seen.Summary = fmt.Sprintf("Waiting for EKS to replace the Nodes of %s, with %d of %d new and ready", step.Object, min(ready, want), want)
		if len(seen.Diagnoses) > 0 {
			seen.Summary += ": " + seen.Diagnoses[0].Summary
		}
	case seen.Verdict == fleet.Drifted && slices.ContainsFunc(seen.Diagnoses, func(d fleet.Diagnosis) bool { return d.Cause == CauseEviction }):
		seen = diagnoseEviction(ctx, client, step, job, behind, seen)
	case seen.Verdict != fleet.Done:
	case len(behind) > 0:
		seen.Verdict, seen.Diagnoses = fleet.Waiting, r.diagnoseNodes(ctx, client, behind)
		seen.Summary = fmt.Sprintf("Waiting for %s of %s: %s %s", display.Count(len(behind), "Node"), step.Object, behind[0].Name, behind[0].Detail)
		if i := slices.IndexFunc(behind, oldKubelet); i >= 0 && r.groups[0].Custom() && ready == 0 {
			seen.Diagnoses = append(seen.Diagnoses, r.groups[0].wrongKubelet(step, behind[i]))
		} else if i < 0 && len(namesIn(fleet.MachineOld, behind)) == len(behind) {
			seen = r.awaitOldImage(step, behind, seen)
		}
	case ready < want:
		seen.Verdict, seen.Summary = fleet.Waiting, fmt.Sprintf("Waiting for the Nodes of %s: %d of %d have joined", step.Object, ready, want)
	case r.groups[0].empty(nodes):
		seen = r.groups[0].gateEmpty(step, r.before)
		seen.Job = job.id
	default:
		if keepsMinor(step) {
			target = r.groups[0].Release
		}
		seen.Summary, want = fmt.Sprintf("%s has %s ready at %s", step.Object, display.Count(ready, "Node"), target), ready
	}
	seen.Machines, seen.Want = machines, want
	return seen, nil
}

func (g group) wrongKubelet(step fleet.Step, m fleet.Machine) fleet.Diagnosis {
	return fleet.Diagnosis{
		Cause: fleet.CauseKubelet, Machine: m.Name, Alarm: true, Command: fleet.Kubectl("get", "nodes", "-l", "eks.amazonaws.com/nodegroup="+step.Object.Name),
		Summary:  fmt.Sprintf("Node %s runs kubelet %s instead of %s", m.Name, m.Version, step.Version),
		Evidence: []string{"EKS has finished with version " + g.LaunchTemplateVersion + " of the launch template, and no Node of the group has the new kubelet"},
	}
}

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

// diagnoseNodes diagnoses why Nodes are slow to join or to drain. A failed read gives no diagnosis.
func (r *snapshot) diagnoseNodes(ctx context.Context, client *kube.Client, machines []fleet.Machine) (found []fleet.Diagnosis) {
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

// diagnoseEviction finds the pod and the PDB behind a failed eviction. EKS names at most the Node.
func diagnoseEviction(ctx context.Context, client *kube.Client, step fleet.Step, job update, old []fleet.Machine, seen fleet.Observation) fleet.Observation {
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
			seen.Diagnoses[0].Evidence = append(seen.Diagnoses[0].Evidence, "The cause could not be read from the cluster: "+fault.MessageOf(err))
			break
		}
	}
	return seen
}
