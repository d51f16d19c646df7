package capi

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// verify evaluates the whole cluster at once, and checks what Cluster API reports about each Node against the Node itself.
// The issues passed in come from the network check.
func (o objects) verify(step fleet.Step, nodes []fleet.Node, issues []fleet.HealthIssue, now time.Time) fleet.Observation {
	if o.controlPlane == nil {
		return fleet.Drifted.Because("Cluster %s no longer has a %s that Slipway can read", o.cluster.Meta.Name, display.Sanitize(cmp.Or(o.controlPlaneKind(), "control plane")))
	}
	if why := cmp.Or(o.etcdUnfinished(), o.ownerUnready()); why != "" {
		return fleet.Waiting.Because("Waiting to verify: %s", why)
	}
	unclaimed := nodesByName(nodes)
	verified := 0
	for _, g := range slices.DeleteFunc(o.groups(), func(g group) bool { return g.outside(step) }) {
		if !fleet.MatchesTarget(g.spec.Version, step.Version) {
			return fleet.Drifted.Because("%s is at %s instead of %s: it was added or changed after the plan was made", g.ref, display.Sanitize(g.spec.Version), step.Version)
		}
		size := 0 // each group of workers has had its own step, and may have been scaled since
		if g.isControlPlane() {
			size = g.replicas
		}
		if why := o.unsettled(g, size, step, now); why != "" {
			return fleet.Waiting.Because("Waiting for %s: %s", g.remaining(), why)
		}
		for _, m := range g.machines {
			name := m.Status.Node.Name
			n, listed := unclaimed[name]
			delete(unclaimed, name)
			switch stage := g.stageOf(m); {
			case stage == deleting, listed && step.IgnoresNode(n), stage == unjoined && now.Sub(m.Meta.Created.Time) < fleet.JoinGrace:
			case listed && !g.runs(n.Version) && !step.ToleratedKeys[g.kubeletKey(n.Version)] && stage != unjoined:
				return fleet.Waiting.Because("Waiting for Node %s: it runs kubelet %s instead of %s", name, n.Version, g.spec.Version)
			case stage != unjoined && !listed:
				issues = append(issues, fleet.NodeIssue(name, "is not listed by the cluster"))
			case listed && !n.Ready:
				issues = append(issues, fleet.NodeIssue(name, "is not ready"))
			case stage != ready:
				issues = append(issues, g.issue(m, now))
			default:
				verified++
			}
		}
	}
	if worse := step.Untolerated(issues); len(worse) > 0 {
		return fleet.Unhealthy("the cluster to be healthy", worse)
	}

	var behind []string
	controlPlane := o.groups()[0]
	for _, n := range unclaimed {
		if !controlPlane.runs(n.Version) {
			behind = append(behind, n.Name)
		}
	}
	seen := fleet.Done.Because("Verified %s ready at %s", display.Count(verified, "Node"), step.Version)
	if len(behind) > 0 {
		seen.Summary += "; not upgraded, because no group of the plan owns them: " + display.ListNames(behind)
	}
	seen.Summary += fleet.DescribeTolerated(issues)
	return seen
}

// ownerUnready returns why the owner is not ready, unless an unhealthy or scaling group explains it: verify checks those itself.
// An owner outside Cluster API counts every machine, so waiting for it might never end.
func (o objects) ownerUnready() string {
	s := o.ownerStatus()
	explains := func(g group) bool {
		return (g.unhealthyCount() > 0 || g.scaling()) && (g.isControlPlane() || s.OnlyWorkersUnready)
	}
	if o.minorOnly && slices.ContainsFunc(o.groups(), explains) {
		return ""
	}
	return s.Unready
}

// markLeaving marks the Nodes whose Machines are being deleted, since such a Node turns NotReady before it is removed.
func (o objects) markLeaving(nodes []fleet.Node) {
	deleted := map[string]bool{}
	for _, m := range o.machines {
		deleted[m.Status.Node.Name] = m.Meta.Deleted != nil
	}
	for i, n := range nodes {
		nodes[i].Leaving = n.Leaving || deleted[n.Name]
	}
}
