package metrics

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"slipway/internal/fleet"
	"slipway/internal/notice"
)

var (
	clustersDesc = describe("slipway_clusters", "Clusters by kind and state.", "kind", "state")
	versionsDesc = describe("slipway_clusters_by_version", "Clusters by minor version of Kubernetes.", "version")
	checkAgeDesc = describe("slipway_oldest_check_age_seconds", "The longest that any cluster has gone without a check, answered or not.")
	intervalDesc = describe("slipway_check_interval_seconds", "The time that is meant to pass between two checks of a cluster.")
	upgradesDesc = describe("slipway_upgrades", "Upgrades by state.", "state")
	rolloutsDesc = describe("slipway_rollouts", "Rollouts by state.", "state")
	membersDesc  = describe("slipway_rollout_clusters", "Clusters of the rollouts that have not ended, by standing.", "standing")
	stalledDesc  = describe("slipway_stalled_upgrades", "Upgrades that make no progress, by phase.", "phase")
	phaseAgeDesc = describe("slipway_oldest_phase_age_seconds", "The longest that any upgrade under way has been in a phase.", "phase")
	outboxDesc   = describe("slipway_undelivered_notifications", "Notifications that wait, or that were given up.", "state")
	waitingDesc  = describe("slipway_oldest_notification_age_seconds", "The longest that any pending notification has waited.")
	depthDesc    = describe("slipway_queue_depth", "Items that are due or being worked on.", "queue")
	retriesDesc  = describe("slipway_queue_retries_total", "Items that failed and were queued again.", "queue")
	reloadedDesc = describe("slipway_config_last_reload_successful", "0 while the config file is refused, and otherwise 1.")
	restartDesc  = describe("slipway_config_keys_needing_restart", "Keys of the config file that have changed, and take effect only at a restart.")
)

func (c *collector) fleet(ctx context.Context, out chan<- prometheus.Metric) error {
	census, err1 := c.DB.ClusterGroups(ctx)
	versions, err2 := c.DB.Versions(ctx)
	counts, oldest := map[[2]string]int{}, 0.0
	for _, group := range census {
		counts[[2]string{string(group.Kind), string(group.State)}] = group.Clusters
		oldest = max(oldest, c.age(group.OldestCheck))
	}
	for _, kind := range c.DB.Drivers.Kinds() {
		for _, state := range fleet.ClusterStates {
			labels := [2]string{string(kind), string(state)}
			out <- gauge(clustersDesc, counts[labels], labels[:]...)
		}
	}
	for minor, clusters := range byMinor(versions) {
		out <- gauge(versionsDesc, clusters, minor)
	}
	out <- gauge(checkAgeDesc, oldest)
	out <- gauge(intervalDesc, c.checkInterval.Seconds())
	return errors.Join(err1, err2)
}

const maxMinors = 20

// byMinor counts clusters by minor, and keeps only the most common minors, since a cluster can report any version.
func byMinor(versions []fleet.VersionCount) map[string]int {
	counts := map[string]int{}
	for _, each := range versions {
		minor := "unknown"
		if v, _, err := fleet.ParseTarget(each.Version); err == nil {
			minor = v.Series()
		}
		counts[minor] += each.Clusters
	}
	minors := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for _, rare := range minors[min(len(minors), maxMinors):] {
		counts["other"] += counts[rare]
		delete(counts, rare)
	}
	return counts
}

func (c *collector) states(ctx context.Context, out chan<- prometheus.Metric) error {
	upgrades, err1 := c.DB.UpgradesByState(ctx)
	for _, state := range fleet.UpgradeStates {
		out <- gauge(upgradesDesc, upgrades[state], string(state))
	}
	rollouts, err2 := c.DB.RolloutsByState(ctx)
	for _, state := range fleet.RolloutStates {
		out <- gauge(rolloutsDesc, rollouts[state], string(state))
	}
	active, err3 := c.DB.ActiveRollouts(ctx)
	for _, state := range fleet.MemberStates {
		members := 0
		for _, r := range active {
			members += r.Counts[state]
		}
		out <- gauge(membersDesc, members, string(state))
	}
	return errors.Join(err1, err2, err3)
}

func (c *collector) underWay(ctx context.Context, out chan<- prometheus.Metric) error {
	upgrades, err := c.DB.StartedUpgrades(ctx)
	stalled, oldest := map[fleet.PhaseName]int{}, map[fleet.PhaseName]float64{}
	for _, u := range upgrades {
		if u.Stalled() {
			stalled[u.Plan.Steps[u.Current()].Phase]++
		}
		for _, phase := range u.Phases() {
			if phase.State == fleet.StepRunning {
				oldest[phase.Name] = max(oldest[phase.Name], c.age(phase.StartedAt))
			}
		}
	}
	for _, name := range phaseNames {
		out <- gauge(stalledDesc, stalled[name], string(name))
		out <- gauge(phaseAgeDesc, oldest[name], string(name))
	}
	return err
}

func (c *collector) outbox(ctx context.Context, out chan<- prometheus.Metric) error {
	backlog, err := c.DB.Backlog(ctx)
	out <- gauge(outboxDesc, backlog.Pending, string(notice.DeliveryPending))
	out <- gauge(outboxDesc, backlog.Failed, string(notice.DeliveryFailed))
	out <- gauge(waitingDesc, c.age(backlog.OldestPending))
	return err
}

func (c *collector) queues(out chan<- prometheus.Metric) {
	for name, load := range c.loads() {
		out <- gauge(depthDesc, load.Depth, name)
		out <- prometheus.MustNewConstMetric(retriesDesc, prometheus.CounterValue, float64(load.Retries), name)
	}
}

func (c *collector) configFile(out chan<- prometheus.Metric) {
	status, successful := c.config(), 0
	if status.Problem == "" {
		successful = 1
	}
	out <- gauge(reloadedDesc, successful)
	out <- gauge(restartDesc, len(status.NeedsRestart))
}
