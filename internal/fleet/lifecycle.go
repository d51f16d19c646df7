package fleet

import (
	"slices"
	"time"
)

// Lifecycle is what is known of Kubernetes' releases. The zero Lifecycle knows nothing.
type Lifecycle struct {
	Releases Releases
	Removals []Removal
	Flags    []RemovedFlag
	// ByKind has the support calendars that kinds of cluster have in place of upstream's.
	ByKind     map[Kind]Releases
	ClusterAPI []ClusterAPIRelease // oldest first
	// ExtendedRate is what extended support adds to a cluster's price, where it is charged for, in US dollars an hour.
	ExtendedRate float64
}

// Release is a minor version, and when its support ends.
type Release struct {
	Series string // as in "v1.34"
	End    time.Time
	// ExtendedEnd is the end of the support that a license buys after End. It is zero if there is none.
	ExtendedEnd time.Time
}

// Releases is a support calendar.
type Releases []Release

// Dates looks up a version or a minor. They are zero if the calendar lacks it.
func (all Releases) Dates(version string) SupportDates {
	minor := MinorOf(version)
	if i := slices.IndexFunc(all, func(r Release) bool { return r.Series == minor }); i >= 0 {
		return SupportDates{StandardEnd: all[i].End, ExtendedEnd: all[i].ExtendedEnd}
	}
	return SupportDates{}
}

// ClusterAPIRelease is the range of minors that Cluster API supports, from one of its patches on.
type ClusterAPIRelease struct{ Since, Oldest, Newest Version }

// ClusterAPIRange looks up an installed version of Cluster API.
func (l Lifecycle) ClusterAPIRange(installed Version) (r ClusterAPIRelease, found bool) {
	for _, each := range l.ClusterAPI {
		if each.Since.Series() == installed.Series() && each.Since.Compare(installed) <= 0 {
			r, found = each, true
		}
	}
	return r, found
}

// Supports reports whether a workload cluster may be at that minor.
func (r ClusterAPIRelease) Supports(v Version) bool {
	return r.Oldest.Minor <= v.Minor && v.Minor <= r.Newest.Minor
}

// Removal is an API that a minor version no longer serves.
type Removal struct {
	In                       Version
	Group, Version, Resource string
	Successor                string // the group and version to use instead, as in "apps/v1"; empty if there is none
}

// Removed lists the APIs that an upgrade from one version to another takes away.
func (l Lifecycle) Removed(from, to Version) []Removal {
	return slices.DeleteFunc(slices.Clone(l.Removals), func(r Removal) bool { return r.In.Minor <= from.Minor || r.In.Minor > to.Minor })
}
