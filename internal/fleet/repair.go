package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// JoinGrace is how long a healthy machine may take to join.
const JoinGrace = 10 * time.Minute

// Repair is the request that takes a stuck or half upgraded cluster on, as far as Slipway can fill it in.
type Repair struct {
	Version    string
	Supersedes string // the active upgrade, which the request cancels
	Groups     []UnfinishedGroup
	Images     Images // that an earlier plan named for the groups that are behind, unless a stuck group has the same
	// Templates are those of the user's own that it named for them instead, by the group's name.
	Templates map[string]string
}

// UnfinishedGroup is a group that does not yet run the version of its control plane on all its machines.
type UnfinishedGroup struct {
	Group
	Why string // a clause that names the group
	// Stuck is set if its roll has begun, so that it takes another image or template to mend it. Otherwise it is only behind.
	Stuck bool
}

// Mends reports whether any group is stuck, and not only behind.
func (r Repair) Mends() bool {
	return slices.ContainsFunc(r.Groups, func(g UnfinishedGroup) bool { return g.Stuck })
}

// Has reports whether the group is among the unfinished.
func (r Repair) Has(g Group) bool {
	return slices.ContainsFunc(r.Groups, func(u UnfinishedGroup) bool { return u.String() == g.String() })
}

// Repair returns what would finish the cluster, and false if there is nothing to finish or an upgrade is active.
func (c Cluster) Repair(now time.Time) (Repair, bool) {
	r := c.repair(now)
	return r, len(r.Groups) > 0 && c.UpgradeID == ""
}

func (c Cluster) repair(now time.Time) Repair {
	r := Repair{Version: c.target(), Groups: c.unfinished(nil, now)}
	if v, err := ParseVersion(r.Version); err == nil && c.Kind == EKSAnywhere {
		r.Version = v.Series()
	}
	// Only a health check has the Nodes by which a MachinePool is judged.
	for _, g := range c.Source.Groups {
		i := slices.IndexFunc(c.Warnings, func(w Warning) bool { return w.Check == CheckRoll && w.Subject == g.String() })
		if i >= 0 && len(g.Nodes) > 0 && !r.Has(g) {
			r.Groups = append(r.Groups, UnfinishedGroup{g, g.String() + " has Nodes that are not at " + g.Version, true})
		}
	}
	return r
}

// Repair returns the way out of an upgrade that is stuck in a roll, or that has ended half way, and false if it is neither.
func (u *Upgrade) Repair(c Cluster, now time.Time) (Repair, bool) {
	r := c.repair(now)
	if g, stuck := u.rollingGroup(c); stuck && !r.Has(g) {
		r.Groups = slices.Insert(r.Groups, 0, UnfinishedGroup{g, g.String() + " has not finished its roll to " + g.Version, true})
	}
	if c.Source.Etcd.Rolling != "" && u.Plan.Steps[u.Current()].Phase == PhaseEtcd { // no group has got the version yet
		r.Version = u.Plan.To
		for _, g := range c.Source.Groups {
			if c.behind(g.Version, r.Version) && !r.Has(g) {
				r.Groups = append(r.Groups, UnfinishedGroup{g, g.String() + " is still at " + g.Version, false})
			}
		}
	}
	alarmed := slices.ContainsFunc(u.Progress[u.Current()].Diagnoses, func(d Diagnosis) bool { return d.Alarm })
	switch {
	case !u.Written(), len(r.Groups) == 0, r.Version != u.Plan.To && !Reaches(c.target(), u.Plan.To):
		return Repair{}, false
	case u.State.Final() && (u.State == Succeeded || c.UpgradeID != ""):
		return Repair{}, false
	case u.State.Final():
	case r.Mends() && (alarmed || u.State == NeedsAttention || u.State == Paused):
		r.Supersedes = u.ID
	default:
		return Repair{}, false
	}
	r.fillIn(u.Plan)
	return r, true
}

// fillIn keeps each image and template of the last plan that no stuck group has.
func (r *Repair) fillIn(p Plan) {
	var suspect []string
	for _, g := range r.Groups {
		if g.Kind == EtcdKind {
			suspect = append(suspect, p.imagesOfEtcd()...)
		} else if g.Stuck {
			suspect = append(suspect, p.imageOf(g.Group), g.Template)
		}
	}
	suspect = slices.DeleteFunc(suspect, func(name string) bool { return name == "" })
	r.Images.Workers, r.Templates = map[string]string{}, map[string]string{}
	for _, g := range r.Groups {
		switch image, template := p.imageOf(g.Group), p.ownTemplateOf(g.Group); {
		case g.Stuck, slices.Contains(suspect, image), slices.Contains(suspect, template):
		case g.ControlPlane:
			r.Images.ControlPlane = image
		case template != "":
			r.Templates[g.Name] = template
		case image != "":
			r.Images.Workers[g.Name] = image
		}
	}
}

// rollingGroup returns the group whose machines the current step still waits for. Discovery cannot see every such roll.
func (u *Upgrade) rollingGroup(c Cluster) (Group, bool) {
	step, p := u.Plan.Steps[u.Current()], u.Progress[u.Current()]
	i := slices.IndexFunc(c.Source.Groups, func(g Group) bool { return g.String() == step.Subject().String() })
	if i < 0 || u.State.Final() || p.Ready() >= p.Want || !Reaches(c.Source.Groups[i].Version, step.Version) {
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

// imagesOfEtcd returns what the plan writes into the templates that it copies for etcd's phase.
func (p Plan) imagesOfEtcd() (images []string) {
	for _, step := range p.Steps {
		for _, c := range step.Changes {
			if step.Phase == PhaseEtcd && step.Copies() {
				images = append(images, c.New)
			}
		}
	}
	return images
}

// ownTemplateOf returns the template that the plan switches a group to and does not create, or "".
func (p Plan) ownTemplateOf(g Group) string {
	for _, step := range p.Steps {
		i := slices.IndexFunc(step.Changes, func(c Change) bool {
			return strings.HasSuffix(c.Field, "infrastructureRef.name") || strings.HasSuffix(c.Field, "machineGroupRef.name")
		})
		if i >= 0 && step.Subject().String() == g.String() &&
			!slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Copies() && s.Object.Name == step.Changes[i].New }) {
			return step.Changes[i].New
		}
	}
	return ""
}

// TheControlPlane names the control plane in a plan whose owner gives it no name.
const TheControlPlane = "the control plane"

// target returns the version that the cluster is on its way to.
func (c Cluster) target() string { return cmp.Or(c.Source.Target, c.controlPlaneVersion()) }

func (c Cluster) controlPlaneVersion() string {
	if i := slices.IndexFunc(c.Source.Groups, func(g Group) bool { return g.ControlPlane }); i >= 0 {
		return c.Source.Groups[i].Version
	}
	return ""
}

// unfinished lists the groups that are in the middle of a roll, or behind their control plane.
func (c Cluster) unfinished(nodes []Node, now time.Time) (groups []UnfinishedGroup) {
	kubelets := make(map[string]string, len(nodes))
	for _, n := range nodes {
		kubelets[n.Name] = n.Version
	}
	if etcd := c.Source.Etcd; etcd.Rolling != "" {
		g := Group{Kind: EtcdKind, Name: etcd.Name}
		groups = append(groups, UnfinishedGroup{g, g.String() + " has not finished its roll: " + etcd.Rolling, true})
	}
	target := c.controlPlaneVersion()
	for _, g := range c.Source.Groups {
		old := slices.DeleteFunc(slices.Clone(g.Nodes), func(name string) bool { return kubelets[name] == "" || !c.behind(kubelets[name], g.Version) })
		add := func(stuck bool, format string, args ...any) {
			groups = append(groups, UnfinishedGroup{g, g.String() + " " + fmt.Sprintf(format, args...), stuck})
		}
		switch {
		case g.Rejected != "":
			add(true, "waits for a change that has failed. %s", g.Rejected)
		case c.behind(g.Version, target):
			add(false, "is at %s, behind the control plane's %s", g.Version, target)
		case g.Unfinished != "":
			add(true, "has not finished its roll to %s: %s", g.Version, g.Unfinished)
		case !g.JoiningSince.IsZero() && now.Sub(g.JoiningSince) >= JoinGrace:
			add(true, "has a machine that has not joined in %s", Span(JoinGrace))
		case !g.EmptySince.IsZero() && now.Sub(g.EmptySince) >= JoinGrace:
			add(true, "has had no ready machine for %s", Span(JoinGrace))
		case len(old) > 0:
			add(true, "has not finished its roll to %s: %s still older (%s)", g.Version, Count(len(old), "Node"), Enumerate(old))
		}
	}
	return groups
}

// behind reports whether a version is older than another. Under EKS Anywhere the bundle picks each patch, so only minors count.
func (c Cluster) behind(version, target string) bool {
	v, errV := ParseVersion(version)
	t, errT := ParseVersion(target)
	if c.Kind == EKSAnywhere {
		v.Patch = t.Patch
	}
	return errV == nil && errT == nil && v.Compare(t) < 0
}

// rolls warns of what no upgrade is seeing to its end.
func (f *findings) rolls(c Cluster, nodes []Node, now time.Time) {
	if c.UpgradeID != "" && c.State != Stable {
		return
	}
	for _, g := range c.unfinished(nodes, now) {
		f.add(CheckRoll, g.String(), "no upgrade is under way, and %s", g.Why)
	}
	for _, g := range c.Source.Groups {
		if g.OtherPatch != "" {
			f.add(CheckSkew, g.String(), "%s is set to %s, but %s", g, g.Version, g.OtherPatch)
		}
	}
}
