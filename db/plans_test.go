package db

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"slipway/internal/fleet"
)

var wholeTable = regexp.MustCompile(`^(SCAN (c|w|e|i|clusters|upgrades|rollouts|vpcs|events)|USE TEMP B-TREE FOR ORDER BY)$`)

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
		failure(r.Images(ctx, fleet.Query{})),
		failure(r.Images(ctx, fleet.Query{Sort: "cluster"})),
		failure(r.Images(ctx, fleet.Query{Sort: "image"})),
		failure(r.Upgrades(ctx, fleet.Query{Sort: "cluster"})),
		failure(r.Upgrades(ctx, fleet.Query{Sort: "requester"})),
		failure(r.UpgradesEndedSince(ctx, epoch)),
		failure(r.Audit(ctx, fleet.Query{})),
		failure(r.AuditActions(ctx)),
		failure(r.LatestUpgradeEvents(ctx, 1)),
		failure(r.ActiveRollouts(ctx)),
	))
}

// A search that spells its text otherwise than the index does still works, but computes the text from each row.
func TestASearchReadsItsTextFromAnIndex(t *testing.T) {
	s := newStore(t)
	for _, search := range []string{searchOf(clusters, "true"), searchOf(warnings, "NOT w.cleared"), searchOf(upgrades, "true"), searchOf(hostedClusters, "true")} {
		opcodes, err := all(t.Context(), s.Reader, func(opcode *string) []any {
			return []any{new(any), opcode, new(any), new(any), new(any), new(any), new(any), new(any)}
		}, "EXPLAIN "+search, "word")
		check(t, err)
		if slices.Contains(opcodes, "Concat") {
			t.Errorf("no index has the text of %s", search)
		}
	}
}

func searchOf[T any](t table[T], term string) string {
	return "SELECT 1 FROM " + t.from + " " + filter{}.and(term).containing(t.text, "word").String() + " ORDER BY " + t.sorts[strings.TrimPrefix(t.defaultSort, "-")]
}

func failure[T any](_ T, err error) error { return err }
