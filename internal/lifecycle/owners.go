package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/fleet"
)

// ClusterAPIRelease is the minors that Cluster API supports for a workload cluster, from one of its patches on.
type ClusterAPIRelease struct {
	Version string `yaml:"version"` // as in v1.12.1
	Oldest  string `yaml:"oldest"`
	Newest  string `yaml:"newest"`
}

func (r ClusterAPIRelease) addTo(l *fleet.Lifecycle) error {
	since, _, err := fleet.ParseTarget(r.Version)
	if err != nil {
		return fmt.Errorf("version is %q, and must be a version of Cluster API such as v1.12.1", r.Version)
	}
	oldest, badOldest := parseMinor("oldest", r.Oldest)
	newest, badNewest := parseMinor("newest", r.Newest)
	if err := cmp.Or(badOldest, badNewest); err != nil {
		return err
	}
	if oldest.Compare(newest) > 0 {
		return fmt.Errorf("oldest is %s, which is after newest", r.Oldest)
	}
	l.ClusterAPI = slices.DeleteFunc(l.ClusterAPI, func(old fleet.ClusterAPIRelease) bool { return old.Since == since })
	l.ClusterAPI = append(l.ClusterAPI, fleet.ClusterAPIRelease{Since: since, Oldest: oldest, Newest: newest})
	slices.SortFunc(l.ClusterAPI, func(a, b fleet.ClusterAPIRelease) int { return a.Since.Compare(b.Since) })
	return nil
}

// anywhere is the kind of cluster that goes by those releases.
const anywhere fleet.Kind = "eks-anywhere"

// AnywhereRelease is how long EKS Anywhere supports a minor.
type AnywhereRelease struct {
	Version  string `yaml:"version"`
	Standard string `yaml:"endOfStandardSupport"`
	Extended string `yaml:"endOfExtendedSupport"` // empty if there is none
}

func (r AnywhereRelease) addTo(l *fleet.Lifecycle) error {
	v, badVersion := parseMinor("version", r.Version)
	end, badEnd := parseDay("endOfStandardSupport", r.Standard)
	release, err := fleet.Release{Series: v.Series(), End: end}, cmp.Or(badVersion, badEnd)
	if err == nil && r.Extended != "" {
		release.ExtendedEnd, err = parseDay("endOfExtendedSupport", r.Extended)
	}
	l.ByKind = map[fleet.Kind]fleet.Releases{anywhere: withRelease(l.ByKind[anywhere], release)}
	return err
}
