package fleet

import "slices"

// WarnOfUnknown warns of a full version that is neither in the catalog nor on any cluster. Slipway has no list
// of releases, and Cluster API takes any number. A minor alone is for the cluster's owner to know.
func (cat Catalog) WarnOfUnknown(target string, running []VersionCount) []Result {
	_, err := ParseVersion(target)
	if err != nil ||
		slices.ContainsFunc(cat, func(e CatalogEntry) bool { return SameRelease(e.Version.String(), target) }) ||
		slices.ContainsFunc(running, func(v VersionCount) bool { return SameRelease(v.Version, target) }) {
		return nil
	}
	return []Result{NewResult(CauseUnknownVersion, Warn, "Neither the catalog nor any cluster has "+target+", so make sure that it was released")}
}
