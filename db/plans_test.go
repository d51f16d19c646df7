package db

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"testing"

	"slipway/internal/fleet"
)

// explaining fails its test on a query whose cost would grow with the fleet: one that reads a whole table, or sorts it.
type explaining struct {
	t *testing.T
	querier
}

var wholeTable = regexp.MustCompile(`^(SCAN (c|w|e|clusters|upgrades|rollouts|vpcs|events)|USE TEMP B-TREE FOR ORDER BY)$`)

func (e explaining) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	plan, err := all(ctx, Reader{q: e.querier}, func(step *string) []any { return []any{new(int), new(int), new(int), step} }, "EXPLAIN QUERY PLAN "+query, args...)
	check(e.t, err)
	for _, step := range plan {
		if wholeTable.MatchString(step) {
			e.t.Errorf("%s in %s", step, query)
		}
	}
	return e.querier.QueryContext(ctx, query, args...)
}

// An index on an expression serves only a query that spells it the same way, and nothing else would show a slip.
func TestTheFirstPageOfEachListIsReadByAnIndex(t *testing.T) {
	r, ctx := Reader{q: explaining{t, newStore(t).q}}, t.Context()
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
		failure(r.LatestSteps(ctx, 1)),
		failure(r.ActiveRollouts(ctx)),
	))
}

func failure[T any](_ T, err error) error { return err }
