package fleet

import (
	"slices"
	"time"
)

// Lifecycle holds support dates and removals for Kubernetes releases. The zero value is empty.
type Lifecycle struct {
	Releases Releases
	Removals []Removal
	Flags    []RemovedFlag
	// ByKind has the support calendars of the kinds that do not use upstream's.
	ByKind     map[Kind]Releases
	ClusterAPI []ClusterAPIRelease // oldest first
	// ExtendedRate is the extra cost of extended support, in US dollars per cluster and hour.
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

// Dates returns the support dates of a version or minor, or zero if the calendar lacks it.
func (all Releases) Dates(version string) SupportDates {
	minor := MinorOf(version)
	if i := slices.IndexFunc(all, func(r Release) bool { return r.Series == minor }); i >= 0 {
		return SupportDates{StandardEnd: all[i].End, ExtendedEnd: all[i].ExtendedEnd}
	}
	return SupportDates{}
}

// NewestMinor returns the last minor in the calendar, or zero if it is empty.
func (all Releases) NewestMinor() (newest int) {
	for _, r := range all {
		v, _, _ := ParseTarget(r.Series)
		newest = max(newest, v.Minor)
	}
	return newest
}

// ClusterAPIRelease is the range of Kubernetes minors that Cluster API supports, starting with its version Since.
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

// CheckKnown returns a gap if the minor is newer than all of the releases, since nothing then says what it removes.
func (l Lifecycle) CheckKnown(to Version) []Result {
	if len(l.Releases) == 0 || to.Minor <= l.Releases.NewestMinor() {
		return nil
	}
	r := NewResult(CauseRemovedAPI, Unchecked, "Slipway does not know which APIs "+to.Series()+" removes")
	r.Subject, r.Fix = "Kubernetes "+to.Series(), "update Slipway, or add the minor and what it removes to the config"
	return []Result{r}
}

// Component is a Kubernetes program that takes flags.
type Component string

// The components that a kubeadm config gives flags or feature gates to.
const (
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
	Kubelet           Component = "kubelet"
	Kubeadm           Component = "kubeadm"
)

// Components lists every component.
var Components = []Component{APIServer, ControllerManager, Scheduler, Kubelet, Kubeadm}

// AnyValue in DropIf says that a flag had no effect, whatever its value.
const AnyValue = "*"

// RemovedFlag is a flag or feature gate that a component refuses to start with, as of the minor In.
type RemovedFlag struct {
	In Version
	// Component is empty for a Kubernetes feature gate, which applies to every component except kubeadm.
	Component Component
	Name      string
	Gate      bool
	Only      string // if set, only this value is refused, as with a locked feature gate
	DropIf    string // the value at which the flag can safely be dropped; empty if a user must decide
}

// Of reports whether the flag or gate applies to the component.
func (f RemovedFlag) Of(c Component) bool {
	return f.Component == c || f.Component == "" && c != Kubeadm
}

// RemovedFlags lists the flags that an upgrade removes, and the minors on its way for which there is no data.
func (l Lifecycle) RemovedFlags(from, to Version) (removed []RemovedFlag, unknown []string) {
	for minor := from.Minor + 1; minor <= to.Minor; minor++ {
		in := Version{Major: to.Major, Minor: minor}
		own := slices.DeleteFunc(slices.Clone(l.Flags), func(f RemovedFlag) bool { return f.In != in })
		if removed = append(removed, own...); len(own) == 0 {
			unknown = append(unknown, in.Series())
		}
	}
	return removed, unknown
}
