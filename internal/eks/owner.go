package eks

import (
	"fmt"

	"slipway/internal/fleet"
)

// ownerOf goes by the tags that EKS has just shown, and not by those that Slipway has stored.
func ownerOf(known fleet.Cluster, c cluster, r resource) fleet.Ownership {
	known.EKS.Tags = c.Tags
	return known.OwnerOnEKS(r.ref.Kind, r.tags)
}

func (p *planner) ownerOf(r resource) fleet.Ownership { return ownerOf(p.known, p.cluster, r) }

// change adds a step that changes a resource: by a write, or by asking a person to go through its owner.
func (p *planner) change(step fleet.Step, r resource) {
	step.Object = r.ref
	if step.Tool = p.ownerOf(r).Tool; step.Tool != "" {
		step.Where, step.Commit = p.inCode(step)
	}
	p.add(step)
}

// warnOfOwner tells the approver of a mark that the plan writes in spite of.
func (p *planner) warnOfOwner() {
	unsaid := fleet.Cluster{ManagementID: p.known.ManagementID, Source: p.known.Source}
	if marked := ownerOf(unsaid, p.cluster, p.cluster.resource()); marked.Tool != "" && p.ownerOf(p.cluster.resource()).Tool == "" {
		p.warn("%s seems to own this cluster, since %s. Slipway writes all the same, as it was told to", marked.Tool, marked.Why)
	}
}

// disowned says why a write that was planned may no longer be made, or returns "".
func (r reading) disowned(known fleet.Cluster, step fleet.Step) string {
	owner := ownerOf(known, r.cluster, r.object)
	if step.Tool != "" || owner.Tool == "" {
		return ""
	}
	return fmt.Sprintf("Slipway may no longer write to %s: %s owns its version, since %s. Request the upgrade again to be shown the changes, or say none in managedBy or its settings, and retry",
		step.Object, owner.Tool, owner.Why)
}
