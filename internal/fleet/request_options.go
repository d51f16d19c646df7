package fleet

import "strings"

// SuggestedVersions returns the versions to suggest for the cluster's next upgrade, newest first.
// They come from those that the fleet already runs, unless the driver lists them or the cluster's owner picks the patch.
func (c Cluster) SuggestedVersions(inventory Inventory, running []VersionCount) (next []string) {
	from, err := ParseVersion(c.Version)
	switch {
	case inventory.Form.Versions != nil:
		return inventory.Form.Versions
	case err != nil:
		return nil
	case inventory.PatchPicker != "":
		if c.LaggingWorkerVersion() == "" {
			from.Minor++
		}
		return []string{strings.TrimPrefix(from.Series(), "v")}
	case c.LaggingWorkerVersion() != "":
		return []string{c.Version}
	}
	for _, count := range running {
		if to, _ := ParseVersion(count.Version); to.Compare(from) > 0 && to.Suffix == from.Suffix && CheckHop("", from, to) == nil {
			next = append(next, count.Version)
		}
	}
	return next
}

// LaggingWorkerVersion returns the oldest workers' version if they are a minor behind and must catch up first, or else "".
func (c Cluster) LaggingWorkerVersion() string {
	oldest := c.Version
	for _, g := range c.Source.Groups {
		oldest = Oldest(oldest, g.Version)
	}
	workers, _ := ParseVersion(oldest)
	if controlPlane, err := ParseVersion(c.Version); err != nil || workers.Minor == controlPlane.Minor {
		return ""
	}
	return oldest
}

// TakesImage reports whether a request may name a group's image. Under a ClusterClass, a variable may hold it for any provider.
func (i Inventory) TakesImage(g Group) bool { return g.TakesImage || i.HasClass && !g.Hosted }

// TakesTemplate reports whether a request may name a group's template. A MachinePool has none, and a ClusterClass would restore its own.
func (i Inventory) TakesTemplate(g Group) bool {
	return !i.HasClass && strings.HasSuffix(g.TemplateKind, "Template")
}

// TakesEtcdVersion reports whether a request may name etcd's version.
// An owner either picks that itself or, as a ClusterClass does, would undo the pause that the roll needs.
func (c Cluster) TakesEtcdVersion() bool {
	return c.Source.Etcd.Mode == EtcdManaged && c.Source.Owner == ""
}
