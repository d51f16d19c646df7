package db

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strings"
	"testing"

	"slipway/internal/fleet"
)

var wholeTable = regexp.MustCompile(`^(SCAN (c|w|e|clusters|upgrades|rollouts|vpcs|events)|USE TEMP B-TREE FOR ORDER BY)$`)

// requireIndexes returns a reader that fails the test on a query that scans or sorts a whole table. A list's total has to scan.
func requireIndexes(t *testing.T, r Reader) Reader {
	return Reader{query: func(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
		plan, err := all(ctx, r, func(step *string) []any { return []any{new(int), new(int), new(int), step} }, "EXPLAIN QUERY PLAN "+query, args...)
		check(t, err)
		for _, step := range plan {
			if wholeTable.MatchString(step) && !strings.HasPrefix(query, "SELECT count(*)") {
				t.Errorf("%s in %s", step, query)
			}
		}
		return r.query(ctx, query, args...)
	}}
}

// An index on an expression serves only a query that spells it the same way, and nothing else would show a mismatch.
func TestTheFirstPageOfEachListIsReadByAnIndex(t *testing.T) {
	r, ctx := requireIndexes(t, newStore(t).Reader), t.Context()
	check(t, errors.Join(
		failure(r.Clusters(ctx, fleet.Query{})),
		failure(r.Clusters(ctx, fleet.Query{State: string(fleet.Unreachable), Sort: "-seen"})),
		failure(r.Warnings(ctx, fleet.Query{}, epoch)),
		failure(r.Warnings(ctx, fleet.Query{State: fleet.WarningsActive, Sort: "-since"}, epoch)),
		failure(r.Upgrades(ctx, fleet.Query{})),
		failure(r.Rollouts(ctx, fleet.Query{})),
		failure(r.VPCs(ctx, fleet.Query{})),
		failure(r.HostedClusters(ctx, fleet.Query{})),
		failure(r.Audit(ctx, fleet.Query{})),
		failure(r.AuditActions(ctx)),
		failure(r.LatestUpgradeEvents(ctx, 1)),
		failure(r.ActiveRollouts(ctx)),
	))
}

func failure[T any](_ T, err error) error { return err }
