package fleet

import (
	"slices"
	"strings"
	"time"
)

// Lifecycle is what is known of Kubernetes' releases. The zero Lifecycle knows nothing.
type Lifecycle struct {
	Releases []Release
	Removals []Removal
	Flags    []RemovedFlag
	// Anywhere is EKS Anywhere's own calendar.
	Anywhere   []Release
	ClusterAPI []ClusterAPIRelease // oldest first
	// ExtendedRate is what EKS adds to a cluster's price in extended support, in US dollars an hour.
	ExtendedRate float64
}

// Release is a minor version, and when its support ends.
type Release struct {
	Series string // as in "v1.34"
	End    time.Time
	// ExtendedEnd is the end of the support that a license buys after End. It is zero if there is none.
	ExtendedEnd time.Time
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

// SupportState says how near a version is to its end of support.
type SupportState string

// The states of support.
const (
	SupportUnknown  SupportState = "unknown"
	Supported       SupportState = "supported"
	SupportEnding   SupportState = "ending"
	SupportExtended SupportState = "extended" // on EKS and EKS Anywhere, and charged for
	SupportEnded    SupportState = "ended"
)

// SupportNotice is how long before its end a version's support is warned of.
const SupportNotice = 90 * 24 * time.Hour

// Support is how long a version is supported for.
type Support struct {
	State SupportState
	End   time.Time // zero if it is unknown
}

// Support looks a version up. Amazon supports its builds by a calendar of its own, so those are unknown here.
func (l Lifecycle) Support(version string, now time.Time) Support {
	v, err := ParseVersion(version)
	i := slices.IndexFunc(l.Releases, func(r Release) bool { return r.Series == v.Series() })
	if err != nil || i < 0 || strings.HasPrefix(v.Suffix, "-eks-") {
		return Support{State: SupportUnknown}
	}
	return supportUntil(l.Releases[i].End, now)
}

// SupportOf goes by the calendar that holds for the cluster.
func (l Lifecycle) SupportOf(c Cluster, now time.Time) Support {
	switch {
	case c.OnEKS():
		return c.EKS.Support.at(now)
	case c.Kind == EKSAnywhere:
		return l.AnywhereSupport(c.Version, now)
	}
	return l.Support(c.Version, now)
}

// AnywhereSupport looks a version, or a minor, up in EKS Anywhere's calendar.
func (l Lifecycle) AnywhereSupport(version string, now time.Time) Support {
	v, _, err := ParseTarget(version)
	i := slices.IndexFunc(l.Anywhere, func(r Release) bool { return r.Series == v.Series() })
	if err != nil || i < 0 {
		return Support{State: SupportUnknown}
	}
	r := l.Anywhere[i]
	return EKSSupport{StandardEnd: r.End, ExtendedEnd: r.ExtendedEnd, Declined: r.ExtendedEnd.IsZero()}.at(now)
}

func supportUntil(end, now time.Time) Support {
	switch {
	case !now.Before(end):
		return Support{SupportEnded, end}
	case end.Sub(now) <= SupportNotice:
		return Support{SupportEnding, end}
	default:
		return Support{Supported, end}
	}
}

// Findings warns of a cluster whose version is near or past its end of support.
func (l Lifecycle) Findings(c Cluster, now time.Time) []Finding {
	f, support := Findings{At: c.SeenAt}, l.SupportOf(c, now)
	if c.OnEKS() {
		f.At = c.EKS.ReadAt
		f.eksSupport(c.EKS, now)
	} else {
		f.support(c, support)
	}
	for i := range f.List {
		f.List[i].Severity = Severity{"stage": 1 + slices.Index([]SupportState{SupportEnding, SupportExtended, SupportEnded}, support.State)}
	}
	return f.List
}

func (f *Findings) support(c Cluster, support Support) {
	v, _ := ParseVersion(c.Version) // if it cannot be read, its support is unknown
	series, day := v.Series(), support.End.Format(time.DateOnly)
	switch anywhere := c.Kind == EKSAnywhere; {
	case support.State == SupportExtended:
		f.Add(CheckSupport, series, "Kubernetes %s is in EKS Anywhere's extended support, which needs a license and ends on %s", series, day)
	case support.State == SupportEnding && anywhere:
		f.Add(CheckSupport, series, "EKS Anywhere's standard support for Kubernetes %s ends on %s", series, day)
	case support.State == SupportEnded && anywhere:
		f.Add(CheckSupport, series, "EKS Anywhere's support for Kubernetes %s ended on %s", series, day)
	case support.State == SupportEnding:
		f.Add(CheckSupport, series, "upstream support for Kubernetes %s ends on %s", series, day)
	case support.State == SupportEnded:
		f.Add(CheckSupport, series, "upstream support for Kubernetes %s ended on %s", series, day)
	}
}
