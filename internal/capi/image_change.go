package capi

import (
	"fmt"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// imageMove is what a group boots before and after the plan, apart from its version.
type imageMove struct {
	from, to  fleet.GroupImage
	unpatched string // why a patch leaves it off the catalog's image
}

// imageOf names no template under a ClusterClass, which makes and deletes them itself.
func imageOf(m Machines, template string, pin machineimage.Pin) fleet.GroupImage {
	if m.inClass {
		template = ""
	}
	return fleet.GroupImage{Image: spellImage(pin), Template: template}
}

// noteImageChanges records how a plan that stays within the minor changes each group, and whether that can be undone.
func (p *Planner) noteImageChanges(plan *fleet.Plan, groups []group) {
	if !fleet.SameMinor(plan.From, p.Request.Version.String()) {
		return
	}
	add := func(c fleet.ImageChange, noWayBack string) {
		if c.From == c.To {
			return
		}
		if plan.ImageChanges = append(plan.ImageChanges, c); plan.NoWayBack == "" {
			plan.NoWayBack = noWayBack
		}
	}
	if p.etcd != nil {
		move := p.moves[p.etcd.ref().String()]
		c := fleet.ImageChange{Group: p.etcd.ref().String(), From: move.from, To: move.to}
		add(c, whyNoOldImage(c))
	}
	for _, g := range slices.DeleteFunc(slices.Clone(groups), p.leaves) {
		move := p.moves[g.ref.String()]
		c := fleet.ImageChange{Group: g.ref.String(), From: move.from, To: move.to}
		if c.From.Version, c.To.Version = g.spec.Version, g.spec.Version; p.machinesOf(g).Moves {
			c.To.Version = p.targetOf(g)
		}
		add(c, p.whyNoWayBack(g, c))
	}
	if _, hasClass := p.owner.(topology); hasClass && plan.NoWayBack == "" && len(plan.ImageChanges) > 1 {
		plan.NoWayBack = "a topology holds back only a new version, so the old image would roll every group at once"
	}
}

// whyNoWayBack says, as a clause, why a change that is being planned could not be undone, or returns "".
func (p *Planner) whyNoWayBack(g group, c fleet.ImageChange) string {
	switch why := p.refusesLowerVersion(g); {
	case c.From.Version != c.To.Version && why != "":
		return why
	case g.ref.Kind == poolKind && (c.From.Version == c.To.Version || !g.nodesAtVersion()):
		return fmt.Sprintf("only their version tells the old Nodes of %s from the new ones, and it would not show that they have gone back", g.ref)
	case p.machinesOf(g).failing:
		return fmt.Sprintf("no machine of %s has come up as it should with the image and the version that this plan replaces", g.ref)
	case p.owner != nil, c.From.Template == c.To.Template: // else its old template can bring the image back
		return whyNoOldImage(c)
	}
	return ""
}

// refusesLowerVersion names the webhook that would refuse an earlier patch for the group, or returns "".
func (p *Planner) refusesLowerVersion(g group) string {
	if t, hasClass := p.owner.(topology); hasClass && (g.isControlPlane() || g.topologyName() != "") {
		return "Cluster API refuses a lower version for a cluster of " + t.cluster.Spec.Topology.class()
	}
	if g.hosted != nil {
		return fmt.Sprintf("the provider of %s refuses a lower version", g.ref)
	}
	return ""
}

func whyNoOldImage(c fleet.ImageChange) string {
	if c.From.Image == "" && c.To.Image != "" {
		return c.Group + " pinned no image before, and Slipway can only replace one"
	}
	return ""
}
