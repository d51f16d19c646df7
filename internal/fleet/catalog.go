package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/selector"
)

// CatalogEntry says what a minor means for the clusters that a selector picks.
type CatalogEntry struct {
	Version  Version
	Selector selector.Selector
	Images   map[string]string // by provider
}

// Catalog lets a rollout name only a minor. The first entry that matches counts.
type Catalog []CatalogEntry

// Providers lists those that a catalog can have images for, beside any that the config declares.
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
}

// Request returns what a driver is asked for.
func (h Hop) Request() Request {
	v, anyPatch, _ := ParseTarget(h.Version) // Path wrote it
	return Request{Version: v, AnyPatch: anyPatch, Images: Images{ByProvider: h.Images}}
}

// Path returns the hops that take a cluster to a target, which has the form that ParseTarget reads.
// The error says why there are none. A cluster at the target has one, since its workers may not be.
func (cat Catalog) Path(c Cluster, target string) (hops []Hop, err error) {
	to, anyPatch, _ := ParseTarget(target)
	from, err := ParseVersion(c.Version)
	switch {
	case c.WhyNotUpgradable() != "":
		return nil, fault.Errorf(fault.Conflict, "Slipway cannot upgrade it: %s", c.WhyNotUpgradable())
	case err != nil:
		return nil, fault.Errorf(fault.Conflict, "its version is not known")
	case from.Major != to.Major:
		return nil, fault.Errorf(fault.Conflict, "it is at %s, and no upgrade leads from there to %s", c.Version, target)
	case from.Minor > to.Minor:
		return nil, AlreadyThere(fault.Errorf(fault.Conflict, "it is at %s, which is past %s", c.Version, target))
	}
	first := min(from.Minor+1, to.Minor)
	inventory := c.UpgradeInventory(nil)
	if inventory.LevelFirst && slices.ContainsFunc(inventory.Groups, func(g NodeGroup) bool { return g.Behind }) {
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

// CheckImages refuses a path that would strand a cluster between two hops. Its first plan shows whether its templates pin an image.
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

// hop goes to any patch of a minor, or else to the exact one.
func (cat Catalog) hop(c Cluster, minor Version, anyPatch bool, exact Version) (Hop, error) {
	minorOnly := c.PicksPatch()
	i := slices.IndexFunc(cat, func(e CatalogEntry) bool {
		return e.Selector.Matches(c.Labels) && e.Version.Series() == minor.Series() && (anyPatch || e.Version == exact || minorOnly)
	})
	var hop Hop
	switch {
	case minorOnly:
		hop.Version = minor.Series()
	case !anyPatch:
		hop.Version = exact.String()
	case i >= 0:
		hop.Version = cat[i].Version.String()
	default:
		return hop, fault.Errorf(fault.Conflict, "the catalog has no patch of %s for it: add one to the config file", minor.Series())
	}
	if i >= 0 {
		hop.Images = maps.Clone(cat[i].Images)
		maps.DeleteFunc(hop.Images, func(provider, _ string) bool {
			return !slices.ContainsFunc(c.Source.Groups, func(g Group) bool { return ProviderOf(g.TemplateKind) == provider })
		})
	}
	return hop, nil
}
