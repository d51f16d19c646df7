package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// AddonScan is the add-ons that were found in a cluster.
type AddonScan struct {
	At      time.Time        `json:"at,omitzero"` // zero if the cluster was never scanned
	Addons  []InstalledAddon `json:"addons,omitempty"`
	Gaps    []ScanGap        `json:"gaps,omitempty"`
	Catalog string           `json:"catalog,omitempty"` // the digest of the catalog that was used
}

// InstalledAddon is one version of an add-on in one workload.
type InstalledAddon struct {
	Name string `json:"name"`
	// Version is as in "1.12.3", or "1.12" if the tag has no patch. It is empty if the tag is no version.
	Version  string    `json:"version,omitempty"`
	Image    string    `json:"image"`
	Kind     string    `json:"kind"`              // of the workload, as in "Deployment"
	Workload string    `json:"workload"`          // its namespace and name, as in "kube-system/cilium"
	KeptFrom time.Time `json:"keptFrom,omitzero"` // if its kind could not be listed, when it was last seen
	// MovedBy is the distribution that upgrades it along with the cluster, if there is one.
	MovedBy string `json:"movedBy,omitempty"`
}

// ScanGap is a kind of workload that could not be listed.
type ScanGap struct {
	Kind string `json:"kind"`
	Why  string `json:"why"`
}

// Series returns the version without its patch, or "" if it is unknown.
func (a InstalledAddon) Series() string {
	if strings.Count(a.Version, ".") < 2 {
		return a.Version
	}
	return a.Version[:strings.LastIndexByte(a.Version, '.')]
}

// Complete reports whether every kind of workload has been searched.
func (s AddonScan) Complete() bool { return !s.At.IsZero() && len(s.Gaps) == 0 }

// After returns the scan, sorted, with what the previous one found in the kinds that this one could not list.
func (s AddonScan) After(previous AddonScan) AddonScan {
	fresh := s.Addons
	s.Addons = slices.Clone(fresh)
	for _, a := range previous.Addons {
		// A kind that was cut off at the limit keeps nothing, or the scan would grow with each renamed workload.
		listed := slices.ContainsFunc(fresh, func(other InstalledAddon) bool { return other.Kind == a.Kind })
		if slices.ContainsFunc(s.Gaps, func(g ScanGap) bool { return g.Kind == a.Kind }) && !listed {
			a.KeptFrom = cmp.Or(a.KeptFrom, previous.At)
			s.Addons = append(s.Addons, a)
		}
	}
	slices.SortFunc(s.Addons, func(a, b InstalledAddon) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), compareAddonVersions(a.Version, b.Version),
			strings.Compare(a.MovedBy, b.MovedBy), strings.Compare(a.Workload, b.Workload), strings.Compare(a.Kind, b.Kind))
	})
	return s
}

// compareAddonVersions puts an unknown version first.
func compareAddonVersions(a, b string) int {
	v, _, _ := ParseTarget(a)
	w, _, _ := ParseTarget(b)
	return cmp.Or(v.Compare(w), strings.Compare(a, b))
}

// AddonUse is one add-on across the fleet.
type AddonUse struct {
	Addon
	Versions []AddonVersionUse // newest first
	Clusters int
}

// AddonVersionUse is one version of an add-on, and the clusters that run it.
type AddonVersionUse struct {
	Version  string // empty if it is unknown
	Clusters []*ClusterReadiness
}

// Uses lists the add-ons that the clusters run, by name. The clusters keep their order.
func (all AddonCatalog) Uses(clusters []*ClusterReadiness) (uses []AddonUse) {
	byName := map[string]*AddonUse{}
	for _, c := range clusters {
		var previous InstalledAddon // a scan is sorted
		for _, a := range c.Addons.Addons {
			use := byName[a.Name]
			if use == nil {
				use = &AddonUse{Addon: all.Find(a.Name)}
				byName[a.Name] = use
			}
			if a.Name != previous.Name {
				use.Clusters++
			}
			if a.Name != previous.Name || a.Version != previous.Version {
				use.add(a.Version, c)
			}
			previous = a
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		use := byName[name]
		slices.SortFunc(use.Versions, func(a, b AddonVersionUse) int { return compareAddonVersions(b.Version, a.Version) })
		uses = append(uses, *use)
	}
	return uses
}

func (use *AddonUse) add(version string, c *ClusterReadiness) {
	i := slices.IndexFunc(use.Versions, func(v AddonVersionUse) bool { return v.Version == version })
	if i < 0 {
		i, use.Versions = len(use.Versions), append(use.Versions, AddonVersionUse{Version: version})
	}
	use.Versions[i].Clusters = append(use.Versions[i].Clusters, c)
}
