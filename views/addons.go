package views

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// AddonsPath is the address of the fleet's add-ons.
const AddonsPath = "/addons"

// IncompleteScan is the value of the filter "scan" for the clusters that were not searched in full.
const IncompleteScan = "incomplete"

// unknownRelease stands, in a URL and on a page, for a tag that is no version.
const unknownRelease = "unknown"

// Addons is what the page of the fleet's add-ons shows.
type Addons struct {
	Catalog    fleet.AddonCatalog
	Uses       []fleet.AddonUse
	Clusters   int // that the selector and the search pick
	Incomplete int // those of them that were not searched in full

	Addon, Release string                         // what the URL narrows the page to; may be empty
	List           fleet.List[fleet.ReadinessRow] // one page of the clusters, if the URL narrows the page
}

// Addons is the page of each add-on's versions, and where they run.
func (v View) Addons(a Addons) Page {
	return Page{Title: "Add-ons", Section: ReadinessPath, Live: v.URL.RequestURI(), Content: v.addons(a)}
}

// Shows reports whether an installed add-on is the one that the page is narrowed to.
func (a Addons) Shows(installed fleet.InstalledAddon) bool {
	return strings.EqualFold(installed.Name, a.Addon) && a.showsVersion(installed.Version)
}

func (a Addons) showsVersion(version string) bool {
	return a.Release == "" || a.Release == releaseName(version)
}

func releaseName(version string) string { return cmp.Or(version, unknownRelease) }

// versions returns the rows of an add-on's card. The oldest are kept, since they are the work.
func (a Addons) versions(use fleet.AddonUse) []fleet.AddonVersionUse {
	const most = 6
	if a.Addon == "" {
		return use.Versions[max(len(use.Versions)-most, 0):]
	}
	shown, _ := partition(use.Versions, func(each fleet.AddonVersionUse) bool { return a.showsVersion(each.Version) })
	return shown
}

func addonPath(name string) string { return address(AddonsPath, url.Values{"addon": {name}}) }

// compatibilities lists how an add-on can stand on a minor, the worst first.
var compatibilities = []fleet.Compatibility{fleet.AddonUnsupported, fleet.AddonUnknown, fleet.AddonUntested, fleet.AddonTested, fleet.AddonSupported}

var compatibilityStyles = map[fleet.Compatibility]style{
	fleet.AddonUnsupported: {"bad", "cross"}, fleet.AddonUnknown: {"idle", "question"}, fleet.AddonUntested: caution, fleet.AddonTested: good, fleet.AddonSupported: good,
}

// onNextMinors counts a version's clusters by how it stands on their next minor.
func onNextMinors(a fleet.Addon, use fleet.AddonVersionUse) map[fleet.Compatibility]int {
	byMinor, counts := map[int]int{}, map[fleet.Compatibility]int{}
	for _, c := range use.Clusters {
		byMinor[c.Next()]++
	}
	for minor, n := range byMinor {
		counts[a.On(use.Version, minor)] += n
	}
	return counts
}

// installations splits a scan, which is sorted, into runs of one add-on at one version.
func installations(installed []fleet.InstalledAddon) (runs [][]fleet.InstalledAddon) {
	for len(installed) > 0 {
		end := slices.IndexFunc(installed, func(a fleet.InstalledAddon) bool {
			return a.Name != installed[0].Name || a.Version != installed[0].Version
		})
		if end < 0 {
			end = len(installed)
		}
		runs, installed = append(runs, installed[:end]), installed[end:]
	}
	return runs
}

// isWebAddress reports whether a source may be a link. The config can give any text.
func isWebAddress(source string) bool {
	u, err := url.Parse(source)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}
