package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/fault"
	"slipway/internal/selector"
)

// CatalogEntry gives the patch version and images of one minor, for the clusters that its selector matches.
type CatalogEntry struct {
	Version  Version
	Selector selector.Selector
	Images   map[string]string // by provider
	Groups   []CatalogGroup    // the first that matches a group wins over Images
	Released time.Time         // zero if the entry does not say
}

// Catalog resolves a rollout's minor to a patch version and images. The first matching entry wins.
type Catalog []CatalogEntry

// Providers lists the built-in infrastructure providers that a catalog can have images for. The config can declare more.
var Providers = []string{
	"aws", "azure", "cloudstack", "dev", "docker", "gcp", "hcloud", "kubevirt", "metal3", "nutanix", "openstack", "proxmox", "tinkerbell", "vsphere",
}

// ProviderOf returns the provider of a kind such as AWSMachineTemplate or VSphereMachineConfig.
func ProviderOf(kind string) string {
	provider, _, _ := strings.Cut(strings.ToLower(kind), "machine")
	return cmp.Or(provider, strings.ToLower(kind))
}

// Hop is one upgrade on a cluster's way to the target of a rollout.
type Hop struct {
	Version string            `json:"version"`          // only the minor, where the cluster's owner picks the patch
	Images  map[string]string `json:"images,omitempty"` // by provider, for the templates that pin one
	// Targets, Patch, Revert and Reverts are as in a Request.
	Targets map[string]GroupImage `json:"targets,omitempty"`
	Patch   bool                  `json:"patch,omitempty"`
	Revert  []ImageChange         `json:"revert,omitempty"`
	Reverts string                `json:"reverts,omitempty"`
}

func (h *Hop) setTarget(group string, target GroupImage) {
	if h.Targets == nil {
		h.Targets = map[string]GroupImage{}
	}
	h.Targets[group] = target
}

// CheckAhead refuses a hop that the cluster has passed since the preview.
func (h Hop) CheckAhead(c Cluster) error {
	at, err := ParseVersion(c.Version)
	to, anyPatch, _ := ParseTarget(h.Version)
	if err == nil && (at.Minor > to.Minor || h.Reverts == "" && !anyPatch && at.Compare(to) > 0) {
		return AlreadyThere(fault.Errorf(fault.Invalid, "it is at %s, which is past %s", c.Version, h.Version))
	}
	return nil
}

// Request returns the upgrade request for this hop.
func (h Hop) Request() Request {
	v, anyPatch, _ := ParseTarget(h.Version) // Path only produces valid versions
	return Request{Version: v, AnyPatch: anyPatch, Images: Images{ByProvider: h.Images}, Targets: h.Targets, Patch: h.Patch, Revert: h.Revert, Reverts: h.Reverts}
}

// Path returns the hops that take a cluster to a target, given in the form that ParseTarget reads.
// A cluster already at the target still gets one hop, since its workers may be behind.
func (cat Catalog) Path(c Cluster, target string) (hops []Hop, err error) {
	to, anyPatch, _ := ParseTarget(target)
	from, err := c.upgradableFrom()
	switch {
	case err != nil:
		return nil, err
	case from.Major != to.Major:
		return nil, fault.Errorf(fault.Conflict, "it is at %s, and no upgrade leads from there to %s", c.Version, target)
	case from.Minor > to.Minor:
		return nil, AlreadyThere(fault.Errorf(fault.Conflict, "it is at %s, which is past %s", c.Version, target))
	}
	first := min(from.Minor+1, to.Minor)
	inventory := c.UpgradeInventory(nil)
	if inventory.CatchUpFirst && slices.ContainsFunc(inventory.Groups, func(g NodeGroup) bool { return g.Behind }) {
		first = from.Minor
	}
	for minor := first; minor <= to.Minor; minor++ {
		hop, err := cat.hop(c, Version{Major: to.Major, Minor: minor}, anyPatch || minor < to.Minor, to)
		if err != nil {
			return nil, err
		}
		hops = append(hops, hop)
	}
	if last, err := ParseVersion(hops[len(hops)-1].Version); err == nil && from.Compare(last) > 0 {
		return nil, AlreadyThere(fault.Errorf(fault.Conflict, "it is at %s, which is past %s", c.Version, last))
	}
	return hops, nil
}

// upgradableFrom returns the version from which the cluster can be upgraded.
func (c Cluster) upgradableFrom() (Version, error) {
	from, err := ParseVersion(c.Version)
	switch {
	case c.WhyNotUpgradable() != "":
		return from, fault.Errorf(fault.Conflict, "Slipway cannot upgrade it: %s", c.WhyNotUpgradable())
	case err != nil:
		return from, fault.Errorf(fault.Conflict, "its version is not known")
	}
	return from, nil
}

// CheckImages refuses a path that would stop halfway for lack of an image. The first hop's plan shows whether the templates pin one.
func CheckImages(hops []Hop, first Plan) error {
	for _, hop := range hops {
		for _, provider := range slices.Sorted(maps.Keys(hops[0].Images)) {
			if len(first.Images) > 0 && hop.Images[provider] == "" {
				return fault.Errorf(fault.Conflict, "its templates pin an image, and the catalog has none of %s for %s", hop.Version, provider)
			}
		}
	}
	return nil
}

// hop returns the hop to the catalog's patch of a minor if anyPatch is set, and otherwise to the exact version.
func (cat Catalog) hop(c Cluster, minor Version, anyPatch bool, exact Version) (hop Hop, err error) {
	minorOnly := c.PicksPatch()
	i := slices.IndexFunc(cat, func(e CatalogEntry) bool {
		return e.Selector.Matches(c.Labels) && e.Version.Series() == minor.Series() && (anyPatch || e.Version == exact || minorOnly)
	})
	if i >= 0 {
		hop, err = cat[i].hop(c, c.UpgradeInventory(nil))
	}
	switch {
	case minorOnly:
		hop.Version = minor.Series()
	case !anyPatch:
		hop.Version = exact.String()
	case i < 0:
		return hop, errNoEntry(minor)
	}
	return hop, err
}

func errNoEntry(minor Version) error {
	return fault.Errorf(fault.Conflict, "the catalog has no patch of %s for it: add one to the config file", minor.Series())
}

// WarnOfUnknown warns if a full version is neither in the catalog nor running on any cluster. Slipway has no list
// of releases, and Cluster API accepts any version. A bare minor is not checked, since the cluster's owner resolves it.
func (cat Catalog) WarnOfUnknown(target string, running []VersionCount) []Result {
	_, err := ParseVersion(target)
	if err != nil ||
		slices.ContainsFunc(cat, func(e CatalogEntry) bool { return SameRelease(e.Version.String(), target) }) ||
		slices.ContainsFunc(running, func(v VersionCount) bool { return SameRelease(v.Version, target) }) {
		return nil
	}
	return []Result{NewResult(CauseUnknownVersion, Warn, "Neither the catalog nor any cluster has "+target+", so make sure that it was released")}
}
