package capi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// Machines describes one group's machines, and what the request specifies for that group.
type Machines struct {
	Name     string   // for messages
	Template Template // what they are made from now
	Moves    bool     // they get a new version
	Image    string   // empty if they take the default
	Stays    bool     // the plan leaves them out
	// Unreached is set in a revert if their owner never passed on the change that it undoes, so that none of them will be replaced.
	Unreached bool

	group        string // as Ref.String names it
	version      string // of their spec; empty for etcd
	ownTemplate  string
	controlPlane bool
	etcd         bool
	pool         bool
	inClass      bool // a ClusterClass makes their template
	indistinct   bool // they are a pool's Nodes at its version, so nothing would tell new ones from old
	failing      bool // none of them has joined as the spec says, so their image may be a bad one
}

// imageNotes collects what the planner learns about each group's image.
type imageNotes struct {
	images        []fleet.Image
	etcdImage     string
	unknownImages []fleet.UnknownImage
	templates     []fleet.Ref
	unnamed       []string // pinned images that the request does not replace
	choices       []groupChoice
	copies        map[fleet.Ref]machineimage.Pin // what each template that the plan creates pins
	moves         map[string]imageMove           // by group
	// poolImages are the infrastructure objects that get their image in place.
	poolImages []fleet.Ref
}

// NamesTemplate reports whether the request names a template that the user made for them.
func (m Machines) NamesTemplate() bool { return m.ownTemplate != "" }

// remedy says what the user can do about a template whose image Slipway cannot set.
func (m Machines) remedy() string {
	const declare = "give its imageField, or none, in the config's machineTemplates"
	switch {
	case m.inClass || m.pool || m.etcd:
		return declare
	case m.controlPlane:
		return "name your own template in controlPlaneTemplate, or " + declare
	}
	return "name your own template in workerTemplates, or " + declare
}

func (p *Planner) machinesOf(g group) Machines {
	m := Machines{
		Name: g.ref.Name, Template: templateAt(g.spec.Infrastructure, g.ref.Namespace), Moves: !fleet.MatchesTarget(g.spec.Version, p.targetOf(g)),
		Stays: p.leaves(g), Unreached: p.unreached[g.ref.String()], group: g.ref.String(),
		version: g.spec.Version, controlPlane: g.isControlPlane(), pool: g.ref.Kind == poolKind,
		failing: len(g.machines) > 0 && !slices.ContainsFunc(g.machines, func(m *machine) bool { return g.runs(m.Status.NodeInfo.KubeletVersion) && !g.outdated(m) }),
	}
	if m.Image, m.ownTemplate = p.Request.Images.ControlPlane, p.Request.ControlPlaneTemplate; !m.controlPlane {
		m.Image, m.ownTemplate = p.entryFor(g, p.Request.Images.Workers), p.entryFor(g, p.Request.WorkerTemplates)
	}
	m.Image, m.indistinct = strings.TrimSpace(m.Image), m.pool && !m.Moves && g.nodesAtVersion()
	m.failing = m.failing || p.ownerStatus().Rejection != "" // an image that the owner rejects never reaches a machine
	return m
}

// entryFor returns the request's entry for the group, preferring the one under its full name.
func (p *Planner) entryFor(g group, entries map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if p.refersTo(name, g) {
			return cmp.Or(entries[g.ref.Name], entries[name])
		}
	}
	return ""
}

// ControlPlane returns the control plane's machines, for an owner.
func (p *Planner) ControlPlane() Machines {
	m := p.machinesOf(p.groups()[0])
	m.Name = "the control plane"
	return m
}

// Etcd returns etcd's machines, for an owner that rolls them with the control plane.
func (p *Planner) Etcd() Machines {
	group := p.etcd.ref().String()
	return Machines{
		Name: "etcd", Template: templateAt(p.etcd.Spec.Template, p.etcd.Meta.Namespace), Image: p.Request.Images.Etcd, Unreached: p.unreached[group],
		group: group, controlPlane: true, etcd: true,
	}
}

// Deployment returns the key in Edits.Workers of the named MachineDeployment, and its machines.
func (p *Planner) Deployment(name string) (key string, m Machines, err error) {
	for _, g := range p.groups() {
		if g.ref.Kind == deploymentKind && g.ref.Name == name {
			return g.ref.String(), p.machinesOf(g), nil
		}
	}
	return "", m, fault.Errorf(fault.Conflict, "%s %s does not exist yet: ask again once the cluster has settled", deploymentKind, display.Sanitize(name))
}

// checkTemplates refuses a template for an unknown group, or for a group that is also given an image.
func (p *Planner) checkTemplates(groups []group) error {
	for _, name := range slices.Sorted(maps.Keys(p.Request.WorkerTemplates)) {
		if !slices.ContainsFunc(groups[1:], func(g group) bool { return p.refersTo(name, g) }) {
			return fault.Errorf(fault.Invalid, "a template is given for %q, but the cluster has no workers of that name", display.Sanitize(name))
		}
	}
	for _, g := range groups {
		if m := p.machinesOf(g); m.Image != "" && m.ownTemplate != "" {
			return fault.Errorf(fault.Invalid, "both an image and a template are given for %s: a template comes with its own image, so leave one out", m.Name)
		}
	}
	return nil
}
