package eks

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// confirmNodes evaluates the two steps that have no object: the CNI check and the final verification.
func (r snapshot) confirmNodes(ctx context.Context, client *kube.Client, step fleet.Step) (fleet.Observation, error) {
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return fleet.Observation{}, err
	}
	cni := fleet.Skipped.Because("The CNI was not checked: no Node runs it as a pod")
	if slices.ContainsFunc(nodes, func(n fleet.Node) bool { return n.Manager != byAutoMode && n.Manager != byFargate }) {
		if cni, err = client.ObserveCNI(ctx, step, nodes); err != nil {
			return fleet.Observation{}, err
		}
	}
	if step.Phase == fleet.PhaseVerify {
		switch verified := r.verify(step, nodes); {
		case verified.Verdict == fleet.Done && cni.Verdict == fleet.Waiting:
		case keepsMinor(step):
			return verified, nil
		default:
			return withDiagnoses(verified, r.diagnoseKarpenter(ctx, client, step.Version, nodes)), nil
		}
	}
	if cni.Verdict == fleet.Waiting {
		cni.Diagnoses = diagnoseCNI(ctx, client, step.ToleratedKeys)
	}
	return cni, nil
}

// withDiagnoses adds diagnoses to an observation, and appends the first to its summary if that is an alarm.
func withDiagnoses(seen fleet.Observation, found []fleet.Diagnosis) fleet.Observation {
	if len(found) > 0 && found[0].Alarm {
		seen.Summary += "; " + found[0].Summary
	}
	seen.Diagnoses = append(found, seen.Diagnoses...)
	slices.SortStableFunc(seen.Diagnoses, alarmsFirst)
	return seen
}

func alarmsFirst(d, e fleet.Diagnosis) int { return trueFirst(d.Alarm, e.Alarm) }

func trueFirst(a, b bool) int {
	rank := map[bool]int{false: 1}
	return rank[a] - rank[b]
}

func diagnoseCNI(ctx context.Context, client *kube.Client, tolerated map[string]bool) []fleet.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, diagnose.Timeout)
	defer cancel()
	if d, ok, _ := diagnose.CNI(ctx, client, tolerated); ok { // a failed read gives no diagnosis
		return []fleet.Diagnosis{d}
	}
	return nil
}

// verify keeps the upgrade open while any Node is old, whoever is to replace it.
// A patch changes no version, so it waits only for health.
func (r snapshot) verify(step fleet.Step, nodes []fleet.Node) fleet.Observation {
	if keepsMinor(step) {
		return verifyHealth(step, nodes, r.unreplaced(step))
	}
	seen := fleet.Observation{Verdict: fleet.Waiting}
	var waits []string
	for _, left := range oldNodeSets(nodes, step.Version, true) {
		if waits = append(waits, left.summary); left.manager == byKarpenter {
			continue // diagnoseKarpenter diagnoses these
		}
		seen.Diagnoses = append(seen.Diagnoses, fleet.Diagnosis{
			Cause: CauseOldNodes, Summary: left.summary, Alarm: left.manager != byAutoMode,
			Evidence: []string{left.advice, display.Sanitize(display.ListNames(left.names))}, Command: fleet.Kubectl("get", "nodes", "-o", "wide"),
		})
	}
	if len(waits) > 0 {
		seen.Summary = "Waiting for Nodes that are not at " + step.Version + ": " + display.ListNames(waits)
		seen.Machines = machinesOf(slices.DeleteFunc(slices.Clone(nodes), func(n fleet.Node) bool {
			return n.Manager == byNodeGroup && fleet.MatchesTarget(n.Version, step.Version)
		}), step.Version)
		seen.Want = len(seen.Machines)
		return seen
	}
	down := r.unreplaced(step)
	for _, g := range r.groups {
		switch {
		case g.status == creating: // it may replace one that the plan has skipped, and have no Node yet
			return busy("Waiting to verify: %s is being created", g.ref)
		case !g.Custom() && g.Version != step.Version: // an empty group would start old Nodes
			return fleet.Waiting.Because("Waiting for you to upgrade or delete %s: it is at %s, and the plan does not cover it", g.ref, g.Version)
		case g.status == createFailed:
			down = append(down, g.statusIssue(g.ref.String()))
		}
	}
	if seen := verifyEmpty(step, r.groups, nodes); seen.Verdict != fleet.Done {
		return seen
	}
	return verifyHealth(step, nodes, down)
}

// verifyHealth waits for every Node to be ready, and for the other issues in down to clear.
func verifyHealth(step fleet.Step, nodes []fleet.Node, down []fleet.HealthIssue) fleet.Observation {
	ready := 0
	for _, n := range nodes {
		if n.Ready {
			ready++
		} else if !step.IgnoresNode(n) {
			down = append(down, fleet.NodeIssue(n.Name, "is not ready"))
		}
	}
	if worse := step.Untolerated(down); len(worse) > 0 {
		return fleet.Unhealthy("the cluster to be healthy", worse)
	}
	at := " at " + step.Version
	if keepsMinor(step) { // Nodes outside the groups may be older
		at = ""
	}
	return fleet.Done.Because("Verified %s ready%s%s", display.Count(ready, "Node"), at, fleet.DescribeTolerated(down))
}

// unreplaced reports the plan's groups that were deleted, while the cluster has too few groups to replace them.
// A tool may delete a group before it creates the next, and in between no Node is old.
func (r snapshot) unreplaced(step fleet.Step) (issues []fleet.HealthIssue) {
	if !step.Owned || len(r.groups) >= len(step.Pools) {
		return nil
	}
	for _, name := range step.Pools {
		if !slices.ContainsFunc(r.groups, func(g group) bool { return g.Name == name }) {
			gone := ref(ekstypes.NodeGroupKind, name, "").String()
			issues = append(issues, fleet.HealthIssue{Key: gone + " is deleted", Message: gone + " is deleted, and no group has taken its place"})
		}
	}
	return issues
}

// oldNodeSet holds the old Nodes of one manager.
type oldNodeSet struct {
	manager fleet.Manager
	names   []string
	summary string // as in "2 Fargate Nodes"
	advice  string // what happens by itself, and what is left to the user
}

var adviceByManager = map[fleet.Manager]struct{ noun, advice string }{
	byAutoMode: {"Auto Mode Node", "EKS replaces them by itself after the control plane, as fast as your disruption budgets allow"},
	byKarpenter: {"Karpenter Node", "If the EC2NodeClass names an alias with an AMI for the target, Karpenter replaces them after the control plane, " +
		"whatever else waits, as far as it may disrupt them. Otherwise you must change the class: preflight says which holds"},
	byFargate:   {"Fargate Node", "You must restart their pods after the control plane, as with kubectl rollout restart"},
	byHybrid:    {"hybrid Node", "You must replace them after the control plane, or run nodeadm upgrade on each"},
	"":          {"self-managed Node", "You must replace them with instances of a newer AMI after the control plane"},
	byNodeGroup: {"managed Node", "The plan does not cover their group, so you must upgrade or replace it"},
}

// oldNodeSets groups the Nodes that are not at a version by their manager. Managed node groups count only if managed is true.
func oldNodeSets(nodes []fleet.Node, version string, managed bool) (all []oldNodeSet) {
	old := map[fleet.Manager][]string{}
	for _, n := range nodes {
		if !fleet.MatchesTarget(n.Version, version) && (managed || n.Manager != byNodeGroup) {
			old[n.Manager] = append(old[n.Manager], n.Name)
		}
	}
	for _, manager := range slices.Sorted(maps.Keys(old)) {
		o := adviceByManager[manager]
		// The text has no count, since Nodes come and go and the plan's hash must not change.
		advice := fmt.Sprintf("No step replaces the %ss. %s. The upgrade ends only once all are at %s", o.noun, o.advice, version)
		all = append(all, oldNodeSet{manager, old[manager], display.Count(len(old[manager]), o.noun), advice})
	}
	return all
}
