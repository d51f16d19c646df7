package fleet

import "strings"

// SupportCalendar names whose dates of support hold for a cluster.
type SupportCalendar string

// Amazon's builds have calendars of their own. Slipway knows only those of EKS and EKS Anywhere.
const (
	UpstreamCalendar SupportCalendar = "upstream"
	EKSCalendar      SupportCalendar = "eks"
	AnywhereCalendar SupportCalendar = "eks-anywhere"
	DistroCalendar   SupportCalendar = "eks-d"
)

// SupportCalendars lists them all.
var SupportCalendars = []SupportCalendar{UpstreamCalendar, EKSCalendar, AnywhereCalendar, DistroCalendar}

// SupportCalendarOf returns the calendar of a kind of cluster at a version.
func SupportCalendarOf(kind Kind, version string) SupportCalendar {
	v, _ := ParseVersion(version) // an unknown version has no suffix
	switch {
	case kind == AmazonEKS:
		return EKSCalendar
	case kind == EKSAnywhere:
		return AnywhereCalendar
	case strings.HasPrefix(v.Suffix, "-eks-"):
		return DistroCalendar
	}
	return UpstreamCalendar
}
