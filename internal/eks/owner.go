package eks

import (
	"cmp"
	"fmt"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

// clusterOwner returns the owner of an EKS cluster as a whole. It is NoTool only if a user has said so.
func clusterOwner(c fleet.Cluster) ownership {
	switch {
	case c.ManagedBy != "":
		return ownership{Tool: c.ManagedBy, Why: "the config's managedBy says " + string(c.ManagedBy)}
	case c.VersionTool != "":
		return ownership{Tool: c.VersionTool, Why: "its settings say " + string(c.VersionTool)}
	case c.Discovered():
		return ownership{Tool: cmp.Or(c.Source.Tool, fleet.ClusterAPI), Why: c.Source.Object() + " describes it"}
	}
	return ownerByTags(c.Hosted.Tags)
}

// resourceOwner returns who changes the version of a node group or an add-on with these tags or, given no kind, of the control plane.
// It has no Tool if Slipway may write. eksctl writes to EKS itself, except for a node group that it created in a stack.
func resourceOwner(c fleet.Cluster, kind string, tags map[string]string) ownership {
	owner, own := clusterOwner(c), ownerByTags(tags)
	switch {
	case owner.Tool == fleet.NoTool:
		return ownership{}
	case owner.Tool == "", owner.Tool == fleet.Eksctl:
		owner = own
	case c.ManagedBy+c.VersionTool == "" && own.Tool != "" && own.Tool != fleet.ClusterAPI && (own.Tool != fleet.Eksctl || kind == ekstypes.NodeGroupKind):
		owner = own
	}
	if owner.Tool == fleet.Eksctl && kind != ekstypes.NodeGroupKind {
		return ownership{}
	}
	return owner
}

// ownerOf uses the tags that EKS has just returned, not the stored ones.
func ownerOf(known fleet.Cluster, c cluster, r resource) ownership {
	known.Hosted.Tags = c.Tags
	return resourceOwner(known, r.ref.Kind, r.tags)
}

func (p *planner) ownerOf(r resource) ownership { return ownerOf(p.known, p.cluster, r) }

// change adds a step that changes a resource: by a write, or by asking a person to go through its owner.
func (p *planner) change(step fleet.Step, r resource) {
	step.Object = r.ref
	if step.Tool = p.ownerOf(r).Tool; step.Tool != "" {
		step.Where, step.Commit = p.inCode(step)
		step.Edit = p.editOf(step)
	}
	p.add(step)
}

// warnOfOwner warns the approver if the plan writes even though a tool seems to own the cluster.
func (p *planner) warnOfOwner() {
	if marked := ownerOf(fleet.Cluster{}, p.cluster, p.cluster.resource()); marked.Tool != "" && p.ownerOf(p.cluster.resource()).Tool == "" {
		p.warn("%s seems to own this cluster, since %s. Slipway writes all the same, as it was told to", marked.Tool, marked.Why)
	}
}

// ownerConflict says why a write that was planned may no longer be made, or returns "".
func (r snapshot) ownerConflict(known fleet.Cluster, step fleet.Step) string {
	owner := ownerOf(known, r.cluster, r.object)
	if step.Tool != "" || owner.Tool == "" {
		return ""
	}
	return fmt.Sprintf("Slipway may no longer write to %s: %s owns its version, since %s. Request the upgrade again to be shown the changes, or say none in managedBy or its settings, and retry",
		step.Object, owner.Tool, owner.Why)
}
