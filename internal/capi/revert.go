package capi

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// revertNotes is what a revert needs beyond an ordinary request. Its maps are keyed by Ref.String.
type revertNotes struct {
	versions     map[string]string // that each group ends at, since they need not have shared one
	unreached    map[string]bool   // the owner has the change, and has not passed it on
	workersFirst bool
}

// prepareRevert turns the changes to undo into the request that names each group's old image or template.
func (p *Planner) prepareRevert(groups []group, now time.Time) error {
	changes, cp := p.Request.Revert, groups[0]
	p.Request = fleet.Request{Images: fleet.Images{Workers: map[string]string{}}, Earlier: p.Request.Earlier, AnyPatch: p.picksPatch()}
	p.Request.WorkerTemplates, p.versions, p.unreached = map[string]string{}, map[string]string{}, map[string]bool{}
	for _, g := range groups {
		p.versions[g.ref.String()] = g.spec.Version
	}
	// The group that was changed last goes back first: it is the one that may be stuck.
	for _, c := range slices.Backward(changes) {
		var err error
		switch i := slices.IndexFunc(groups, func(g group) bool { return g.ref.String() == c.Group }); {
		case i >= 0:
			err = p.revertGroup(groups[i], c, now)
		case p.etcd != nil && p.etcd.ref().String() == c.Group:
			err = p.revertEtcd(c)
		default:
			err = fault.Errorf(fault.Conflict, "%s no longer exists, so the upgrade cannot be reverted as a whole: request the old image for the other groups", display.Sanitize(c.Group))
		}
		if err != nil {
			return err
		}
	}
	for _, g := range groups[1:] {
		if !slices.Contains(p.Request.Order, g.ref.Name) {
			p.left = append(p.left, g.ref.String())
		}
	}
	var err error
	if p.Request.Version, err = fleet.ParseVersion(p.versions[cp.ref.String()]); err != nil {
		return fault.Errorf(fault.Conflict, "%s has no usable version in %s", cp.ref, versionField(cp.ref.Kind))
	}
	return p.orderRevert(groups, now)
}

// orderRevert puts the workers first if a version goes down, or if the owner will pass nothing on until a worker's change is undone.
func (p *Planner) orderRevert(groups []group, now time.Time) error {
	cp := groups[0]
	goesDown := func(g group) bool { return newer(g.spec.Version, p.versions[g.ref.String()]) }
	if len(p.Request.Order) == 0 {
		return nil
	}
	// No worker starts until the control plane has settled.
	switch why := p.blockingRoll(cp, now); {
	case why == "":
		p.workersFirst = slices.ContainsFunc(groups, goesDown) || p.ownerStatus().Rejection != ""
	case goesDown(cp):
		return alreadyRolling("the workers must go back first, and " + cp.ref.String() + " is rolling: " + why)
	}
	return nil
}

// revertGroup adds one group to the request, unless it is wholly as it was before the change.
func (p *Planner) revertGroup(g group, c fleet.ImageChange, now time.Time) error {
	if !fleet.SameMinor(c.From.Version, g.spec.Version) || !fleet.SameMinor(g.spec.Version, p.groups()[0].spec.Version) {
		return fault.Errorf(fault.Conflict, "%s would go to %s, while the cluster is at %s, and nothing goes back a minor", g.ref, orUnset(c.From.Version), orUnset(p.groups()[0].spec.Version))
	}
	if p.picksPatch() {
		c.From.Version, c.To.Version = g.spec.Version, g.spec.Version
	}
	if g.spec.Version != c.From.Version && g.spec.Version != c.To.Version {
		return movedOn(c.Group, g.spec.Version, c.To.Version)
	}
	if why := p.refusesLowerVersion(g); why != "" && c.From.Version != c.To.Version {
		return fault.Errorf(fault.Conflict, "there is no way back to %s: %s", display.Sanitize(c.From.Version), why)
	}
	m := p.machinesOf(g)
	class, hasClass := p.owner.(topology)
	m.inClass = hasClass && (m.controlPlane || g.topologyName() != "")
	present, err := p.findPresent(g.ref, m, c)
	if err != nil {
		return err
	}
	if m.inClass && present.undone && class.holds(g, c.To.Image) {
		return alreadyRolling("the topology has yet to pass " + display.Sanitize(c.To.Image) + " to " + g.ref.String())
	}
	if present.undone && g.spec.Version == c.From.Version && g.rolling(now) == "" {
		return nil
	}

	image, template := c.From.Image, ""
	if !present.undone {
		if template, err = p.oldTemplate(g, present, c); err != nil {
			return err
		} else if template != "" {
			image = ""
		}
	}
	r := &p.Request
	if p.versions[c.Group] = c.From.Version; g.isControlPlane() {
		r.Images.ControlPlane, r.ControlPlaneTemplate = image, template
	} else {
		r.Images.Workers[g.ref.Name], r.WorkerTemplates[g.ref.Name], r.Order = image, template, append(r.Order, g.ref.Name)
	}
	return nil
}

func (p *Planner) revertEtcd(c fleet.ImageChange) error {
	present, err := p.findPresent(p.etcd.ref(), p.Etcd(), c)
	if err != nil || present.undone {
		return err
	}
	if why := whyNoOldImage(c); why != "" {
		return fault.Errorf(fault.Conflict, "there is no way back: %s", why)
	}
	p.Request.Images.Etcd = c.From.Image
	return nil
}

// presentImage is the object that pins a group's image now.
type presentImage struct {
	source Template
	object template
	undone bool // it has the image from before the change
}

// findPresent refuses a group whose image is neither of the two in the change.
func (p *Planner) findPresent(group fleet.Ref, m Machines, c fleet.ImageChange) (present presentImage, err error) {
	if present.source = m.Template; p.owner != nil {
		present.source = cmp.Or(p.owner.ImageSource(group), m.Template)
	}
	var pin machineimage.Pin
	if present.object, pin, err = p.readPin(present.source); fault.CodeOf(err) == fault.NotFound {
		return present, fault.Errorf(fault.Conflict, "%s makes its machines from %s, which does not exist", m.Name, present.source)
	} else if err != nil {
		return present, err
	}
	has := imageOf(m, present.source.Name, pin)
	// A chart picks its own names, so a template's name counts only where the images tell nothing.
	byName := c.From.Image == c.To.Image && (c.From.Image == "" || c.From.Template != c.To.Template)
	is := func(want fleet.GroupImage) bool {
		return has.Image == want.Image && (!byName || has.Template == want.Template)
	}
	if present.undone = is(c.From); !present.undone && !is(c.To) {
		if byName && has.Image == c.To.Image {
			return present, movedOn(c.Group, has.Template, c.To.Template)
		}
		return present, movedOn(c.Group, has.String(), c.To.String())
	}
	if present.source != m.Template && !present.undone {
		_, passedOn, err := p.readPin(m.Template)
		if err != nil && !unreadable(err) && fault.CodeOf(err) != fault.NotFound {
			return present, err
		}
		p.unreached[c.Group] = err == nil && spellImage(passedOn) == c.From.Image
	}
	return present, nil
}

// readPin reads nothing for a kind whose image Slipway cannot find.
func (p *Planner) readPin(t Template) (object template, pin machineimage.Pin, err error) {
	field, _ := p.imageFields.Of(t.APIGroup, t.Kind)
	if !field.Settable() {
		return object, pin, nil
	}
	object, err = p.template(t)
	return object, field.Read(object.document()), err
}

// oldTemplate names the template that the group had, or returns "" if its present one is to be copied with the old image instead.
func (p *Planner) oldTemplate(g group, present presentImage, c fleet.ImageChange) (string, error) {
	canCopy := c.From.Image != "" && c.From.Image != c.To.Image
	// The old template would also undo what someone has changed since, such as the size of the machines.
	changedSince := present.source.Name != c.To.Template || !present.source.isTemplate() && present.object.Meta.Generation > 1
	// The gate of any other control plane waits for each of its Machines to go, and those of the old template would stay.
	mustReplaceAll := g.isControlPlane() && g.ref.Kind != kubeadmKind
	if canCopy && (c.From.Template == c.To.Template || changedSince || mustReplaceAll) {
		return "", nil
	}
	old := present.source
	old.Name = c.From.Template
	object, pin, err := p.readPin(old)
	switch {
	case err != nil && fault.CodeOf(err) != fault.NotFound:
		return "", err
	case err == nil && object.Meta.Deleted == nil && spellImage(pin) == c.From.Image:
		return old.Name, nil
	case canCopy:
		return "", nil
	}
	return "", fault.Errorf(fault.Conflict, "there is no way back for %s: %s is gone or has changed, and no image alone would restore it", g.ref, old)
}

func movedOn(group, has, left string) error {
	return fault.Errorf(fault.Conflict, "%s has moved to %s since the upgrade gave it %s: revert that change first, or request the image that you want",
		display.Sanitize(group), orUnset(has), orUnset(left))
}

// holds reports whether one of the group's variables has the image.
func (t topology) holds(g group, image string) bool {
	l, _ := t.entryOf(g)
	url, _, _ := strings.Cut(image, " ") // a checksum has a variable of its own
	variables := variableImages{class: *t.cluster.Spec.Topology}
	return image != "" && len(variables.holdersOf(image, l))+len(variables.holdersOf(url, l)) > 0
}

// arrangeRevert puts the steps in their order, once it is known which groups the plan leaves.
func (p *Planner) arrangeRevert(groups []group) error {
	if cp := groups[0]; !p.Request.AnyPatch {
		for _, g := range groups[1:] {
			ends, moves := p.targetOf(g), p.targetOf(cp) != cp.spec.Version
			if p.leaves(g) {
				ends = g.newestVersion()
			} else {
				moves = moves || ends != g.spec.Version
			}
			if moves && newer(ends, p.target()) {
				return fault.Errorf(fault.Conflict, "%s would be at %s, ahead of the control plane at %s, and workers never pass it", g.ref, display.Sanitize(ends), p.target())
			}
		}
	}
	if p.workersFirst {
		forWorkers := func(s fleet.Step) bool { return s.Phase == fleet.PhaseWorkers }
		workers := filter(p.steps, forWorkers)
		p.steps = slices.Concat(workers, slices.DeleteFunc(p.steps, forWorkers))
	}
	return nil
}

// revertedVersions returns the oldest version that a revert leads to, and the one that all its groups match, which is the minor if they differ.
func (p *Planner) revertedVersions(groups []group) (oldest, shared string) {
	oldest, shared = p.target(), p.target()
	for _, g := range groups {
		if !p.leaves(g) && p.targetOf(g) != p.target() {
			oldest, shared = fleet.Oldest(oldest, p.targetOf(g)), p.Request.Version.Series()
		}
	}
	return oldest, shared
}

// checkRevertOrder says why a step of a revert may no longer be written, or returns "". It stands in for the rule against downgrades.
func checkRevertOrder(step fleet.Step, groups []group) string {
	to, anyPatch, _ := fleet.ParseTarget(step.Version) // the planner wrote it
	cp := groups[0]
	switch {
	case !fleet.SameMinor(cp.spec.Version, to.String()):
		return cp.ref.String() + " is at " + orUnset(cp.spec.Version) + ", and nothing goes back a minor"
	case anyPatch:
	case step.Phase == fleet.PhaseWorkers && newer(step.Version, cp.spec.Version):
		return cp.ref.String() + " is at " + orUnset(cp.spec.Version) + ", so the workers may not go to " + step.Version
	case step.Phase != fleet.PhaseWorkers && newer(cp.spec.Version, step.Version):
		for _, g := range groups[1:] {
			if newer(g.newestVersion(), step.Version) {
				return g.ref.String() + " is at " + orUnset(g.newestVersion()) + ", so the control plane may not go back to " + step.Version
			}
		}
	}
	return ""
}

// newestVersion returns the latest version among the group's spec and its machines'.
func (g group) newestVersion() string {
	newest := g.spec.Version
	for _, m := range g.machines {
		if m.Meta.Deleted == nil && newer(m.Spec.Version, newest) {
			newest = m.Spec.Version
		}
	}
	return newest
}

// newer reports whether a is a later version than b. It is false if either cannot be read.
func newer(a, b string) bool {
	v, errA := fleet.ParseVersion(a)
	w, errB := fleet.ParseVersion(b)
	return errA == nil && errB == nil && cmp.Or(v.Compare(w), fleet.CompareBuilds(v.Suffix, w.Suffix)) > 0
}

func isRevert(plan fleet.Plan) bool { return len(plan.Steps) > 0 && plan.Steps[0].Reverts }

// targetIn returns the version that a plan takes the group to. Only in a revert do its groups differ in that.
func targetIn(plan fleet.Plan, g group) string {
	if i := slices.IndexFunc(plan.Steps, func(s fleet.Step) bool { return s.Reverts && s.Subject().String() == g.ref.String() }); i >= 0 {
		return plan.Steps[i].Version
	}
	return plan.To
}
