package capi

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Owner is an object whose controller writes a cluster's groups, and would revert
// anyone else's change to them. Slipway writes to it, and gates on the groups.
type Owner interface {
	OwnerStatus() OwnerStatus
	// Edits computes the changes that the request makes to the owner. It only reads.
	Edits(*Planner) (Edits, error)
	// ImageSource names the object from which it makes a group's machine template. It is zero if there is no such object.
	ImageSource(group fleet.Ref) Template
}

// OwnerResolver finds the Owner of a cluster that is managed from outside Cluster API. Such an owner is given
// a minor version and picks the patch. It also writes the bootstrap configs, and installs its own Cluster API.
type OwnerResolver interface {
	// Owner fails with fault.NotFound if the owner is gone.
	Owner(context.Context, *kube.Client, fleet.Source) (Owner, error)
	// Query selects the owner, for a watch.
	Query(fleet.Source) kube.Query
}

// OwnerStatus is the state of an owner. Each string is a message for the user, or "" if it does not apply.
type OwnerStatus struct {
	Tool    fleet.Tool // the tool that applies the owner, if any
	Paused  string
	Failure string // its controller is blocked until the cause clears
	Behind  string // it has yet to pass its spec down to the groups
	Unready string // it does not report the cluster as ready
	// Rejection is why it fails to pass its spec down. Another image may repair that.
	Rejection string

	OnlyWorkersUnready bool // only the workers are the cause of Unready
}

// Edits are the changes to an owner that upgrade its cluster one group at a time.
type Edits struct {
	Object fleet.Ref
	// Version changes the owner's version field. Old equals New if the version stays.
	Version fleet.Change
	// Lists are the owner's lists of groups, which must not change: a group added before the Holds are written would not be held.
	Lists []fleet.Field

	// Reimages is set if a group that is already at the version gets another image.
	Reimages bool

	// These three are written with the version, in one patch.
	Etcd         *Edit // nil unless the owner rolls etcd itself
	ControlPlane Edit
	Holds        []fleet.Change

	Workers map[string]Edit // the edit that releases each group, keyed by Ref.String; a group without one is not the owner's
	Finish  []fleet.Change  // removes what is left of the holds
}

// Edit starts one group's roll.
type Edit struct {
	Copy    *fleet.Step // creates the template that it switches to, if any
	Changes []fleet.Change
	// Reimages is set if the group's machines are replaced even if their version stays.
	Reimages bool
}

// setOwner sets the topmost owner: the one outside Cluster API, or else the topology.
func (o *objects) setOwner(above Owner) {
	if o.owner = above; above == nil && o.cluster.Spec.Topology != nil {
		o.owner = topology{*o}
	}
}

func (o objects) ownerStatus() OwnerStatus {
	if o.owner == nil {
		return OwnerStatus{}
	}
	s := o.owner.OwnerStatus()
	if o.repairsOwner {
		s.Failure, s.Behind, s.Rejection = "", "", ""
	}
	return s
}

// throughOwner plans an upgrade whose writes go to the owner.
func (p *Planner) throughOwner(groups []group) error {
	e, err := p.owner.Edits(p)
	if err != nil {
		return err
	}
	p.repairsOwner = e.Reimages && p.ownerStatus().Rejection != ""
	p.settled = fleet.Step{Object: e.Object, Requires: []fleet.Field{{Path: e.Version.Field, Value: e.Version.New}}}
	start := fleet.Step{Object: e.Object, Requires: e.Lists, Changes: slices.Concat(e.ControlPlane.Changes, e.Holds)}
	if e.Version.Old == e.Version.New {
		start.Requires = slices.Concat(p.settled.Requires, e.Lists)
	} else {
		start.Changes = slices.Insert(start.Changes, 0, e.Version)
	}

	p.noteValues(groups[0].ref, e.Object, e.Version)
	p.noteValues(groups[0].ref, e.Object, e.ControlPlane.Changes...)

	controlPlane := start
	if e.Etcd == nil {
		p.checkEtcd()
		p.addCopy(fleet.PhaseControlPlane, e.ControlPlane.Copy)
	} else {
		start.Changes, start.Awaits = append(start.Changes, e.Etcd.Changes...), p.etcd.ref()
		p.noteValues(p.etcd.ref(), e.Object, e.Etcd.Changes...)
		if e.Etcd.Reimages {
			start.Replaces = p.etcdMembers()
		}
		p.addCopy(fleet.PhaseEtcd, e.Etcd.Copy)
		p.addCopy(fleet.PhaseEtcd, e.ControlPlane.Copy)
		p.add(fleet.PhaseEtcd, "Start the upgrade, and follow etcd", start)
		controlPlane = p.settled
	}
	p.add(fleet.PhaseControlPlane, "Roll the control plane", awaiting(controlPlane, groups[0], e.ControlPlane))
	p.checkCNI()

	for _, g := range groups[1:] {
		edit, owned := e.Workers[g.ref.String()]
		switch {
		case p.leaves(g):
		case owned:
			release := awaiting(p.settled, g, edit)
			release.Changes, release.From = edit.Changes, g.writtenVersion
			p.noteValues(g.ref, e.Object, edit.Changes...)
			p.addCopy(fleet.PhaseWorkers, edit.Copy)
			p.add(fleet.PhaseWorkers, p.title(g, release), release)
		case p.Request.AnyPatch:
			p.leave(g, "it is not among the groups of "+e.Object.String())
		default:
			err = cmp.Or(err, p.roll(g))
		}
	}
	if len(e.Finish) > 0 {
		finish := p.settled
		finish.Changes = e.Finish
		p.add(fleet.PhaseWorkers, "Remove the pins", finish)
	}
	return err
}

// awaiting makes a step that writes to the owner wait for the group.
func awaiting(step fleet.Step, g group, edit Edit) fleet.Step {
	if step.Awaits = g.ref; edit.Reimages {
		step.Replaces = []string{g.spec.Infrastructure.Name}
	}
	return step
}
