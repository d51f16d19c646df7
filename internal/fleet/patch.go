package fleet

import (
	"maps"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// newest returns the entry with the newest patch of a minor. The first selector that matches
// decides which entries count, since a broader one may have the images of another region.
func (cat Catalog) newest(labels map[string]string, minor string) (newest CatalogEntry, found bool) {
	for _, e := range cat {
		if e.Version.Series() != minor {
			continue
		}
		if !found && e.Selector.Matches(labels) || found && e.Selector == newest.Selector && CheckHop("", e.Version, newest.Version) != nil {
			newest, found = e, true
		}
	}
	return newest, found
}

// Patch returns the hop to the newest patch and images of the cluster's own minor.
func (cat Catalog) Patch(c Cluster) (Hop, error) {
	from, err := c.upgradableFrom()
	if err != nil {
		return Hop{}, err
	}
	inventory := c.UpgradeInventory(nil)
	entry, found := cat.newest(c.Labels, from.Series())
	hop, err := entry.hop(c, inventory)
	switch hop.Patch = true; {
	case err != nil:
		return Hop{}, err
	case !found && !c.Drivers.Info(c.Kind).Hosted:
		return Hop{}, errNoEntry(from)
	case inventory.PatchPicker != "":
		hop.Version = from.Series()
	case from.Compare(entry.Version) > 0:
		return Hop{}, AlreadyThere(fault.Errorf(fault.Conflict, "it is at %s, which is past the catalog's %s", c.Version, entry.Version))
	}
	for _, g := range inventory.Groups {
		if g.Recommended != "" && !g.OwnImage {
			hop.setTarget(g.String(), GroupImage{Image: g.Recommended})
		}
	}
	return hop, nil
}

// CompletePatch fills in a request for a patch from the catalog. What the request names wins.
func (cat Catalog) CompletePatch(c Cluster, r Request) (Request, error) {
	from, err := c.upgradableFrom()
	if err != nil {
		return r, err
	}
	hop, err := cat.Patch(c)
	switch named := (r.Version != Version{}); {
	case named && r.Version.Series() != from.Series():
		return r, fault.Errorf(fault.Invalid, "a patch keeps the minor, and %s is at %s: leave out the version, or ask for an upgrade", c.Name, from.Series())
	case named && !r.AnyPatch && !c.PicksPatch():
		if hop, err = cat.hop(c, r.Version, false, r.Version); err != nil {
			return r, err
		}
	case err != nil && r.namesImage():
		if hop.Version = c.Version; c.PicksPatch() {
			hop.Version = from.Series()
		}
	case err != nil:
		return r, fault.Errorf(fault.Conflict, "%s cannot be patched: %s", c.Name, fault.MessageOf(err))
	}
	patch := hop.Request()
	r.Version, r.AnyPatch, r.Images.ByProvider, r.Targets = patch.Version, patch.AnyPatch, patch.Images.ByProvider, patch.Targets
	return r, nil
}

func (r Request) namesImage() bool {
	return r.Images.Default+r.Images.ControlPlane+r.Images.Etcd+r.ControlPlaneTemplate != "" || len(r.Images.Workers)+len(r.WorkerTemplates) > 0
}

// SetPatches fixes what each member of a new patch rollout takes, all at one moment, so that no later catalog or release reaches only the later waves.
func (r *Rollout) SetPatches(cat Catalog, clusters map[string]Cluster) {
	// A cloud publishes a release region by region, so only the oldest recommendation is known to be everywhere.
	line := func(g NodeGroup) string { return g.Version + " " + g.Image }
	releases := map[string]string{}
	for _, m := range r.Members {
		c := clusters[m.ClusterID]
		for _, g := range c.UpgradeInventory(nil).Groups {
			if oldest := releases[line(g)]; g.Recommended != "" && c.Problem+c.Hosted.Problem == "" && (oldest == "" || CompareReleases(g.Recommended, oldest) < 0) {
				releases[line(g)] = g.Recommended
			}
		}
	}
	for _, m := range r.Members {
		c := clusters[m.ClusterID]
		hop, err := cat.Patch(c)
		if err != nil {
			m.LeaveOut(err)
			continue
		}
		for _, g := range c.UpgradeInventory(nil).Groups {
			if release := releases[line(g)]; release != "" && !g.OwnImage {
				hop.setTarget(g.String(), GroupImage{Image: release})
			}
		}
		m.Hops = []Hop{hop}
	}
}

// CheckNotOutdated refuses a patch for a cluster whose last upgrade was a patch that was requested later.
// Images have no order, so nothing else would keep this one from taking the cluster back.
func (r *Rollout) CheckNotOutdated(last Upgrade) error {
	if r.Patch && r.Reverts == "" && last.State == Succeeded && len(last.Plan.ImageChanges) > 0 && last.Plan.Reverts == "" && last.RolloutID != r.ID && last.CreatedAt.After(r.CreatedAt) {
		return AlreadyThere(fault.Errorf(fault.Invalid, "it has taken a later patch, in the upgrade %s", last.ID))
	}
	return nil
}

// Title says what the hop goes to.
func (h Hop) Title() string {
	switch images := h.images(); {
	case h.Reverts != "":
		return "the images before the patch"
	case h.Patch && len(images) > 0:
		return h.Version + " with " + display.ListNames(images)
	}
	return h.Version
}

func (h Hop) keepsMinor() bool { return h.Patch || h.Reverts != "" }

// images returns each image that the hop names, once and sorted.
func (h Hop) images() []string {
	images := slices.Collect(maps.Values(h.Images))
	for _, target := range h.Targets {
		images = append(images, target.String())
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// unsoakedWarning names the clusters of later waves that take an image which no earlier wave does, or returns "".
func (r *Rollout) unsoakedWarning() string {
	if !r.Patch || r.Reverts != "" {
		return ""
	}
	var first []*Member
	earliest := map[string]int{} // the first wave with each version and image
	for _, m := range r.where((*Member).TakesPart) {
		isFirst := false
		for _, image := range append(m.Hops[0].images(), "") {
			key := m.Hops[0].Version + " " + image
			if _, seen := earliest[key]; !seen {
				earliest[key] = m.Wave
			}
			isFirst = isFirst || earliest[key] == m.Wave
		}
		if isFirst && m.Wave > 0 && m.Pending() {
			first = append(first, m)
		}
	}
	if len(first) == 0 {
		return ""
	}
	return "No earlier wave soaks the patch or image of " + listClusters(first)
}
