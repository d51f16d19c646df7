package fleet

import (
	"slices"
	"strings"
	"time"
)

// Repair is a prefilled request that finishes a stuck or half-upgraded cluster.
type Repair struct {
	Version    string
	Supersedes string // the active upgrade, which the request cancels
	Groups     []UnfinishedGroup
	Images     Images // the last plan's images for the groups that are behind, except any that a stuck group uses
	// The user's own templates from the last plan, chosen in the same way.
	ControlPlaneTemplate string
	WorkerTemplates      map[string]string
}

// UnfinishedGroup is a group that does not yet run the version of its control plane on all its machines.
type UnfinishedGroup struct {
	Group
	Why string // a clause that names the group
	// Stuck is set if its roll has begun, so that a repair needs another image or template. Otherwise the group is only behind.
	Stuck bool
}

// HasStuckGroup reports whether any group is stuck, and not only behind.
func (r Repair) HasStuckGroup() bool {
	return slices.ContainsFunc(r.Groups, func(g UnfinishedGroup) bool { return g.Stuck })
}

// Has reports whether the group is among the unfinished.
func (r Repair) Has(g Group) bool {
	return slices.ContainsFunc(r.Groups, func(u UnfinishedGroup) bool { return u.String() == g.String() })
}

// Repair returns the request that would finish the cluster. It reports false if nothing is unfinished or an upgrade is active.
func (c Cluster) Repair(now time.Time) (Repair, bool) {
	r := c.repair(now)
	return r, len(r.Groups) > 0 && c.UpgradeID == ""
}

func (c Cluster) repair(now time.Time) Repair {
	r := Repair{Version: c.target(), Groups: c.unfinished(nil, now)}
	if v, err := ParseVersion(r.Version); err == nil && c.PicksPatch() {
		r.Version = v.Series()
	}
	// A MachinePool is judged by its Nodes, which are not available here, so use the health check's warning.
	for _, g := range c.Source.Groups {
		i := slices.IndexFunc(c.Warnings, func(w Warning) bool { return w.Check == CheckRoll && w.Subject == g.String() })
		if i >= 0 && len(g.Nodes) > 0 && !r.Has(g) {
			r.Groups = append(r.Groups, UnfinishedGroup{g, g.String() + " has Nodes that are not at " + g.Version, true})
		}
	}
	return r
}

// Repair returns the request that would finish a stuck or half-done upgrade. It reports false for any other upgrade.
func (u *Upgrade) Repair(c Cluster, now time.Time) (Repair, bool) {
	r := c.repair(now)
	if g, stuck := u.rollingGroup(c); stuck && !r.Has(g) {
		r.Groups = slices.Insert(r.Groups, 0, UnfinishedGroup{g, g.String() + " has not finished its roll to " + g.Version, true})
	}
	if c.Source.OwnPause || c.Source.Etcd.Rolling != "" && u.Plan.Steps[u.Current()].Phase == PhaseEtcd { // no group has got the version yet
		r.Version = u.Plan.To
		for _, g := range c.Source.Groups {
			if c.behind(g.Version, r.Version) && !r.Has(g) {
				r.Groups = append(r.Groups, UnfinishedGroup{g, g.String() + " is still at " + g.Version, false})
			}
		}
	}
	alarmed := slices.ContainsFunc(u.Progress[u.Current()].Diagnoses, func(d Diagnosis) bool { return d.Alarm })
	switch {
	case !u.Written(), len(r.Groups) == 0, r.Version != u.Plan.To && !MatchesTarget(c.target(), u.Plan.To):
		return Repair{}, false
	case u.State.Final() && (u.State == Succeeded || c.UpgradeID != ""):
		return Repair{}, false
	case u.State.Final():
	case r.HasStuckGroup() && (alarmed || u.State == NeedsAttention || u.State == Paused):
		r.Supersedes = u.ID
	default:
		return Repair{}, false
	}
	r.prefill(u.Plan)
	return r, true
}

// prefill copies the last plan's images and templates, except those that a stuck group uses.
func (r *Repair) prefill(p Plan) {
	var suspect []string
	for _, g := range r.Groups {
		if g.Kind == EtcdKind {
			suspect = append(suspect, p.EtcdImage)
		} else if g.Stuck {
			suspect = append(suspect, p.imageOf(g.Group), g.Template)
		}
	}
	suspect = slices.DeleteFunc(suspect, func(name string) bool { return name == "" })
	r.Images.Workers, r.WorkerTemplates = map[string]string{}, map[string]string{}
	for _, g := range r.Groups {
		switch image, template := p.imageOf(g.Group), p.ownTemplateOf(g.Group); {
		case g.Stuck, slices.Contains(suspect, image), slices.Contains(suspect, template):
		case g.ControlPlane && template != "":
			r.ControlPlaneTemplate = template
		case g.ControlPlane:
			r.Images.ControlPlane = image
		case template != "":
			r.WorkerTemplates[g.Name] = template
		case image != "":
			r.Images.Workers[g.Name] = image
		}
	}
}

// rollingGroup returns the group that the current step is waiting for. Discovery does not detect every such roll.
func (u *Upgrade) rollingGroup(c Cluster) (Group, bool) {
	step, p := u.Plan.Steps[u.Current()], u.Progress[u.Current()]
	i := slices.IndexFunc(c.Source.Groups, func(g Group) bool { return g.String() == step.Subject().String() })
	if i < 0 || u.State.Final() || p.Ready() >= p.Want || !MatchesTarget(c.Source.Groups[i].Version, step.Version) {
		return Group{}, false
	}
	return c.Source.Groups[i], true
}

// imageOf returns the image that the plan gives a group, or "".
func (p Plan) imageOf(g Group) string {
	for _, image := range p.Images {
		if image.Of == g.Name || g.ControlPlane && image.Of == TheControlPlane {
			return image.Name
		}
	}
	return ""
}

// ownTemplateOf returns the template that the plan switches a group to and does not create, or "".
func (p Plan) ownTemplateOf(g Group) string {
	for _, step := range p.Steps {
		i := slices.IndexFunc(step.Changes, func(c Change) bool {
			return strings.HasSuffix(c.Field, "infrastructureRef.name") || c.Field == "spec.infrastructureTemplate.name" || strings.HasSuffix(c.Field, "machineGroupRef.name")
		})
		if i >= 0 && step.Subject().String() == g.String() &&
			!slices.ContainsFunc(p.TemplateCopies(), func(s Step) bool { return s.Object.Name == step.Changes[i].New }) {
			return step.Changes[i].New
		}
	}
	return ""
}

// TheControlPlane names the control plane in a plan whose owner gives it no name.
const TheControlPlane = "the control plane"
