package capi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
	"slipway/internal/preflight"
)

// Planner turns a request into a plan, from objects that have been read already.
type Planner struct {
	objects
	Request   fleet.Request
	Lifecycle fleet.Lifecycle
	config    func(group) (preflight.Config, error)
	template  func(Template) (template, error)
	mayPatch  func(fleet.Ref) error

	outlook  *fleet.Outlook // set in a rehearsal, whose plan is checked and never run
	refusals []fleet.Result // those that the rehearsal went past

	steps []fleet.Step
	// settled is the base of each step that only checks. It requires that the owner, if any, has the target version.
	settled    fleet.Step
	left       []string // the groups that stay as they are
	superseded []string // the groups whose roll the plan takes over
	warnings   []string
	meanings   map[place]meaning // of the fields that a comment in a repository can mark
	// ignoresCatalog is set if the catalog's images do not suit the cluster's distribution.
	ignoresCatalog bool
	imageNotes
	revertNotes
}

func (p *Planner) plan(now time.Time) (fleet.Plan, error) {
	p.copies, p.moves, p.reverts = map[fleet.Ref]machineimage.Pin{}, map[string]imageMove{}, len(p.Request.Revert) > 0
	p.meanings = map[place]meaning{}
	groups, err := p.check(now)
	if err != nil {
		return fleet.Plan{}, err
	}
	if p.owner != nil {
		err = p.throughOwner(groups)
	} else {
		err = p.directly(groups)
	}
	if err == nil && p.reverts {
		err = p.arrangeRevert(groups)
	}
	if err != nil {
		return fleet.Plan{}, err
	}
	if err := p.refuse(fleet.CauseUnsettled, p.supersede(groups, now)); err != nil {
		return fleet.Plan{}, err
	}
	p.nameOutgoingMachines(groups[0])
	to, verify := p.target(), p.settled
	if p.reverts {
		to, verify.Version = p.revertedVersions(groups)
	}
	p.add(fleet.PhaseVerify, "Verify every Node", verify)

	plan := fleet.Plan{To: to, HoldWorkers: p.Request.HoldWorkers, Steps: p.steps}
	if err := cmp.Or(p.refuse(fleet.CauseSkew, p.checkVersions(groups)), p.checkImages()); err != nil {
		return fleet.Plan{}, err
	}
	unpatched := p.warnOfUnpatched(groups)
	if !slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 }) {
		return fleet.Plan{}, p.nothingToChange(groups, unpatched)
	}
	for _, g := range groups {
		if !p.leaves(g) {
			plan.From = fleet.Oldest(plan.From, g.spec.Version)
		}
		if slices.Contains(p.superseded, g.ref.String()) && !p.reverts {
			plan.From = fleet.Oldest(plan.From, g.runningVersion())
		}
	}
	p.noteImageChanges(&plan, groups)
	p.warnOfHealth(groups)
	p.warnOfTool()
	plan.Warnings, plan.Images, plan.EtcdImage, plan.UnknownImages, plan.Templates = p.warnings, p.images, p.etcdImage, p.unknownImages, p.templates
	if err := p.finish(); err != nil {
		return fleet.Plan{}, err
	}
	return plan, nil
}

// nothingToChange returns the error for an empty plan. It names the groups left out, since the request may have been for those.
func (p *Planner) nothingToChange(groups []group, unpatched bool) error {
	switch {
	case p.reverts && len(p.warnings) > 0:
		return fault.Errorf(fault.Conflict, "there is nothing that Slipway can revert: %s", strings.Join(p.warnings, "; "))
	case p.reverts:
		return fleet.AlreadyThere(fault.Errorf(fault.Invalid, "every group has the image and the version that it had before, so there is nothing to revert"))
	case unpatched:
		return fault.Errorf(fault.Invalid, "the cluster is at %s, and a patch cannot change its images: %s", p.target(), strings.Join(p.warnings, "; "))
	case slices.ContainsFunc(groups, p.leaves):
		return fault.Errorf(fault.Invalid, "the cluster is already at %s, so there is nothing to change; %s", p.target(), strings.Join(p.warnings, "; "))
	}
	return fleet.AlreadyThere(fault.Errorf(fault.Invalid, "the cluster is already at %s, so there is nothing to change", p.target()))
}

// finish sets the fields of each step that depend on the whole plan, and refuses a change that holds a credential.
func (p *Planner) finish() error {
	var pools []string
	for _, g := range slices.DeleteFunc(p.poolGroups(), p.leaves) {
		pools = append(pools, g.ref.String())
	}
	for i := range p.steps {
		step := &p.steps[i]
		step.Version, step.Excludes, step.Pools, step.Owned = cmp.Or(step.Version, p.target()), p.left, pools, p.owner != nil
		step.Supersedes, step.Reverts = p.superseded, p.reverts
		for _, c := range step.Changes {
			if display.HasCredential(c.Old) || display.HasCredential(c.New) {
				return fault.Errorf(fault.Invalid, "%s of %s is, or would be, a URL with a credential in it, and everyone can read a plan: use one without", c.Field, cmp.Or(step.CopyOf, step.Object))
			}
		}
	}
	return p.delegateToTool()
}

// target is the version that the groups' specs must reach.
func (p *Planner) target() string {
	if p.Request.AnyPatch {
		return p.Request.Version.Series()
	}
	return p.Request.Version.String()
}

// targetOf is the version that one group's spec must reach.
func (p *Planner) targetOf(g group) string {
	if p.Request.AnyPatch {
		return p.target()
	}
	return cmp.Or(p.versions[g.ref.String()], p.target())
}

// directly plans an upgrade whose writes go to the groups themselves.
func (p *Planner) directly(groups []group) error {
	drops, err := p.dropFlags(groups[0])
	if err != nil {
		return err
	}
	unpause, err := p.planEtcd(groups[0])
	if err == nil {
		err = p.roll(groups[0], slices.Concat(drops, unpause)...)
	}
	p.checkCNI()
	for _, g := range groups[1:] {
		if err == nil && !p.leaves(g) {
			err = p.roll(g)
		}
	}
	return err
}

// roll adds the steps for one group: a new template if it needs one, then a
// single patch, since two would replace every machine twice.
func (p *Planner) roll(g group, also ...fleet.Change) error {
	phase, roll := fleet.PhaseControlPlane, fleet.Step{Object: g.ref, Version: p.targetOf(g)}
	if !g.isControlPlane() {
		phase, roll.From = fleet.PhaseWorkers, g.writtenVersion
	}
	if field := versionField(g.ref.Kind); !fleet.MatchesTarget(g.spec.Version, roll.Version) {
		to, _, _ := fleet.ParseTarget(roll.Version) // the planner wrote it
		roll.Changes = []fleet.Change{{Field: field, Old: g.writtenVersion, New: g.spell(to)}}
	} else if g.writtenVersion != roll.Version {
		roll.Requires = []fleet.Field{{Path: field, Value: g.writtenVersion}}
	}

	var next Reimaged
	var err error
	if m := p.machinesOf(g); m.pool && !m.Template.isTemplate() {
		err = p.reimagePool(g, m)
	} else if g.hosted == nil {
		next, err = p.Reimage(m)
	}
	if err != nil || p.leaves(g) {
		return err
	}
	if next.Template != "" {
		roll.Changes = append(roll.Changes, fleet.Change{Field: g.templateField, Old: g.spec.Infrastructure.Name, New: next.Template})
	}
	p.noteValues(g.ref, g.ref, roll.Changes...)
	roll.Changes = append(roll.Changes, also...)
	p.addCopy(phase, next.Copy)
	p.add(phase, p.title(g, roll), roll)
	return nil
}

func (p *Planner) title(g group, step fleet.Step) string {
	switch {
	case len(step.Changes)+len(step.Replaces) == 0:
		return "Confirm that " + g.ref.Name + " is at " + p.targetOf(g)
	case g.isControlPlane():
		return "Roll the control plane"
	}
	return "Roll " + g.ref.Name
}

func (p *Planner) add(phase fleet.PhaseName, title string, step fleet.Step) {
	step.Phase, step.Title = phase, title
	p.steps = append(p.steps, step)
}

func (p *Planner) addCopy(phase fleet.PhaseName, step *fleet.Step) {
	if step != nil {
		p.add(phase, step.Title, *step)
	}
}

func (p *Planner) checkCNI() { p.add(fleet.PhaseCNI, "Check the CNI", p.settled) }

// HasManagedEtcd reports whether the cluster has an EtcdadmCluster.
func (p *Planner) HasManagedEtcd() bool { return p.etcd != nil }

func (p *Planner) leave(g group, why string) {
	if !p.leaves(g) {
		p.left = append(p.left, g.ref.String())
		p.Warn("%s stays at %s: %s", g.ref, orUnset(g.spec.Version), why)
	}
}

func (p *Planner) leaves(g group) bool { return slices.Contains(p.left, g.ref.String()) }

// Warn adds a line for the approver.
func (p *Planner) Warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}
