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

// Machines are those of one group, with what the request names for them alone.
type Machines struct {
	Name     string   // as messages call them
	Template Template // what they are made from now
	Moves    bool     // they get a new version
	Image    string   // empty if they take the default

	version      string // of their spec; empty for etcd
	ownTemplate  string
	controlPlane bool
	etcd         bool
	pool         bool
	inClass      bool // a ClusterClass makes their template
	failing      bool // none of them has joined as the spec says, so their image may be a bad one
}

// imageNotes are what a plan learns of images on its way through the groups.
type imageNotes struct {
	images    []fleet.Image
	etcdImage string
	unseen    []fleet.UnknownImage
	templates []fleet.Ref
	unnamed   []string // pinned images for which the request names no successor
	choices   []groupChoice
	copies    []copied
	// poolImages are the infrastructure objects that get their image in place.
	poolImages []fleet.Ref
}

// copied is a template that the plan creates, with what it pins.
type copied struct {
	ref fleet.Ref
	pin machineimage.Pin
}

// NamesTemplate reports whether the request names a template that the user made for them.
func (m Machines) NamesTemplate() bool { return m.ownTemplate != "" }

// waysOn says what a person can do about a template whose image Slipway cannot set.
func (m Machines) waysOn() string {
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
		Name: g.ref.Name, Template: templateAt(g.spec.Infrastructure, g.ref.Namespace), Moves: !fleet.MatchesTarget(g.spec.Version, p.target()),
		version: g.spec.Version, controlPlane: g.isControlPlane(), pool: g.ref.Kind == poolKind,
		failing: len(g.machines) > 0 && !slices.ContainsFunc(g.machines, func(m *machine) bool { return g.runs(m.Status.NodeInfo.KubeletVersion) && !g.outdated(m) }),
	}
	if m.Image, m.ownTemplate = p.Request.Images.ControlPlane, p.Request.ControlPlaneTemplate; !m.controlPlane {
		m.Image, m.ownTemplate = p.entryFor(g, p.Request.Images.Workers), p.entryFor(g, p.Request.WorkerTemplates)
	}
	m.Image = strings.TrimSpace(m.Image)
	m.failing = m.failing || p.ownerStatus().Rejection != "" // an image that the owner fails on reaches no machine
	return m
}

// entryFor prefers the entry under the group's full name.
func (p *Planner) entryFor(g group, entries map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if p.means(name, g) {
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
	return Machines{Name: "etcd", Image: p.Request.Images.Etcd, controlPlane: true, etcd: true}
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

// checkTemplates refuses a template for no group, or for one that is given an image too.
func (p *Planner) checkTemplates(groups []group) error {
	for _, name := range slices.Sorted(maps.Keys(p.Request.WorkerTemplates)) {
		if !slices.ContainsFunc(groups[1:], func(g group) bool { return p.means(name, g) }) {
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
