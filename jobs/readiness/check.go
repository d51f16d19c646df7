package readiness

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

const (
	// checkTimeout bounds a scan, and separately a run of preflight, which lists every pod.
	checkTimeout = 90 * time.Second
	// hostedTimeout is longer, since a check gets only a small share of a cloud service's rate limit.
	hostedTimeout = 5 * time.Minute
)

// reconcile scans a cluster and runs preflight for one minor, as far as those are due. It reports whether more may be due.
func (s *Service) reconcile(ctx context.Context, id string, onDemand bool) (again bool, err error) {
	stored, err := s.DB.ClusterReadiness(ctx, id)
	if err != nil {
		return false, err
	}
	catalog := s.Rules().Addons.Digest()
	minor, asked := stored.Due(s.Now())
	scanDue := s.scanDue(stored, catalog, s.Now())
	if asked && !onDemand || minor == 0 && !scanDue {
		return false, nil
	}
	if !onDemand {
		if err := s.pace.Wait(ctx); err != nil {
			return false, err
		}
	}
	c, err := s.DB.Cluster(ctx, id)
	if err != nil {
		return false, err
	}

	// A scheduled run reuses the last scan. Someone who asks has just changed something.
	scan, failure := stored.Addons, whyNotNow(c)
	if failure == nil && (asked || scanDue || !s.scanIsCurrent(scan, catalog, s.Now())) {
		if scan, failure = s.scan(ctx, c, stored.Addons); fault.CodeOf(failure) == fault.Internal {
			s.Log.Error("cannot scan a cluster for add-ons", "cluster", c.Name, "error", failure)
		}
	}
	before := fleet.NewClusterReadiness(c, scan, stored.ReadinessRecord)
	if minor, _ = before.Due(s.Now()); minor == 0 {
		return false, nil
	}

	run := fleet.ReadinessRun{Minor: minor, Before: before, Support: s.Lifecycle.SupportOf(c, s.Now())}
	if failure == nil {
		failure = safely.Run(func() (err error) { run.Results, err = s.assess(ctx, c, scan, minor); return err })
		if fault.CodeOf(failure) == fault.Internal && ctx.Err() == nil {
			s.Log.Error("cannot check a cluster's readiness", "cluster", c.Name, "error", failure)
		}
	}
	if ctx.Err() != nil { // Slipway is shutting down, so a failure says nothing about the cluster
		return false, ctx.Err()
	} else if failure != nil {
		run.Problem = fault.MessageOf(failure)
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		return tx.ChangeReadiness(ctx, id, func(c *fleet.ClusterReadiness) {
			c.Record(run, s.Now())
			next, _ := c.Due(s.Now())
			again = next != 0
		})
	})
	return again && err == nil, err
}

// whyNotNow uses what the probes know, so that no slot waits for a cluster that is down.
// During an upgrade the findings would be about the roll, and the reads would compete with its gates.
func whyNotNow(c fleet.Cluster) error {
	switch {
	case c.Problem != "", c.Failing():
		return fault.Errorf(fault.Unavailable, "%s", cmp.Or(c.Problem, c.Outage.Why))
	case c.State == fleet.Upgrading:
		return fault.Errorf(fault.Conflict, "an upgrade is running, and the cluster is checked again when that ends")
	}
	return nil
}

// assess runs all of preflight that needs no plan.
func (s *Service) assess(ctx context.Context, c fleet.Cluster, scan fleet.AddonScan, minor int) ([]fleet.Result, error) {
	timeout := checkTimeout
	if c.IsHosted() {
		timeout = hostedTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	current, _, _ := fleet.ParseTarget(c.Version) // nothing is due while it is unknown
	outlook := fleet.Outlook{From: fleet.Version{Major: 1, Minor: current.Minor}, To: fleet.Version{Major: 1, Minor: minor}}
	outlook.Removed = s.Lifecycle.Removed(outlook.From, outlook.To)
	var err error
	if c.Report.NodesProblem == "" && !c.SeenAt.IsZero() {
		if outlook.Nodes, err = s.DB.Nodes(ctx, c.ID); err != nil {
			return nil, err
		}
		outlook.Nodes = append([]fleet.Node{}, outlook.Nodes...) // a cluster with no Nodes is not one whose Nodes are unknown
	}

	c = s.Rules().ManagedBy.Resolve(c)
	c.UpgradeKind = ""
	assessor, targetOf := s.options.Drivers[c.Kind], s.options.Clusters.Target
	if assessor == nil || c.Source.Unsupported {
		assessor, targetOf = s.options.AnyCluster, s.options.Clusters.WorkloadTarget
	} else if err := s.options.Clusters.CheckReachable(ctx, c); err != nil { // its management cluster may be down
		return nil, err
	}
	t, err := targetOf(ctx, c)
	if err != nil {
		return nil, err
	}
	results, err := assessor.Assess(ctx, t, outlook)
	return slices.Concat(results, s.Lifecycle.CheckKnown(outlook.To), s.Rules().Addons.Check(scan, current.Minor, minor)), err
}
