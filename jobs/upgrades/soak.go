package upgrades

import (
	"context"
	"slices"
	"sync"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
)

// finding is what one pass over an upgraded member has found.
type finding struct {
	member  *fleet.Member
	probed  bool
	issues  []fleet.HealthIssue
	checks  []fleet.TeamCheck // all that apply
	due     []fleet.CheckCall
	results []fleet.CheckResult
}

// probe checks the health of the upgraded clusters, runs the team's checks on them, and returns the updated rollout.
// A probe and the checks that are due with it are stored together, so no wave ends on one without the other.
func (s *Rollouts) probe(ctx context.Context, r fleet.Rollout) (fleet.Rollout, error) {
	at := s.Now()
	findings, err := s.dueFindings(ctx, &r, at)
	if err != nil || len(findings) == 0 {
		return r, err
	}
	var checking sync.WaitGroup // every member at once, so that a dead server costs one timeout
	var probed []*fleet.Member
	for _, f := range findings {
		checking.Go(func() { f.results = s.upgrades.evaluate(ctx, f.due) })
		if f.probed {
			probed = append(probed, f.member)
		}
	}
	err = forEach(probed, func(m *fleet.Member) error {
		issues, err := s.options.Clusters.HealthIssues(ctx, m.ClusterID)
		if err != nil {
			issues = fleet.UnreachableIssues(err)
		}
		findings[m.ClusterID].issues = issues
		return ctx.Err()
	})
	if checking.Wait(); err != nil {
		return r, err
	}

	defer s.queue.Add(r.ID)
	return s.change(ctx, r.ID, func(tx db.Tx, now *fleet.Rollout) error {
		for _, m := range now.Members {
			f := findings[m.ClusterID]
			if f == nil || m.UpgradeID != f.member.UpgradeID {
				continue
			}
			if m.RecordChecks(f.checks, f.results, at); f.probed {
				m.RecordProbe(f.issues, 2*s.options.ProbeEvery, at)
			}
			if err := tx.AddCheckResults(ctx, m.UpgradeID, f.results, true); err != nil {
				return err
			}
		}
		return nil
	})
}

// dueFindings returns what is to be found out about each watched member, by its cluster's ID.
func (s *Rollouts) dueFindings(ctx context.Context, r *fleet.Rollout, at time.Time) (map[string]*finding, error) {
	rules, probes, findings := s.Rules(), r.DueProbes(s.options.ProbeEvery, at), map[string]*finding{}
	for _, m := range r.Watched() {
		f := &finding{member: m, probed: slices.Contains(probes, m)}
		if len(rules.Checks) > 0 {
			labels, err := s.DB.Labels(ctx, m.ClusterID)
			if err != nil {
				return nil, err
			}
			f.checks = rules.ChecksFor(labels, m.Labels)
			f.due = r.SoakChecks(m, f.checks, labels, at)
		}
		if f.probed || len(f.due) > 0 {
			findings[m.ClusterID] = f
		}
	}
	return findings, nil
}
