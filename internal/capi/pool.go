package capi

import (
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// poolGroups returns the MachinePools by name. Most have no Machines, and their counts look
// complete before a roll begins, so each of their Nodes stands in for a machine.
func (o objects) poolGroups() (groups []group) {
	if len(o.pools) == 0 {
		return nil
	}
	nodes := make(map[string]fleet.Node, len(o.nodes))
	for _, n := range o.nodes {
		nodes[n.Name] = n
	}
	for _, pool := range o.pools {
		g := pool.group(poolKind)
		for _, r := range pool.Status.Nodes {
			g.machines = append(g.machines, g.standIn(r.Name, nodes[r.Name]))
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, byName)
	return groups
}

// standIn returns the machine that a pool's Node would have. The zero Node is one that the cluster does not list.
func (g group) standIn(name string, n fleet.Node) *machine {
	m := &machine{Meta: kube.Meta{Name: name}, Spec: g.spec}
	if n.Version != "" && !fleet.SameRelease(n.Version, g.spec.Version) {
		m.Spec.Version = n.Version
	}
	m.Status.Node.Name, m.Status.NodeInfo.KubeletVersion = n.Name, n.Version
	if n.Ready {
		m.Status.Conditions = kube.Conditions{{Type: "NodeHealthy", Status: kube.True}}
	}
	return m
}

// leavePools leaves out the pools that cannot be upgraded, since the rest of the cluster can be without them.
func (p *Planner) leavePools() error {
	for _, g := range p.poolGroups() {
		if checkHops([]group{g}, p.target()) != nil {
			p.leave(g, "it cannot reach "+p.target()+" in one step")
		} else if p.owner == nil && p.git() == "" {
			if err := p.mayPatch(g.ref); fleet.CodeOf(err) == fleet.Refused {
				p.leave(g, "Slipway may not patch it: "+fleet.MessageOf(err))
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
