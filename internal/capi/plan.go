package capi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/fleet"
)

// planner turns a request into a plan, from objects that have been read already.
type planner struct {
	objects
	pools     []machinePool
	templates map[ref]template // of known providers only
	request   fleet.Request

	warnings []string
	unnamed  []string // pinned images for which the request names no successor
}

func (p *planner) plan(now time.Time) (fleet.Plan, error) {
	groups := p.groups()
	if err := p.check(groups, now); err != nil {
		return fleet.Plan{}, err
	}

	version := p.request.Version.String()
	plan := fleet.Plan{To: version, HoldWorkers: p.request.HoldWorkers}
	for _, g := range groups {
		plan.From = fleet.Oldest(plan.From, g.spec.Version)
		steps, err := p.roll(g)
		if err != nil {
			return fleet.Plan{}, err
		}
		plan.Steps = append(plan.Steps, steps...)
		if g.isControlPlane() {
			plan.Steps = append(plan.Steps, fleet.Step{Phase: fleet.PhaseCNI, Title: "Check the CNI", Version: version})
		}
		if why := g.unhealthy(now); why != "" {
			p.warn("%s, which may hold up the roll", why)
		}
	}
	plan.Steps = append(plan.Steps, fleet.Step{Phase: fleet.PhaseVerify, Title: "Verify every Node", Version: version})

	switch {
	case len(p.unnamed) > 0:
		return fleet.Plan{}, fleet.Errorf(fleet.Invalid,
			"name the machine image for %s, or new machines would boot the old kubelet: %s", version, fleet.Enumerate(p.unnamed))
	case !slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 }):
		return fleet.Plan{}, fleet.Errorf(fleet.Invalid, "the cluster is already at %s, so there is nothing to change", version)
	}
	if p.cluster.Meta.Labels["app.kubernetes.io/instance"] != "" {
		p.warn("Cluster %s has the label app.kubernetes.io/instance, which Helm and Argo CD 2 both set: make sure that no sync reverts the version", p.cluster.Meta.Name)
	}
	plan.Warnings = p.warnings
	return plan, nil
}

// check refuses a request that breaks a version rule, or a cluster that is in no state to be planned for.
func (p *planner) check(groups []group, now time.Time) error {
	if why := p.refusal(); why != "" {
		return fleet.Errorf(fleet.Conflict, "Slipway cannot upgrade this cluster: %s", why)
	}
	if err := checkHops(groups, p.request.Version); err != nil {
		return err
	}
	for _, pool := range p.pools {
		const maxSkew = 3
		at := pool.Spec.Template.Spec.Version
		if v, err := fleet.ParseVersion(at); err == nil && p.request.Version.Minor-v.Minor > maxSkew {
			return fleet.Errorf(fleet.Invalid, "MachinePool %s is at %s, more than %d minors behind %s: upgrade it first", pool.Meta.Name, v, maxSkew, p.request.Version)
		}
		p.warn("MachinePool %s stays at %s: Slipway does not upgrade MachinePools", pool.Meta.Name, fleet.Quote(at))
	}
	for _, name := range slices.Sorted(maps.Keys(p.request.Images.Workers)) {
		if !slices.ContainsFunc(groups[1:], func(g group) bool { return g.ref.Name == name }) {
			return fleet.Errorf(fleet.Invalid, "an image is given for %q, but the cluster has no MachineDeployment of that name", fleet.Quote(name))
		}
	}
	if why := p.paused(groups...); why != "" {
		return fleet.Errorf(fleet.Conflict, "%s, so its controllers would not act: unpause it first", why)
	}
	for _, g := range groups {
		if why := g.rolling(now); why != "" {
			return fleet.Errorf(fleet.Conflict, "%s is already rolling: %s; ask again once it has settled", g.ref, why)
		}
	}
	return nil
}

// checkHops refuses a version that any of the groups cannot reach in one step up.
func checkHops(groups []group, to fleet.Version) error {
	for _, g := range groups {
		from, err := fleet.ParseVersion(g.spec.Version)
		if err != nil {
			return fleet.Errorf(fleet.Conflict, "%s has no usable version in %s", g.ref, versionField(g.ref.Kind))
		}
		if err := fleet.CheckHop(g.ref.String(), from, to); err != nil {
			return err
		}
	}
	return nil
}

// roll returns the steps for one group: a new template if it needs one, then a
// single patch, since two would replace every machine twice.
func (p *planner) roll(g group) ([]fleet.Step, error) {
	version := p.request.Version.String()
	roll := fleet.Step{Phase: fleet.PhaseWorkers, Title: "Roll " + g.ref.Name, Version: version, Object: g.ref}
	image := p.request.Images.Workers[g.ref.Name]
	if g.isControlPlane() {
		roll.Phase, roll.Title = fleet.PhaseControlPlane, "Roll the control plane"
		image = p.request.Images.ControlPlane
	}
	image = cmp.Or(strings.TrimSpace(image), strings.TrimSpace(p.request.Images.Default))
	if g.spec.Version != version {
		roll.Changes = []fleet.Change{{Field: versionField(g.ref.Kind), Old: g.spec.Version, New: version}}
	}
	if from, _ := fleet.ParseVersion(g.spec.Version); from.Suffix != "" && p.request.Version.Suffix == "" {
		p.warn("%s is at %s, and %s has no such suffix: make sure that your distribution has this version", g.ref, from, version)
	}
	if g.onDelete {
		p.warn("%s has the strategy OnDelete, so its roll waits until you delete each old Machine", g.ref)
	}

	changes, err := p.imageChanges(g, image)
	switch {
	case err != nil:
		return nil, err
	case changes == nil && roll.Changes == nil:
		roll.Title = "Confirm that " + g.ref.Name + " is at " + version
		fallthrough
	case changes == nil:
		return []fleet.Step{roll}, nil
	}

	from := g.spec.Infrastructure
	original := p.templates[from]
	source := fleet.Ref{APIVersion: original.APIVersion, Kind: from.Kind, Namespace: g.ref.Namespace, Name: from.Name, UID: original.Meta.UID}
	created := source
	created.Name, created.UID = copyName(source, p.request.Version, image), ""
	roll.Changes = append(roll.Changes, fleet.Change{Field: g.templateField, Old: from.Name, New: created.Name})
	return []fleet.Step{
		{Phase: roll.Phase, Title: "Copy the template of " + g.ref.Name, Version: version, Object: created, CopyOf: source, Changes: changes},
		roll,
	}, nil
}

// imageChanges returns what a copy of the group's template must change, or nil if it needs no copy.
func (p *planner) imageChanges(g group, image string) ([]fleet.Change, error) {
	from := g.spec.Infrastructure
	name := fleet.Quote(from.Kind + " " + from.Name)
	moves := g.spec.Version != p.request.Version.String()

	t, known := p.templates[from]
	if !known {
		if image != "" {
			return nil, fleet.Errorf(fleet.Invalid, "Slipway does not know where %s keeps its image, so it cannot set one for %s", name, g.ref)
		}
		if moves {
			p.warn("%s is of an unknown provider: if it pins an image, the new machines of %s will boot the old kubelet", name, g.ref.Name)
		}
		return nil, nil
	}

	changes := t.imageChanges(image)
	switch pinned := changes[0].Old; {
	case !fits(changes[0]):
		return nil, fleet.Errorf(fleet.Invalid, "the image %q has a character that %s cannot hold", fleet.Quote(image), name)
	case image != "" && pinned == "" && changes[0].Field == templatePrefix+tinkerbellField:
		return nil, fleet.Errorf(fleet.Invalid, "%s has no IMG_URL in its templateOverride for the image to replace", name)
	case image != pinned && image != "":
		return changes, nil
	case moves && pinned != "" && image == "":
		p.unnamed = append(p.unnamed, fmt.Sprintf("%s pins %s", g.ref.Name, fleet.Quote(pinned)))
	case moves && pinned != "":
		p.warn("%s keeps the image %s: its machines must install the new kubelet when they boot", g.ref, fleet.Quote(pinned))
	}
	return nil, nil
}

func (p *planner) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

var copySuffix = regexp.MustCompile(`-v\d+-\d+-\d+-[0-9a-f]{6}$`)

// copyName follows from the original and the image alone, so a repeated step finds its own copy.
func copyName(original fleet.Ref, v fleet.Version, image string) string {
	sum := sha256.Sum256([]byte(original.UID + "\n" + image))
	suffix := fmt.Sprintf("-v%d-%d-%d-%x", v.Major, v.Minor, v.Patch, sum[:3])
	base := copySuffix.ReplaceAllString(original.Name, "")
	const maxName = 253
	return strings.TrimRight(base[:min(len(base), maxName-len(suffix))], ".-") + suffix
}
