package db

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

func surveyFields(s *vpc.Survey) []any {
	return []any{&s.Scope.Account, &s.Scope.Region, &s.Problem, millis{&s.TriedAt}, millis{&s.ReadAt}, &s.HostedProblem}
}

// Surveys returns the outcome of the latest read of each account and region.
func (r Reader) Surveys(ctx context.Context) ([]vpc.Survey, error) {
	return all(ctx, r, surveyFields, `SELECT account, region, problem, tried_at, read_at, hosted_problem FROM surveys ORDER BY account, region`)
}

// SaveSurvey records the outcome of a read. A failed read keeps the time of the last successful one.
func (t Tx) SaveSurvey(ctx context.Context, s vpc.Survey) error {
	return t.exec(ctx, `
		INSERT INTO surveys (account, region, problem, tried_at, read_at, hosted_problem) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET problem = excluded.problem, tried_at = excluded.tried_at, read_at = max(read_at, excluded.read_at),
			hosted_problem = excluded.hosted_problem`,
		surveyFields(&s)...)
}

// HasVPCs reports whether Slipway knows any VPC.
func (r Reader) HasVPCs(ctx context.Context) (bool, error) {
	return one(ctx, r, "VPC", itself[bool], `SELECT EXISTS (SELECT 1 FROM vpcs)`)
}

// ClaimedScopes returns each account and region in which Slipway has a claim.
func (r Reader) ClaimedScopes(ctx context.Context) ([]fleet.Scope, error) {
	return all(ctx, r, func(s *fleet.Scope) []any { return []any{&s.Account, &s.Region} },
		`SELECT DISTINCT account, region FROM vpcs WHERE id IN (SELECT vpc_id FROM claims) ORDER BY account, region`)
}

// KeepScopes deletes the surveys, the hosted clusters and the unclaimed VPCs of all other scopes.
func (t Tx) KeepScopes(ctx context.Context, scopes []fleet.Scope) error {
	const other = `(account, region) NOT IN (SELECT coalesce(value ->> 'account', ''), coalesce(value ->> 'region', '') FROM json_each(?))`
	for _, table := range []string{"surveys", "hosted_clusters"} {
		if err := t.exec(ctx, `DELETE FROM `+table+` WHERE `+other, asJSON(&scopes)); err != nil {
			return err
		}
	}
	return t.exec(ctx, `DELETE FROM vpcs WHERE id NOT IN (SELECT vpc_id FROM claims) AND `+other, asJSON(&scopes))
}
