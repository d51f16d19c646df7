package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"slipway/internal/selector"
)

// inReach goes before a query, and hides each table that tells of clusters behind a part of it with the same name.
// No query has to remember the limit, so none can forget it. A rollout is within reach only if all its clusters are.
const inReach = `WITH
	reached AS MATERIALIZED (
		SELECT id FROM main.clusters WHERE reaches(?1, labels) UNION ALL
		SELECT f.id FROM former_clusters f LEFT JOIN main.clusters c ON c.id = f.merged_into WHERE reaches(?1, coalesce(c.labels, f.labels))),
	clusters AS NOT MATERIALIZED (SELECT * FROM main.clusters WHERE reaches(?1, labels)),
	upgrades AS NOT MATERIALIZED (SELECT * FROM main.upgrades WHERE cluster_id IN reached),
	warnings AS NOT MATERIALIZED (SELECT * FROM main.warnings WHERE cluster_id IN reached),
	rollouts AS NOT MATERIALIZED (
		SELECT * FROM main.rollouts r WHERE NOT EXISTS (SELECT 1 FROM members WHERE rollout_id = r.id AND +cluster_id NOT IN reached)),
	events AS NOT MATERIALIZED (
		SELECT * FROM main.events WHERE +cluster_id IN reached OR cluster_id = '' AND +rollout_id IN (SELECT id FROM rollouts)),
	vpcs AS NOT MATERIALIZED (
		SELECT * FROM main.vpcs WHERE id IN (SELECT vpc_id FROM claims WHERE state != 'released' AND +cluster_id IN reached)),
	hosted_clusters AS NOT MATERIALIZED (SELECT * FROM main.hosted_clusters WHERE endpoint IN (SELECT hosted ->> 'endpoint' FROM clusters WHERE hosted ->> 'kind' IS NOT NULL))
`

// Within returns a reader to which only some clusters exist, with their upgrades, rollouts, warnings, VPCs and events.
func (r Reader) Within(reach selector.Union) Reader {
	if reach.MatchesAll() {
		return r
	}
	return Reader{limited{r.q, reach}, r.Drivers}
}

type limited struct {
	whole querier
	reach selector.Union
}

func (l limited) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return l.whole.QueryContext(ctx, inReach+query, append([]any{asJSON(&l.reach)}, args...)...)
}

func (l limited) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return l.whole.QueryRowContext(ctx, inReach+query, append([]any{asJSON(&l.reach)}, args...)...)
}

// reaches is the rule behind the SQL function of that name.
func reaches(reachJSON string) (labelTest, error) {
	var reach selector.Union
	err := json.Unmarshal([]byte(reachJSON), &reach)
	tests := make([]labelTest, len(reach))
	for i, selector := range reach {
		tests[i] = selector.Matcher()
	}
	return func(labels map[string]string) bool {
		return slices.ContainsFunc(tests, func(matches labelTest) bool { return matches(labels) })
	}, err
}

// Subject is a kind of thing over which a role can be limited.
type Subject struct{ table, noun string }

// Subjects lists them by the names of their collections.
var Subjects = map[string]Subject{
	"clusters": {"clusters", "cluster"}, "upgrades": {"upgrades", "upgrade"}, "rollouts": {"rollouts", "rollout"},
	"warnings": {"warnings", "warning"}, "vpcs": {"vpcs", "VPC"},
}

// Find fails, just as reading it would, unless the thing with this ID exists.
func (r Reader) Find(ctx context.Context, s Subject, id string) error {
	_, err := one(ctx, r, s.noun, itself[string], `SELECT id FROM `+s.table+` WHERE id = ?`, id)
	return err
}
