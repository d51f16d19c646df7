package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"slipway/internal/fleet"
)

var (
	readinessDesc  = describe("slipway_readiness_clusters", "Clusters by their verdict for a minor, or for each one's next.", "target", "verdict")
	oldVerdictDesc = describe("slipway_readiness_old_verdicts", "Clusters whose verdict could not be renewed, or is more than two days old.", "target")
	verdictAgeDesc = describe("slipway_readiness_oldest_verdict_age_seconds", "The age of the oldest verdict.", "target")
)

const maxTargets = 10

// readiness counts the whole fleet once for each target, as the Readiness page does.
func (c *collector) readiness(ctx context.Context, out chan<- prometheus.Metric) error {
	clusters, err := c.DB.FleetReadiness(ctx, fleet.Query{})
	for _, minor := range append(commonTargets(clusters), fleet.NextMinor) {
		r, target, oldest := fleet.NewReadiness(clusters, minor, c.Now()), "next", 0.0
		if minor != fleet.NextMinor {
			target = fleet.SeriesOf(minor)
		}
		counts := r.Counts()
		for _, verdict := range fleet.ReadinessVerdicts {
			out <- gauge(readinessDesc, counts.Of(verdict), target, string(verdict))
		}
		for i := range r.Rows {
			oldest = max(oldest, c.age(r.Rows[i].At))
		}
		out <- gauge(oldVerdictDesc, counts.Old, target)
		out <- gauge(verdictAgeDesc, oldest, target)
	}
	return err
}

// commonTargets returns the minors that most clusters are checked for. It keeps only a few, since a cluster can report any version.
func commonTargets(clusters []*fleet.ClusterReadiness) []int {
	counts := map[int]int{}
	for _, c := range clusters {
		for _, a := range c.Assessments {
			counts[a.Minor]++
		}
	}
	minors := slices.SortedFunc(maps.Keys(counts), func(a, b int) int { return cmp.Or(counts[b]-counts[a], a-b) })
	return minors[:min(len(minors), maxTargets)]
}
