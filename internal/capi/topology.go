package capi

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	deferAnnotation    = "topology.cluster.x-k8s.io/defer-upgrade"
	sequenceAnnotation = "topology.cluster.x-k8s.io/hold-upgrade-sequence"
)

type topologySpec struct {
	Class          string     `json:"class"`          // v1beta1
	ClassRef       ref        `json:"classRef"`       // v1beta2
	ClassNamespace string     `json:"classNamespace"` // v1beta1
	Version        string     `json:"version"`
	Variables      []variable `json:"variables"`
	ControlPlane   entry      `json:"controlPlane"`
	Workers        struct {
		Deployments []entry `json:"machineDeployments"`
		Pools       []entry `json:"machinePools"`
	} `json:"workers"`
}

func (t topologySpec) class() string {
	return "ClusterClass " + display.Sanitize(cmp.Or(t.ClassRef.Name, t.Class))
}

// entry is a group as a topology lists it.
type entry struct {
	Name string `json:"name"`
	Meta struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Variables struct {
		Overrides []variable `json:"overrides"`
	} `json:"variables"`
}

// listed is an entry with its field path in the Cluster, and its holds.
type listed struct {
	entry
	path     string
	ownHold  bool
	userHold bool // the user defers this entry, or holds the sequence at or before it
}

// topologyName returns the name of the group's entry, or "" if no topology made it.
func (g group) topologyName() string {
	return cmp.Or(g.meta.Labels["topology.cluster.x-k8s.io/deployment-name"], g.meta.Labels["topology.cluster.x-k8s.io/pool-name"])
}

// topology is the Owner of a cluster that is made from a ClusterClass.
type topology struct{ objects }

func (t topology) list(kind string) (path string, entries []entry) {
	workers := t.cluster.Spec.Topology.Workers
	if kind == poolKind {
		return "spec.topology.workers.machinePools", workers.Pools
	}
	return "spec.topology.workers.machineDeployments", workers.Deployments
}

func (t topology) entryOf(g group) (l listed, found bool) {
	if g.isControlPlane() {
		return listed{entry: t.cluster.Spec.Topology.ControlPlane, path: "spec.topology.controlPlane"}, true
	}
	path, entries := t.list(g.ref.Kind)
	for _, e := range entries {
		l.userHold = l.userHold || hasKey(e.Meta.Annotations, sequenceAnnotation)
		if mark, deferred := e.Meta.Annotations[deferAnnotation]; e.Name == g.topologyName() {
			return listed{e, path + kube.Named(e.Name), mark == ownAnnotationValue, l.userHold || deferred && mark != ownAnnotationValue}, true
		}
	}
	return l, false
}

// heldByUser reports whether the topology holds the group back through an annotation that Slipway did not set.
func (o objects) heldByUser(g group) bool {
	t, ok := o.owner.(topology)
	if !ok {
		return false
	}
	l, found := t.entryOf(g)
	return found && l.userHold
}

// OwnerStatus never sets Failure: the controller also fails briefly on each write conflict, and its status does not show for how long.
func (t topology) OwnerStatus() (s OwnerStatus) {
	reconciled := t.cluster.Status.Conditions.Get("TopologyReconciled")
	if reconciled.Status == kube.False && reconciled.Reason == "ReconcileFailed" {
		s.Unready = "the topology controller fails" + because(reconciled)
	}
	groups := t.groups()
	if i := slices.IndexFunc(groups, t.awaitsVersion); i >= 0 {
		s.Rejection = s.Unready
		s.Behind = cmp.Or(s.Unready, fmt.Sprintf("the topology controller has yet to pass %s to %s%s", display.Sanitize(t.cluster.Spec.Topology.Version), groups[i].ref, because(reconciled)))
	}
	return s
}

// ImageSource is zero, since a topology keeps its images in variables.
func (topology) ImageSource(fleet.Ref) Template { return Template{} }

// awaitsVersion reports whether a group that is not held has yet to get the topology's version.
func (t topology) awaitsVersion(g group) bool {
	e, found := t.entryOf(g)
	return found && !e.ownHold && !e.userHold && g.spec.Version != t.cluster.Spec.Topology.Version
}

// Edits defers every group in the patch that raises the version, and then releases one at a time.
func (t topology) Edits(p *Planner) (Edits, error) {
	c, version := t.cluster, p.Request.Version.String()
	e := Edits{
		Object:  refTo(c.APIVersion, "Cluster", c.Meta),
		Version: fleet.Change{Field: "spec.topology.version", Old: c.Spec.Topology.Version, New: version},
		Workers: map[string]Edit{},
	}
	for _, kind := range []string{deploymentKind, poolKind} {
		path, entries := t.list(kind)
		var names []string
		for _, each := range entries {
			names = append(names, each.Name)
		}
		e.Lists = append(e.Lists, fleet.Field{Path: path + "[*]", Value: kube.NameList(names)})
	}

	images := variableImages{Planner: p, class: *c.Spec.Topology}
	for _, g := range t.groups() {
		l, found := t.entryOf(g)
		if !found {
			continue
		}
		if l.userHold && g.spec.Version != version {
			p.leave(g, "the topology holds it, and Slipway lifts no hold but its own")
			continue
		}
		if err := images.add(g, l); err != nil {
			return e, err
		}
		if g.isControlPlane() {
			continue
		}
		hold := l.path + ".metadata.annotations" + kube.Key(deferAnnotation)
		var release Edit
		if l.ownHold || g.spec.Version != version {
			release.Changes = []fleet.Change{{Field: hold, Old: ownAnnotationValue}}
		}
		if !l.ownHold && g.spec.Version != version {
			e.Holds = append(e.Holds, fleet.Change{Field: hold, New: ownAnnotationValue})
		}
		e.Workers[g.ref.String()] = release
	}

	e.ControlPlane.Changes = slices.DeleteFunc(images.changes, func(c fleet.Change) bool { return c.Old == c.New })
	if len(e.ControlPlane.Changes) == 0 || e.Version.Old != version {
		return e, nil
	}
	e.Reimages = true
	return e, t.planImageOnly(p, &e, images.unheld)
}

// planImageOnly makes the plan wait for the groups that a new image rolls at once, since a topology can defer only a new version.
// More than one such group is allowed only to repair a roll, which a patch never sets out to do.
func (t topology) planImageOnly(p *Planner, e *Edits, unheld []string) error {
	repairs := p.ownerStatus().Rejection != ""
	for _, g := range slices.DeleteFunc(t.groups(), func(g group) bool { return !slices.Contains(unheld, g.ref.Name) }) {
		wrongMinor, _ := g.otherKubelets()
		repairs = repairs || len(wrongMinor)+len(g.at(unjoined, old)) > 0
		if g.isControlPlane() {
			e.ControlPlane.Reimages = true
		} else {
			e.Workers[g.ref.String()] = Edit{Changes: e.Workers[g.ref.String()].Changes, Reimages: true}
		}
	}
	switch {
	case len(unheld) > 1 && (!repairs || p.Request.Patch):
		return fault.Errorf(fault.Invalid, "a topology holds back only a new version, so a new image alone would roll every group at once: raise the version too")
	case len(unheld) > 1:
		p.Warn("%s roll at the same time, since a topology holds back only a new version", display.ListNames(unheld))
	}
	return nil
}
