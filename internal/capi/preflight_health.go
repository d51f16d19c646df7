package capi

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// settledResult blocks on an unhealthy control plane or etcd, since neither would roll.
// If the plan takes over the control plane's roll, only the old machines that still serve the cluster count.
func (o objects) settledResult(plan fleet.Plan, now time.Time) fleet.Result {
	var offenders []fleet.Offender
	blame := func(why string) { // the reason names its object
		if why != "" {
			offenders = append(offenders, fleet.Offender{Name: why})
		}
	}
	groups := o.groups()
	blame(o.paused(o.exceptEtcdPause(groups)...))
	repairsEtcd := slices.ContainsFunc(plan.Steps, o.repairsEtcd)
	if !repairsEtcd {
		blame(o.etcdUnsettled(nil))
	}
	superseded, statusOnly := false, false
	if o.controlPlane != nil {
		superseded = slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return slices.Contains(s.Supersedes, groups[0].ref.String()) })
		notReady := groups[0].unhealthyMachines(superseded, now)
		// The status is ignored if it describes machines that the plan replaces, or is frozen by a pause that the plan lifts.
		if offenders = append(offenders, notReady...); !superseded && !o.ownPause() {
			statusOnly = len(offenders) == 0
			if len(notReady) == 0 { // its counts add nothing where a Machine has explained them
				blame(cmp.Or(groups[0].hostedUnready(), groups[0].contradictingCount()))
			}
			offenders = append(offenders, groups[0].unhealthyComponents()...)
		}
	}
	switch {
	case len(offenders) > 0:
		r := fleet.NewResult(fleet.CauseUnsettled, fleet.Blocker, "The cluster is not settled", offenders...)
		r.StatusOnly = statusOnly
		return r
	case superseded:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Warn, "The control plane is in the middle of a roll, which this plan takes over")
	case repairsEtcd:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Warn, "Etcd is in the middle of a roll, which this plan takes over")
	case o.ownPause():
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Warn, "The control plane still has Slipway's pause, which this plan lifts. Its Machines are healthy, and its own status is not current")
	case o.etcd != nil:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Pass, "The control plane and etcd are healthy, and nothing is paused")
	}
	return fleet.NewResult(fleet.CauseUnsettled, fleet.Pass, "The control plane is healthy, and nothing is paused")
}

// unhealthyMachines lists each unhealthy control plane machine separately, so that an override of one covers no other.
func (g group) unhealthyMachines(superseded bool, now time.Time) (offenders []fleet.Offender) {
	for _, m := range g.machines {
		stage := g.stageOf(m)
		_, detail := g.machineState(m, now)
		switch {
		case superseded && stage == old && m.Status.Node.Name != "" && m.unhealthy():
			detail = "has a Node that is not healthy" + because(m.condition("NodeHealthy"))
		case superseded, stage == ready, stage == otherKubelet && !m.unhealthy():
			continue
		}
		offenders = append(offenders, fleet.Offender{Name: "Machine " + m.Meta.Name, Detail: detail})
	}
	return offenders
}

// unhealthyComponents checks the control plane's conditions, since a Node can be ready while its etcd member or a static pod is not.
// Talos appends "Condition" to the name of etcd's.
func (g group) unhealthyComponents() (offenders []fleet.Offender) {
	for _, name := range []string{"EtcdClusterHealthy", "EtcdClusterHealthyCondition", "ControlPlaneComponentsHealthy"} {
		if c := g.status.Conditions.Get(name); c.Status == kube.False {
			offenders = append(offenders, fleet.Offender{Name: g.ref.String() + " reports " + name + "=False", Detail: c.Message})
		}
	}
	return offenders
}

// deletionGrace is how long a healthy worker may take to be drained and removed.
const deletionGrace = 30 * time.Minute

// stuckDeletions blocks on workers whose deletion is stuck, because their group's gate would wait for them and cannot be waived.
func (o objects) stuckDeletions(plan fleet.Plan, now time.Time) []fleet.Result {
	var offenders []fleet.Offender
	for _, g := range o.groups() {
		i := slices.IndexFunc(plan.Steps, func(s fleet.Step) bool { return s.Subject().String() == g.ref.String() })
		// In a stuck roll, a drain may only be waiting for the capacity that the repair adds.
		if g.isControlPlane() || i < 0 || slices.Contains(plan.Steps[i].Supersedes, g.ref.String()) {
			continue
		}
		for _, m := range g.at(deleting) {
			if _, detail := g.machineState(m, now); now.Sub(m.Meta.Deleted.Time) >= deletionGrace {
				offenders = append(offenders, fleet.Offender{Name: "Machine " + m.Meta.Name, Detail: detail})
			}
		}
	}
	k := preflight.Check{Cause: fleet.CauseUnsettled}
	k.Found(fleet.Blocker, "The workers' roll would wait for "+display.Count(len(offenders), "Machine")+" whose deletion does not end", offenders)
	return k.Results()
}

// baseline warns of Machine issues that their Nodes do not show. A kubelet of another minor is never part of the baseline.
func (o objects) baseline(nodes []fleet.Node, now time.Time) []fleet.Result {
	listed := nodesByName(nodes)
	var issues []fleet.HealthIssue
	for _, g := range o.groups() {
		_, otherPatch := g.otherKubelets()
		for _, m := range slices.Concat(g.at(unhealthy, unjoined), otherPatch) {
			if n, ok := listed[m.Status.Node.Name]; !ok || n.Ready || g.stageOf(m) != unhealthy {
				issues = append(issues, g.issue(m, now))
			}
		}
	}
	if len(issues) == 0 {
		return nil
	}
	return []fleet.Result{fleet.HealthResult("Some Machines are not as they should be. What is wrong before the first write holds no step", issues)}
}

// unowned returns the Nodes that belong to no group, and are not leaving.
func (o objects) unowned(nodes []fleet.Node) []fleet.Node {
	owned := map[string]bool{}
	for _, g := range o.groups() {
		for _, m := range g.machines {
			owned[m.Status.Node.Name] = true
		}
	}
	return filter(nodes, func(n fleet.Node) bool { return !owned[n.Name] && !n.Leaving })
}

// skew checks the version skew of the groups, and separately of the Nodes that no group owns.
// Slipway cannot upgrade those Nodes, so their blocker can be overridden.
func (o objects) skew(target string, nodes []fleet.Node, unread error) []fleet.Result {
	var groups, unowned []preflight.Kubelets
	for _, g := range o.groups() {
		groups = append(groups, preflight.Kubelets{Name: g.ref.String(), Version: g.runningVersion()})
	}
	var offenders []fleet.Offender
	for _, n := range o.unowned(nodes) {
		unowned = append(unowned, preflight.Kubelets{Name: "Node " + n.Name, Version: n.Version})
		offenders = append(offenders, fleet.Offender{Name: "Node " + n.Name, Detail: "at " + n.Version})
	}
	results := []fleet.Result{preflight.Skew(target, groups, unread)}
	if len(unowned) == 0 {
		return results
	}
	if r := preflight.Skew(target, unowned, nil); r.Outcome == fleet.Blocker {
		r.Cause = fleet.CauseUnowned
		results = append(results, r)
	}
	return append(results, fleet.NewResult(fleet.CauseUnowned, fleet.Warn, "The plan does not upgrade "+display.Count(len(unowned), "Node")+" that no group owns", offenders...))
}
