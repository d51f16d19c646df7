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

// settledResult blocks on the control plane and etcd, since neither rolls while it is unwell.
// Where the plan takes over the control plane's roll, only the machines that must carry it count.
func (o objects) settledResult(plan fleet.Plan, now time.Time) fleet.Result {
	var culprits []fleet.Offender
	blame := func(why string) { // which names its object
		if why != "" {
			culprits = append(culprits, fleet.Offender{Name: why})
		}
	}
	groups := o.groups()
	blame(o.paused(o.besidesHandOff(groups)...))
	mendsEtcd := slices.ContainsFunc(plan.Steps, o.mendsEtcd)
	if !mendsEtcd {
		blame(o.etcdUnsettled(nil))
	}
	superseded := false
	if o.controlPlane != nil {
		superseded = slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return slices.Contains(s.Supersedes, groups[0].ref.String()) })
		unwell := groups[0].unwellMachines(superseded, now)
		// The status tells of machines that the plan replaces, or stands still under a pause that only the plan lifts.
		if culprits = append(culprits, unwell...); !superseded && !o.ownPause() {
			if len(unwell) == 0 { // its counts add nothing where a Machine has explained them
				blame(cmp.Or(groups[0].hostedUnready(), groups[0].contradictingCount()))
			}
			culprits = append(culprits, groups[0].unwellComponents()...)
		}
	}
	switch {
	case len(culprits) > 0:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Blocker, "The cluster is not settled", culprits...)
	case superseded:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Warn, "The control plane is in the middle of a roll, which this plan takes over")
	case mendsEtcd:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Warn, "Etcd is in the middle of a roll, which this plan takes over")
	case o.ownPause():
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Warn, "The control plane still has Slipway's pause, which this plan lifts. Its Machines are healthy, and its own status is not current")
	case o.etcd != nil:
		return fleet.NewResult(fleet.CauseUnsettled, fleet.Pass, "The control plane and etcd are healthy, and nothing is paused")
	}
	return fleet.NewResult(fleet.CauseUnsettled, fleet.Pass, "The control plane is healthy, and nothing is paused")
}

// unwellMachines lists each unwell machine of a control plane by itself, so that an override of one covers no other.
func (g group) unwellMachines(superseded bool, now time.Time) (culprits []fleet.Offender) {
	for _, m := range g.machines {
		stage := g.stageOf(m)
		_, detail := g.judge(m, now)
		switch {
		case superseded && stage == old && m.Status.Node.Name != "" && m.sick():
			detail = "has a Node that is not healthy" + because(m.condition("NodeHealthy"))
		case superseded, stage == ready, stage == otherKubelet && !m.sick():
			continue
		}
		culprits = append(culprits, fleet.Offender{Name: "Machine " + m.Meta.Name, Detail: detail})
	}
	return culprits
}

// unwellComponents asks a control plane's status, since a Node can be ready while the member of stacked etcd on it, or a static pod, is not.
// Talos spells the first condition with "Condition" at its end.
func (g group) unwellComponents() (culprits []fleet.Offender) {
	for _, name := range []string{"EtcdClusterHealthy", "EtcdClusterHealthyCondition", "ControlPlaneComponentsHealthy"} {
		if c := g.status.Conditions.Get(name); c.Status == kube.False {
			culprits = append(culprits, fleet.Offender{Name: g.ref.String() + " reports " + name + "=False", Detail: c.Message})
		}
	}
	return culprits
}

// deletionGrace is how long a healthy worker may take to be drained and removed.
const deletionGrace = 30 * time.Minute

// stuckDeletions blocks on workers that do not go away. The gate of their group waits for them, and nobody can waive that.
func (o objects) stuckDeletions(plan fleet.Plan, now time.Time) []fleet.Result {
	var culprits []fleet.Offender
	for _, g := range o.groups() {
		i := slices.IndexFunc(plan.Steps, func(s fleet.Step) bool { return s.Subject().String() == g.ref.String() })
		// A drain in a roll that is stuck may only be waiting for the room that its repair brings.
		if g.isControlPlane() || i < 0 || slices.Contains(plan.Steps[i].Supersedes, g.ref.String()) {
			continue
		}
		for _, m := range g.at(leaving) {
			if _, detail := g.judge(m, now); now.Sub(m.Meta.Deleted.Time) >= deletionGrace {
				culprits = append(culprits, fleet.Offender{Name: "Machine " + m.Meta.Name, Detail: detail})
			}
		}
	}
	if len(culprits) == 0 {
		return nil
	}
	return []fleet.Result{fleet.NewResult(fleet.CauseUnsettled, fleet.Blocker, "The workers' roll would wait for "+display.Count(len(culprits), "Machine")+" whose deletion does not end", culprits...)}
}

// baseline warns of what is wrong with Machines whose Nodes, if they have any, do not show it. A kubelet of another minor is never part of it.
func (o objects) baseline(nodes []fleet.Node, now time.Time) []fleet.Result {
	down := map[string]bool{}
	for _, n := range nodes {
		down[n.Name] = !n.Ready
	}
	var issues []fleet.HealthIssue
	for _, g := range o.groups() {
		_, otherPatch := g.otherKubelets()
		for _, m := range slices.Concat(g.at(sick, unjoined), otherPatch) {
			if !down[m.Status.Node.Name] || g.stageOf(m) != sick {
				issues = append(issues, g.issue(m, now))
			}
		}
	}
	if len(issues) == 0 {
		return nil
	}
	return []fleet.Result{fleet.HealthResult("Some Machines are not as they should be. What is wrong before the first write holds no step", issues)}
}

// skew judges the groups, and apart from them the Nodes that no group owns: Slipway cannot upgrade those, so their blocker can be overridden.
func (o objects) skew(target string, nodes []fleet.Node, unread error) []fleet.Result {
	var groups, unowned []preflight.Kubelets
	owned := map[string]bool{}
	for _, g := range o.groups() {
		groups = append(groups, preflight.Kubelets{Name: g.ref.String(), Version: g.runningVersion()})
		for _, m := range g.machines {
			owned[m.Status.Node.Name] = true
		}
	}
	var culprits []fleet.Offender
	for _, n := range nodes {
		if !owned[n.Name] && !n.Leaving {
			unowned = append(unowned, preflight.Kubelets{Name: "Node " + n.Name, Version: n.Version})
			culprits = append(culprits, fleet.Offender{Name: "Node " + n.Name, Detail: "at " + n.Version})
		}
	}
	results := []fleet.Result{preflight.Skew(target, groups, unread)}
	if len(unowned) == 0 {
		return results
	}
	if r := preflight.Skew(target, unowned, nil); r.Outcome == fleet.Blocker {
		r.Cause = fleet.CauseUnowned
		results = append(results, r)
	}
	return append(results, fleet.NewResult(fleet.CauseUnowned, fleet.Warn, "The plan does not upgrade "+display.Count(len(unowned), "Node")+" that no group owns", culprits...))
}
