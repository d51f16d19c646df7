package handlers

import (
	"cmp"
	"context"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// ReadinessQuery picks a minor and some clusters, as a person typed it. Each empty field means no restriction, or the default.
type ReadinessQuery struct {
	Version, Selector, Search, ClusterID string
	Verdict, Finding, Old                string
}

// SelectReadiness returns the verdicts that the query picks, among the clusters that the caller may see.
func (s Services) SelectReadiness(ctx context.Context, q ReadinessQuery) (fleet.Readiness, error) {
	return s.readinessWithin(ctx, account.Viewer, q)
}

// RecheckReadiness has the clusters that the query picks checked now, as far as the caller operates them.
// It returns how many those are, and how many of them are not there already.
func (s Services) RecheckReadiness(ctx context.Context, q ReadinessQuery) (selected, asked int, _ error) {
	r, err := s.readinessWithin(ctx, account.Operator, q)
	if err != nil {
		return 0, 0, err
	}
	clusters := make([]*fleet.ClusterReadiness, len(r.Rows))
	for i, row := range r.Rows {
		clusters[i] = row.Cluster
	}
	asked, err = s.Readiness.Ask(ctx, clusters, r.Minor)
	return len(clusters), asked, err
}

func (s Services) readinessWithin(ctx context.Context, role account.Role, q ReadinessQuery) (fleet.Readiness, error) {
	minor, err1 := fleet.ParseReadinessMinor(q.Version)
	old, err2 := input.ParseSwitch("old", q.Old)
	read := s.DB.Within(CallerOf(ctx).User.Clusters(role))
	clusters, err3 := read.FleetReadiness(ctx, fleet.Query{Selector: q.Selector, Search: q.Search, ClusterID: q.ClusterID})
	if err := cmp.Or(err1, err2, err3); err != nil {
		return fleet.Readiness{}, err
	}
	return fleet.NewReadiness(clusters, minor, s.Now()).Where(fleet.ReadinessFilter{Verdict: q.Verdict, Finding: q.Finding, Old: old})
}
