package capi

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// poolGroups returns the MachinePools, sorted by name. Most have no Machines, and their counts look
// complete before a roll begins, so each of their Nodes is treated as a machine.
func (o objects) poolGroups() (groups []group) {
	nodes := nodesByName(o.nodes)
	for _, pool := range o.pools {
		g := pool.group(poolKind)
		g.provider, g.minorOnly = o.provider(), o.picksPatch()
		for _, r := range pool.Status.Nodes {
			// An EKS node group needs no version in its spec, and then has the oldest minor of its Nodes.
			if v, err := fleet.ParseVersion(nodes[r.Name].Version); err == nil && g.writtenVersion == "" && g.provider.minorOnly {
				g.spec.Version = fleet.Oldest(g.spec.Version, v.Series()+".0")
			}
		}
		for _, r := range pool.Status.Nodes {
			g.machines = append(g.machines, g.syntheticMachine(r.Name, nodes[r.Name], o.reverts))
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, byName)
	return groups
}

func nodesByName(nodes []fleet.Node) map[string]fleet.Node {
	named := make(map[string]fleet.Node, len(nodes))
	for _, n := range nodes {
		named[n.Name] = n
	}
	return named
}

// syntheticMachine builds a machine for a pool's Node. The Node is zero if the cluster does not list it.
func (g group) syntheticMachine(name string, n fleet.Node, reverts bool) *machine {
	m := &machine{Meta: kube.Meta{Name: name}, Spec: g.spec}
	// A later patch comes from the image, and does not mean that the Node is outdated, unless that patch is being reverted.
	laterPatch := !reverts && fleet.SameMinor(n.Version, g.spec.Version) && fleet.Oldest(g.spec.Version, n.Version) == g.spec.Version
	if n.Version != "" && !laterPatch && !g.runs(n.Version) {
		m.Spec.Version = n.Version
	}
	m.Status.Node.Name, m.Status.NodeInfo.KubeletVersion = n.Name, n.Version
	if n.Ready {
		m.Status.Conditions = kube.Conditions{{Type: "NodeHealthy", Status: kube.True}}
	}
	return m
}

// leavePools leaves out the pools that cannot be upgraded, so that they do not block the rest of the cluster.
func (p *Planner) leavePools() error {
	for _, g := range slices.DeleteFunc(p.poolGroups(), p.leaves) {
		if !p.reverts && checkHops([]group{g}, p.target()) != nil {
			p.leave(g, "it cannot reach "+p.target()+" in one step")
		} else if p.owner == nil && p.tool() == "" {
			if err := p.mayPatch(g.ref); fault.CodeOf(err) == fault.Refused {
				p.leave(g, "Slipway may not patch it: "+fault.MessageOf(err))
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// isTemplate tells a template from the infrastructure of a MachinePool, which is changed in place.
func (t Template) isTemplate() bool { return strings.HasSuffix(t.Kind, "Template") }

// unreadable reports whether an object is denied or missing, which no retry would change.
func unreadable(err error) bool {
	return fault.CodeOf(err) == fault.Refused || fault.CodeOf(err) == fault.Conflict
}

func (p *Planner) refuseImageOnly(pool group) error {
	return fault.Errorf(fault.Invalid, "every Node of %s is at %s, so Slipway could not tell when a new image alone has reached them: raise the version too", pool.ref, p.target())
}

// nodesAtVersion reports whether all the Nodes of a pool run its version. Nothing else tells an old instance from a new one.
func (g group) nodesAtVersion() bool {
	return len(g.machines) >= g.replicas && !slices.ContainsFunc(g.machines, func(n *machine) bool { return !g.runs(n.Status.NodeInfo.KubeletVersion) })
}

// reimagePool adds the step that sets the image on a pool's infrastructure object, or leaves the pool out.
// The image goes first: with a pinned one, a new version replaces no instance, so its gate would never open.
func (p *Planner) reimagePool(g group, m Machines) error {
	if m.ownTemplate != "" {
		return fault.Errorf(fault.Invalid, "%s has no machine template to switch, only its %s: name an image for it", g.ref, m.Template)
	}
	if m.indistinct {
		if m.Image != "" {
			return p.refuseImageOnly(g)
		}
		if p.Request.Images.Default != "" {
			p.Warn("%s keeps its image: every Node of it is at %s, so Slipway could not tell when a new one has reached them", g.ref, p.target())
		} else if p.Request.Patch {
			return p.noteUnpatchedPool(m)
		}
		return nil
	}

	noted := p.imageNotes
	leave := func(why string) error {
		p.imageNotes = noted
		p.leave(g, why)
		return nil
	}
	c, err := p.choose(m, true)
	switch {
	case unreadable(err):
		return leave("Slipway cannot read its image: " + fault.MessageOf(err))
	case err != nil:
		return err
	case m.Moves && c.pin.Image != "" && c.image == "":
		return leave(m.Template.String() + " pins " + display.Sanitize(c.pin.Image) + ", and the request names no image for it")
	case len(c.changes) == 0:
		p.keepsImage(m, c)
		return nil
	}
	step := fleet.Step{Object: m.Template.found(c.from), Changes: c.changes}
	if p.tool() == "" {
		marks := c.from.Meta.Tool(m.Template.Kind)
		if tool := p.managedBy.Override(marks); tool != "" {
			return leave(fmt.Sprintf("%s owns %s, and could revert its image: upgrade the pool with %[1]s, or name the cluster's tool in the config's managedBy", tool, m.Template))
		} else if marks != "" {
			p.Warn("%s has the marks of %s, and Slipway writes to it because the config's managedBy says none: make sure that nothing reverts the image", m.Template, marks)
		}
		if err := p.mayPatch(step.Object); fault.CodeOf(err) == fault.Refused {
			return leave("Slipway may not patch " + m.Template.String() + ": " + fault.MessageOf(err))
		} else if err != nil {
			return err
		}
	}
	if c.from.get("spec.refreshPreferences.disable") == "true" {
		p.Warn("%s has its instance refresh disabled, so the roll of %s waits until you replace each instance", m.Template, g.ref.Name)
	}
	for i, change := range c.changes {
		p.noteMeaning(m.group, step.Object, change.Field, imageValueName(i, change))
	}
	p.add(fleet.PhaseWorkers, "Set the image of "+g.ref.Name, step)
	p.poolImages = append(p.poolImages, step.Object)
	return nil
}

// noteUnpatchedPool records whether a pool that a patch cannot roll is off the catalog's image.
func (p *Planner) noteUnpatchedPool(m Machines) error {
	_, err := p.choose(m, true)
	if unreadable(err) {
		p.moves[m.group] = imageMove{unpatched: "Slipway cannot read its image: " + fault.MessageOf(err)}
		return nil
	}
	return err
}

// reimagesPool reports whether the plan sets a new image on the group's infrastructure object.
func (p *Planner) reimagesPool(g group) bool {
	return slices.ContainsFunc(p.poolImages, func(r fleet.Ref) bool {
		return r.Kind == g.spec.Infrastructure.Kind && r.Name == g.spec.Infrastructure.Name
	})
}
