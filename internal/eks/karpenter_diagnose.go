package eks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	// resolveGrace runs from the start of the control plane's update. Karpenter then takes up to five minutes
	// to see the version, and as long again to resolve its aliases.
	resolveGrace = 45 * time.Minute
	// joinGrace is how long a healthy NodeClaim may take to become a Node.
	joinGrace = 10 * time.Minute
)

// karpenterWait holds what is needed to diagnose why Karpenter's Nodes are still old.
type karpenterWait struct {
	karpenter
	client     *kube.Client
	nodes      []fleet.Node
	version    string
	moved, now time.Time // moved is when the control plane's update began; zero if unknown
}

// diagnoseKarpenter says why each old Node of Karpenter is still there, alarms first.
func (r snapshot) diagnoseKarpenter(ctx context.Context, client *kube.Client, version string, nodes []fleet.Node) []fleet.Diagnosis {
	if !slices.ContainsFunc(nodes, func(n fleet.Node) bool { return isOldKarpenterNode(n, version) }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*diagnose.Timeout)
	defer cancel()
	k, err := readKarpenter(ctx, client)
	if err != nil {
		return []fleet.Diagnosis{{
			Cause: CauseOldNodes, Summary: "Slipway could not check whether Karpenter will replace its old Nodes",
			Evidence: []string{fault.MessageOf(err)}, Command: fleet.Kubectl("get", "nodeclaims", "-o", "wide"),
		}}
	}
	w := karpenterWait{karpenter: k, client: client, nodes: nodes, version: version, now: time.Now()}
	for _, u := range r.updates {
		if u.sets[versionField] == version {
			w.moved = u.created
		}
	}
	return w.diagnose(ctx)
}

func (w karpenterWait) diagnose(ctx context.Context) (found []fleet.Diagnosis) {
	old := oldKarpenterNodes(w.karpenter, w.nodes, w.version)
	slices.SortStableFunc(old, func(m, n karpenterNode) int { return trueFirst(m.Leaving, n.Leaving) })
	named := map[string][]string{} // the Nodes of each summary
	podChecks := 0
	for _, n := range old {
		d, ok := w.fromObjects(n)
		// Checking pods is costly, so the remaining Nodes are checked once these are gone.
		if !ok && podChecks < diagnose.Limit {
			podChecks++
			d, ok = w.fromPods(ctx, n), true
		}
		if !ok {
			continue
		}
		if named[d.Summary] == nil {
			found = append(found, d)
		}
		named[d.Summary] = append(named[d.Summary], n.Name)
	}
	slices.SortStableFunc(found, alarmsFirst)
	found = found[:min(len(found), diagnose.Limit)]
	for i, d := range found {
		if d.Machine == "" {
			found[i].Evidence = append(found[i].Evidence, display.Sanitize("Still old: "+display.ListNames(named[d.Summary])))
		}
	}
	return found
}

// fromObjects finds what in Karpenter's objects blocks a Node's replacement, in the order in which Karpenter checks.
func (w karpenterWait) fromObjects(n karpenterNode) (fleet.Diagnosis, bool) {
	if n.Leaving {
		return fleet.Diagnosis{}, false
	}
	if n.missingObject() != "" {
		return fleet.Diagnosis{
			Cause: CauseOldNodes, Alarm: true, Summary: "Karpenter will not replace a Node that has no " + n.missingObject(),
			Evidence: []string{"You must drain it and terminate its instance"}, Command: fleet.Kubectl("get", "nodeclaims,nodepools,ec2nodeclasses"),
		}, true
	}
	// A problem that may clear by itself must not hide one that will not.
	var mild fleet.Diagnosis
	for _, check := range []func(karpenterNode) (fleet.Diagnosis, bool){w.byClass, w.byProtection, w.byLaunch, w.byBudget, w.byDrift} {
		if d, ok := check(n); ok && d.Alarm {
			return d, true
		} else if ok && mild.Summary == "" {
			mild = d
		}
	}
	return mild, mild.Summary != ""
}

func (w karpenterWait) byClass(n karpenterNode) (fleet.Diagnosis, bool) {
	class, of := *n.class, alias(n.class.Alias())
	d := fleet.Diagnosis{Cause: CauseKarpenterAMI, Alarm: true, Command: fleet.Kubectl("describe", "ec2nodeclass", class.Meta.Name)}
	d.Evidence = failingConditions(class.Status.Conditions)
	switch {
	case of.unsupported(w.version) != "":
		d.Summary = fmt.Sprintf("%s has no AMI for %s: %s", class, w.version, of.unsupported(w.version))
	case class.Status.Conditions.Get("AMIsReady").Status == kube.False:
		d.Summary = fmt.Sprintf("%s finds no AMI", class)
	case class.Status.Conditions.Get("Ready").Status == kube.False:
		d.Cause, d.Summary = CauseKarpenterLaunch, fmt.Sprintf("%s is not ready", class)
	case !class.Selects(*n.claim):
		return d, false
	case of == "":
		d.Summary = fmt.Sprintf("%s %s, so its Nodes stay old until you give it AMIs for %s", class, selection(class), w.version)
	default:
		// If SSM lacks the alias, Karpenter keeps the AMIs that it had, and the class stays ready.
		d.Summary = fmt.Sprintf("%s still resolves %s to the AMI of its old Nodes", class, display.Sanitize(string(of)))
		d.Evidence = append(d.Evidence, "Karpenter takes some minutes to follow the control plane. If this lasts, the alias has no AMI for "+w.version+", or Karpenter is not running")
		d.Alarm = w.now.Sub(w.moved) >= resolveGrace
		if names := of.parameters(w.version); len(names) > 0 {
			d.Command = fleet.Command("aws", "ssm", "get-parameter", "--name", display.Sanitize(names[0]))
		}
	}
	return d, true
}

func (w karpenterWait) byProtection(n karpenterNode) (fleet.Diagnosis, bool) {
	return fleet.Diagnosis{
		Cause: CauseKarpenterBlocked, Alarm: true, Machine: n.Name,
		Summary: fmt.Sprintf("Node %s has the annotation %s", n.Name, doNotDisrupt), Command: fleet.Kubectl("describe", "node", n.Name),
	}, slices.Contains(w.Protected, n.Name)
}

// byLaunch checks the pool's new Nodes, since Karpenter removes an old Node only once its replacement is ready.
func (w karpenterWait) byLaunch(n karpenterNode) (fleet.Diagnosis, bool) {
	for _, claim := range w.Claims {
		if claim.Pool() != n.Pool || claim.Is("Initialized") || claim.Meta.Deleted != nil {
			continue
		}
		launch := claim.Status.Conditions.Get("Launched")
		failed := launch.Status != kube.True && launch.Reason != "" && launch.Reason != "AwaitingReconciliation"
		if failed || w.now.Sub(claim.Meta.Created.Time) >= joinGrace {
			return fleet.Diagnosis{
				Cause: CauseKarpenterLaunch, Alarm: true, Summary: fmt.Sprintf("%s of %s has not become a ready Node", claim, n.pool),
				Evidence: failingConditions(claim.Status.Conditions), Command: fleet.Kubectl("describe", "nodeclaim", claim.Meta.Name),
			}, true
		}
	}
	// Karpenter deletes a NodeClaim that never joins, and then only the pool's conditions show the failure.
	conditions := n.pool.Status.Conditions
	return fleet.Diagnosis{
		Cause: CauseKarpenterLaunch, Alarm: true, Summary: fmt.Sprintf("%s gets no new Nodes", n.pool),
		Evidence: failingConditions(conditions), Command: fleet.Kubectl("describe", "nodepool", n.pool.Meta.Name),
	}, conditions.Get("Ready").Status == kube.False || conditions.Get("NodeRegistrationHealthy").Status == kube.False
}

func (w karpenterWait) byBudget(n karpenterNode) (fleet.Diagnosis, bool) {
	var size int
	var unready []string
	for _, other := range w.nodes {
		// A Node that is leaving also uses up the budget, but that is normal progress.
		if other.Pool != n.Pool || other.Manager != byKarpenter ||
			!slices.ContainsFunc(w.Claims, func(c nodeClaim) bool { return c.Status.NodeName == other.Name && c.Is("Initialized") }) {
			continue
		}
		if size++; !other.Ready && !other.Leaving {
			unready = append(unready, other.Name)
		}
	}
	d := fleet.Diagnosis{Cause: CauseKarpenterBlocked, Alarm: true, Command: fleet.Kubectl("get", "nodepool", n.pool.Meta.Name, "-o", "yaml")}
	switch next := n.pool.NextDrift(max(size, 1), len(unready), w.now); {
	case next.Equal(w.now):
		return d, false
	case !next.IsZero():
		d.Summary, d.Alarm = fmt.Sprintf("the disruption budgets of %s allow no drifted Node to be replaced until %s", n.pool, next.UTC().Format(time.RFC3339)), false
	case n.pool.NextDrift(max(size, 1), 0, w.now).IsZero():
		d.Summary = fmt.Sprintf("the disruption budgets of %s allow no drifted Node to be replaced", n.pool)
	default:
		d.Summary = display.Sanitize(fmt.Sprintf("Nodes that are not ready use up the disruption budgets of %s: %s", n.pool, display.ListNames(unready)))
	}
	return d, true
}

func (w karpenterWait) byDrift(n karpenterNode) (fleet.Diagnosis, bool) {
	return fleet.Diagnosis{
		Cause: CauseOldNodes, Summary: fmt.Sprintf("Karpenter has yet to mark the old NodeClaims of %s as drifted", n.pool),
		Evidence: []string{"Karpenter checks each NodeClaim every five minutes. If this lasts, check that Karpenter is running"}, Command: fleet.Kubectl("get", "nodeclaims", "-o", "wide"),
	}, !n.claim.Is("Drifted")
}

// fromPods diagnoses a Node that is being drained, or whose replacement only its pods can block.
func (w karpenterWait) fromPods(ctx context.Context, n karpenterNode) fleet.Diagnosis {
	rolling := fleet.Diagnosis{
		Cause: CauseOldNodes, Summary: "Karpenter is replacing the drifted Nodes of NodePool " + n.Pool, Command: fleet.Kubectl("get", "nodeclaims", "-o", "wide"),
	}
	claim := orZero(n.claim)
	if claim.Spec.TerminationGracePeriod != "" {
		rolling.Evidence = []string{display.Sanitize("Karpenter ends each drain after " + claim.Spec.TerminationGracePeriod + ", whatever the pods say")}
	} else if d, ok, err := w.heldByPod(ctx, n); ok {
		d.Machine = n.Name
		return d
	} else if err != nil {
		rolling.Summary = "Slipway could not check whether a pod holds the drifted Nodes of NodePool " + n.Pool
		rolling.Evidence = []string{fault.MessageOf(err)}
	}
	if why, _ := disruptionBlocked(ctx, w.client, claim); why != "" && !n.Leaving { // the diagnosis is still valid without events
		rolling.Summary = fmt.Sprintf("Karpenter has skipped the drifted Node %s: %s", n.Name, why)
		rolling.Machine, rolling.Command = n.Name, fleet.Kubectl("describe", "nodeclaim", claim.Meta.Name)
	}
	return rolling
}

func (w karpenterWait) heldByPod(ctx context.Context, n karpenterNode) (fleet.Diagnosis, bool, error) {
	pods, err := protectedPods(ctx, w.client, n.Name, w.now)
	if err != nil {
		return fleet.Diagnosis{}, false, err
	}
	if len(pods) > 0 {
		pod := slices.MinFunc(pods, func(p, q protectedPod) int { return p.Until.Compare(q.Until) })
		namespace, name, _ := strings.Cut(pod.Name, "/")
		d := fleet.Diagnosis{
			Cause: CauseKarpenterBlocked, Alarm: pod.Until.IsZero(), Command: fleet.Kubectl("-n", namespace, "describe", "pod", name),
			Summary: fmt.Sprintf("pod %s on Node %s has the annotation %s", pod.Name, n.Name, doNotDisrupt),
		}
		if !d.Alarm {
			d.Summary += ", until " + pod.Until.UTC().Format(time.RFC3339)
		}
		return d, true, nil
	}
	// Karpenter does not start a drain that a PodDisruptionBudget would block.
	d, ok, err := diagnose.Drain(ctx, w.client, n.Name, orZero(orZero(n.claim).Meta.Deleted).Time, w.now)
	return d, ok && (n.Leaving || d.Cause != fleet.CauseVolume), err
}

// failingConditions describes the conditions that are not true. It omits Ready if there are others, which Ready only summarizes.
func failingConditions(conditions kube.Conditions) (lines []string) {
	for _, c := range conditions {
		if c.Status != kube.True && (c.Type != "Ready" || len(conditions) == 1) {
			lines = append(lines, display.Sanitize(fmt.Sprintf("%s is %s: %s", c.Type, c.Status, cmp.Or(c.Message, c.Reason))))
		}
	}
	return lines
}
