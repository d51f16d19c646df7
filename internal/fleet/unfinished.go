package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
)

// JoinGrace is how long a healthy machine may take to join.
const JoinGrace = 10 * time.Minute

// target returns the version that the cluster is being upgraded to.
func (c Cluster) target() string { return cmp.Or(c.Source.Target, c.controlPlaneVersion()) }

func (c Cluster) controlPlaneVersion() string {
	if i := slices.IndexFunc(c.Source.Groups, func(g Group) bool { return g.ControlPlane }); i >= 0 {
		return c.Source.Groups[i].Version
	}
	return ""
}

// unfinished lists the groups that are in the middle of a roll, or behind their control plane.
func (c Cluster) unfinished(nodes []Node, now time.Time) (groups []UnfinishedGroup) {
	kubelets := kubeletsOf(nodes)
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
		case g.ControlPlane && c.Source.OwnPause:
			add(false, "is still paused for etcd's hand-off")
		case g.ControlPlane && !MatchesTarget(g.Version, c.target()):
			add(false, "is at %s, and its owner has yet to give it %s", g.Version, c.target())
		case c.behind(g.Version, target):
			add(false, "is at %s, behind the control plane's %s", g.Version, target)
		case g.Unfinished != "":
			add(true, "has not finished its roll to %s: %s", g.Version, g.Unfinished)
		case !g.JoiningSince.IsZero() && now.Sub(g.JoiningSince) >= JoinGrace:
			add(true, "has a machine that has not joined in %s", display.Duration(JoinGrace))
		case !g.EmptySince.IsZero() && now.Sub(g.EmptySince) >= JoinGrace:
			add(true, "has had no ready machine for %s", display.Duration(JoinGrace))
		case len(nodes) > 0 && len(g.Nodes) > 0 && !slices.ContainsFunc(g.Nodes, func(name string) bool { _, listed := kubelets[name]; return listed }):
			add(true, "has none of its Nodes left") // Cluster API keeps a pool's old references until it finds a new Node
		case len(old) > 0:
			add(true, "has not finished its roll to %s: %s still older (%s)", g.Version, display.Count(len(old), "Node"), display.ListNames(old))
		}
	}
	return groups
}

// behind reports whether a version is older than another. Where the owner picks each patch, only minors count.
func (c Cluster) behind(version, target string) bool {
	v, errV := ParseVersion(version)
	t, errT := ParseVersion(target)
	if c.PicksPatch() {
		v.Patch = t.Patch
	}
	return errV == nil && errT == nil && v.Compare(t) < 0
}

// rolls warns of unfinished rolls that no upgrade is handling.
func (f *Findings) rolls(c Cluster, nodes []Node, now time.Time) {
	if c.UpgradeID != "" && c.State != Stable {
		return
	}
	for _, g := range c.unfinished(nodes, now) {
		f.Add(CheckRoll, g.String(), "no upgrade is under way, and %s", g.Why).WithSeverity(c.severityOf(g)).AsOf(c.groupSeenAt(g.Group))
	}
	kubelets := kubeletsOf(nodes)
	for _, g := range c.Source.Groups {
		for _, name := range g.Nodes { // flag only newer patches here, since unfinished reports older ones
			if SameMinor(kubelets[name], g.Version) && c.behind(g.Version, kubelets[name]) {
				g.OtherPatch = name + " runs kubelet " + kubelets[name]
			}
		}
		if g.OtherPatch != "" {
			f.Add(CheckSkew, g.String(), "%s is set to %s, but %s", g, g.Version, g.OtherPatch).AsOf(c.groupSeenAt(g))
		}
	}
}

func (c Cluster) severityOf(g UnfinishedGroup) Severity {
	if g.Kind == EtcdKind {
		return c.Source.Etcd.severity()
	}
	e := Severity{"stuck": oneIf(g.Stuck), "not ready": g.Replicas - g.Ready}
	from, errFrom := ParseVersion(g.Version)
	to, errTo := ParseVersion(c.target())
	if errFrom == nil && errTo == nil {
		e["minors"] = to.Minor - from.Minor
	}
	return e
}

// groupSeenAt returns when the oldest evidence about a group was read. For a MachinePool, that includes its Nodes.
func (c Cluster) groupSeenAt(g Group) time.Time {
	at := c.Source.seenAt(c.SeenAt)
	if kept := c.Report.NodesKeptFrom; len(g.Nodes) > 0 && !kept.IsZero() && kept.Before(at) {
		return kept
	}
	return at
}

func kubeletsOf(nodes []Node) map[string]string {
	kubelets := make(map[string]string, len(nodes))
	for _, n := range nodes {
		kubelets[n.Name] = n.Version
	}
	return kubelets
}

// WhyTooFarBehind explains why a worker group is too far behind its control plane to be upgraded, or returns "".
func WhyTooFarBehind(group, version, controlPlane string) string {
	from, errFrom := ParseVersion(version)
	to, errTo := ParseVersion(controlPlane)
	if errFrom != nil || errTo != nil || to.Minor-from.Minor < 2 {
		return ""
	}
	return fmt.Sprintf("%s is at %s, so %s would skip a minor version, which Slipway never does, and kubeadm joins machines only at the control plane's: "+
		"upgrade that group yourself, or replace it with a new one", group, version, to.Series())
}

// WhyNotRepairable says why no request would finish the cluster, or returns "".
func (c Cluster) WhyNotRepairable() string {
	if c.UpgradeInventory(nil).HasClass {
		return "" // the topology may hold the group back, and a plan then skips it
	}
	for _, g := range c.Source.Groups {
		if why := WhyTooFarBehind(g.String(), g.Version, c.controlPlaneVersion()); why != "" && g.Kind != PoolKind { // a plan skips such a MachinePool
			return why
		}
	}
	return ""
}
