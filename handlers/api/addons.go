package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// AddonSource is where an add-on's ranges were read.
type AddonSource struct {
	Name    string `json:"name"`
	Source  string `json:"source"`
	AsOf    string `json:"asOf,omitempty" format:"date" doc:"When the source was read."`
	Retired string `json:"retired,omitempty" doc:"What the project says of its end. Absent while it is maintained."`
}

// AddonRelease is a version of an add-on, and what its source states.
type AddonRelease struct {
	Version  string `json:"version" doc:"As in 1.12.3, or unknown if the image's tag is no version."`
	Supports string `json:"supports" doc:"The minors of Kubernetes, as in v1.29 to v1.33, or unknown if the source states none. Unknown is not a pass."`
	Tested   string `json:"tested" doc:"The minors that the project tests it on, or unknown."`
}

// InstalledAddon is one version of an add-on in one workload.
type InstalledAddon struct {
	AddonSource
	AddonRelease
	OnCurrent string    `json:"onCurrent" doc:"How it stands on the cluster's minor: supported, tested, untested, unsupported or unknown."`
	OnNext    string    `json:"onNext" doc:"The same for the next minor."`
	Image     string    `json:"image"`
	Kind      string    `json:"kind" doc:"Of the workload."`
	Workload  string    `json:"workload" doc:"Its namespace and name."`
	KeptFrom  time.Time `json:"keptFrom,omitzero" doc:"Set if its kind could not be listed, to when it was last seen."`
}

// ClusterAddons is the latest scan of a cluster.
type ClusterAddons struct {
	List[InstalledAddon]
	Scan      string    `json:"scan" doc:"complete, partial or never. Only a complete scan shows that an add-on is absent."`
	ScannedAt time.Time `json:"scannedAt,omitzero"`
	Gaps      []ScanGap `json:"gaps" nullable:"false"`
	Problem   string    `json:"problem,omitempty" doc:"Why the cluster cannot be scanned now."`
}

// ScanGap is a kind of workload that could not be listed.
type ScanGap struct {
	Kind string `json:"kind"`
	Why  string `json:"why"`
}

// FleetAddons is the add-ons of many clusters.
type FleetAddons struct {
	List[FleetAddon]
	NeverScanned  int `json:"neverScanned" doc:"How many of the clusters have had no scan, so that their add-ons are missing here."`
	PartlyScanned int `json:"partlyScanned" doc:"How many have a scan with gaps."`
}

// FleetAddon is one add-on across the fleet.
type FleetAddon struct {
	AddonSource
	Clusters int            `json:"clusters"`
	Versions []AddonVersion `json:"versions" nullable:"false" doc:"Newest first."`
}

// AddonVersion is one version of an add-on, and where it runs.
type AddonVersion struct {
	AddonRelease
	Clusters int            `json:"clusters"`
	RunsIn   []AddonCluster `json:"runsIn" nullable:"false" doc:"The first 10 by name, or all if the request names the add-on."`
}

// AddonCluster is a cluster that runs an add-on.
type AddonCluster struct {
	ClusterID string `json:"clusterId"`
	Name      string `json:"name"`
	OnCurrent string `json:"onCurrent" doc:"How the add-on stands on the cluster's minor: supported, tested, untested, unsupported or unknown."`
	OnNext    string `json:"onNext" doc:"The same for the next minor."`
}

// clustersPerVersion keeps the list of all add-ons from growing with the fleet.
const clustersPerVersion = 10

func (a *api) addonRoutes() {
	handle(a, operation{"listClusterAddons", http.MethodGet, "/clusters/{id}/addons", account.Viewer, "List a cluster's add-ons, and the minors that they support", 0}, a.listClusterAddons)
	handle(a, operation{"listAddons", http.MethodGet, "/addons", account.Viewer, "List each add-on's versions, and where they run", 0}, a.listAddons)
}

func (a *api) listClusterAddons(ctx context.Context, in *byID) (ClusterAddons, error) {
	c, err := a.Read(ctx).ClusterReadiness(ctx, in.ID)
	if err != nil {
		return ClusterAddons{}, err
	}
	catalog := a.Rules().Addons
	out := ClusterAddons{Scan: "complete", ScannedAt: c.Addons.At, Gaps: each(c.Addons.Gaps, func(g fleet.ScanGap) ScanGap { return ScanGap(g) }), Problem: c.Problem}
	if c.Addons.At.IsZero() {
		out.Scan = "never"
	} else if len(out.Gaps) > 0 {
		out.Scan = "partial"
	}
	out.List = wholeList(c.Addons.Addons, func(found fleet.InstalledAddon) InstalledAddon {
		addon := catalog.Find(found.Name)
		in := addonClusterOf(addon, found.Version, c)
		return InstalledAddon{addonSourceOf(addon), addonReleaseOf(addon, found.Version), in.OnCurrent, in.OnNext, found.Image, found.Kind, found.Workload, found.KeptFrom}
	})
	return out, nil
}

func (a *api) listAddons(ctx context.Context, in *struct {
	BySelector
	Search string `query:"q" doc:"Only in the clusters that these words find."`
	Name   string `query:"name" example:"cert-manager" doc:"Only this add-on, with all its clusters."`
},
) (out FleetAddons, _ error) {
	clusters, err := a.Read(ctx).FleetReadiness(ctx, fleet.Query{Selector: in.Selector, Search: in.Search})
	if err != nil {
		return out, err
	}
	for _, c := range clusters {
		if c.Addons.At.IsZero() {
			out.NeverScanned++
		} else if len(c.Addons.Gaps) > 0 {
			out.PartlyScanned++
		}
	}
	uses, most := a.Rules().Addons.Uses(clusters), clustersPerVersion
	if name := strings.TrimSpace(in.Name); name != "" {
		uses, most = slices.DeleteFunc(uses, func(u fleet.AddonUse) bool { return !strings.EqualFold(u.Name, name) }), len(clusters)
	}
	out.List = wholeList(uses, func(u fleet.AddonUse) FleetAddon {
		return FleetAddon{addonSourceOf(u.Addon), u.Clusters, each(u.Versions, func(v fleet.AddonVersionUse) AddonVersion {
			runsIn := each(v.Clusters[:min(len(v.Clusters), most)], func(c *fleet.ClusterReadiness) AddonCluster { return addonClusterOf(u.Addon, v.Version, c) })
			return AddonVersion{addonReleaseOf(u.Addon, v.Version), len(v.Clusters), runsIn}
		})}
	})
	return out, nil
}

func addonSourceOf(a fleet.Addon) AddonSource {
	out := AddonSource{Name: a.Name, Source: a.Source, Retired: a.Retired}
	if !a.AsOf.IsZero() {
		out.AsOf = a.AsOf.Format(time.DateOnly)
	}
	return out
}

// addonReleaseOf spells out what is unknown, since an empty range could be taken for no restriction.
func addonReleaseOf(a fleet.Addon, version string) AddonRelease {
	const unknown = string(fleet.AddonUnknown)
	r, _ := a.Release(version)
	return AddonRelease{cmp.Or(version, unknown), cmp.Or(r.Supported.String(), unknown), cmp.Or(r.Tested.String(), unknown)}
}

func addonClusterOf(a fleet.Addon, version string, c *fleet.ClusterReadiness) AddonCluster {
	return AddonCluster{c.ID, c.Name, string(a.On(version, c.Minor)), string(a.On(version, c.Next()))}
}
