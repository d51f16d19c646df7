package fleet

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// ReadyRollout is the ready clusters that can go to one minor together.
type ReadyRollout struct {
	Minor    int
	Clusters []*ClusterReadiness
	// NoPatch counts those that need a full version, since neither the catalog nor their service picks one.
	NoPatch int
}

// ReadyLeftOut counts the ready clusters that no ReadyRollout has, by the reason.
type ReadyLeftOut struct {
	Old, Refused, Busy, OutsideRole int
}

// Rollouts groups the ready clusters by their target, lowest first. Busy has the IDs of those in an active upgrade or rollout.
func (r Readiness) Rollouts(catalog Catalog, busy map[string]bool, mayOperate func(labels map[string]string) bool) (rollouts []ReadyRollout, left ReadyLeftOut) {
	entries := map[int][]func(map[string]string) bool{}
	for _, e := range catalog {
		entries[e.Version.Minor] = append(entries[e.Version.Minor], e.Selector.Matcher())
	}
	for i := range r.Rows {
		switch row, c := &r.Rows[i], r.Rows[i].Cluster; {
		case row.Verdict != VerdictReady:
		case busy[c.ID]:
			left.Busy++
		case row.Old:
			left.Old++
		case !row.CanRollOut():
			left.Refused++
		case !mayOperate(c.Labels):
			left.OutsideRole++
		default:
			at, found := slices.BinarySearchFunc(rollouts, row.Minor, func(o ReadyRollout, minor int) int { return o.Minor - minor })
			if !found {
				rollouts = slices.Insert(rollouts, at, ReadyRollout{Minor: row.Minor})
			}
			rollouts[at].Clusters = append(rollouts[at].Clusters, c)
			if !c.PicksPatch && !slices.ContainsFunc(entries[row.Minor], func(matches func(map[string]string) bool) bool { return matches(c.Labels) }) {
				rollouts[at].NoPatch++
			}
		}
	}
	return rollouts, left
}

// Digest identifies the clusters, so that a form can name thousands of them in a few bytes.
func (o ReadyRollout) Digest() string {
	sum := fnv.New64a()
	for _, c := range o.Clusters {
		_, _ = sum.Write([]byte(c.ID)) // a hash never fails
	}
	return strconv.FormatUint(sum.Sum64(), 16)
}

// The pace of a ReadyRollout.
const (
	CanarySoak       = 30 * time.Minute
	ReadyConcurrency = 3
)

// Request asks for the rollout: a canary, then the other clusters outside production, then production with an approval of its own.
// The version is the full one that a person typed, and may be empty unless a cluster needs it.
func (o ReadyRollout) Request(version string) (RolloutRequest, error) {
	series := SeriesOf(o.Minor)
	version = cmp.Or(strings.TrimSpace(version), series)
	switch v, anyPatch, err := ParseTarget(version); {
	case err != nil || v.Series() != series:
		return RolloutRequest{}, fault.Errorf(fault.Invalid, "%q is not a version of %s, which these clusters are ready for: give one such as %s.1", display.Sanitize(version), series, series)
	case anyPatch && o.NoPatch > 0:
		return RolloutRequest{}, fault.Errorf(fault.Invalid, "the catalog has no patch of %s for %s: give a full version such as %s.1, or add one to the config file", series, display.Count(o.NoPatch, "cluster"), series)
	}

	canary := slices.MinFunc(o.Clusters, func(a, b *ClusterReadiness) int { return cmp.Compare(environmentOf(a.Labels), environmentOf(b.Labels)) })
	others := WaveSpec{Name: "Others", Concurrency: ReadyConcurrency}
	last := WaveSpec{Name: "Production", Concurrency: ReadyConcurrency, Approval: true}
	for _, c := range o.Clusters {
		switch {
		case c == canary:
		case environmentOf(c.Labels) == production:
			last.ClusterIDs = append(last.ClusterIDs, c.ID)
		default:
			others.ClusterIDs = append(others.ClusterIDs, c.ID)
		}
	}
	waves := []WaveSpec{{Name: "Canary", ClusterIDs: []string{canary.ID}}, others, last}
	if waves = slices.DeleteFunc(waves, func(w WaveSpec) bool { return len(w.ClusterIDs) == 0 }); len(waves) > 1 {
		waves[0].Soak = CanarySoak
	}
	return RolloutRequest{Name: "Ready for " + series, Version: version, Waves: waves}, nil
}

// environment ranks a cluster by what a failed upgrade would cost.
type environment int

const (
	development environment = iota
	staging
	unlabelled
	production
)

func environmentOf(labels map[string]string) environment {
	switch name := strings.ToLower(cmp.Or(labels["env"], labels["environment"])); {
	case name == "":
		return unlabelled
	case strings.HasPrefix(name, "prod"), name == "prd":
		return production
	case strings.HasPrefix(name, "dev"), name == "test", name == "sandbox":
		return development
	}
	return staging
}
