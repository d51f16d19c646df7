package db

import (
	"context"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

// Every query of results goes through upgrades, which hides those outside a limited role.
var checkResults = table[fleet.CheckRecord]{
	columns: `r.name, r.at, r.outcome, r.value, r.message, r.soak`,
	from:    `check_results r`,
	fields: func(r *fleet.CheckRecord) []any {
		return []any{&r.Check, millis{&r.At}, &r.Outcome, &r.Value, &r.Message, &r.Soak}
	},
	name:        "checks",
	id:          `r.id`,
	text:        `concat_ws(' ', r.name, r.message)`,
	sorts:       map[string]string{"time": `r.id`},
	defaultSort: "-time",
}

const ofUpgrade = `r.upgrade_id = (SELECT id FROM upgrades WHERE id = ?)`

// CheckResults lists the results of the team's checks for an upgrade and its soak, newest first. A query's State is an outcome, and its Kind a check's name.
func (r Reader) CheckResults(ctx context.Context, upgradeID string, q fleet.Query) (fleet.List[fleet.CheckRecord], error) {
	outcome, err := input.ParseChoice("outcome", q.State, fleet.CheckOutcomes)
	q.Selector, q.Minor = "", "" // they select clusters
	return checkResults.list(ctx, r, q, filter{err: err}.and(ofUpgrade, upgradeID).given(`r.outcome = ?`, string(outcome)).given(`r.name = ?`, q.Kind))
}

// RolloutChecks sums up each check of each upgrade of a rollout.
func (r Reader) RolloutChecks(ctx context.Context, rolloutID string) ([]fleet.CheckSummary, error) {
	return r.checkSummaries(ctx, `r.upgrade_id IN (SELECT id FROM upgrades WHERE rollout_id = ? AND rollout_id != '')`, rolloutID)
}

func (r Reader) checkSummaries(ctx context.Context, where, id string) ([]fleet.CheckSummary, error) {
	return all(ctx, r, func(s *fleet.CheckSummary) []any {
		return []any{&s.UpgradeID, &s.Passed, &s.Failed, &s.Unknown, &s.Last.Check, millis{&s.Last.At}, &s.Last.Outcome, &s.Last.Value, &s.Last.Message}
	}, `SELECT l.upgrade_id, passed, failed, unknown, l.name, l.at, l.outcome, l.value, l.message FROM (
			SELECT max(r.id) AS last, sum(outcome = 'pass') AS passed, sum(outcome = 'fail') AS failed, sum(outcome = 'unknown') AS unknown
			FROM check_results r WHERE `+where+` GROUP BY r.upgrade_id, r.name)
		JOIN check_results l ON l.id = last ORDER BY l.upgrade_id, l.name`, id)
}

// CheckHistories returns a chart's data for each check of an upgrade and its soak, by name.
func (r Reader) CheckHistories(ctx context.Context, upgradeID string) (histories []fleet.CheckHistory, err error) {
	summaries, err := r.checkSummaries(ctx, ofUpgrade, upgradeID)
	for i := 0; err == nil && i < len(summaries); i++ {
		h := fleet.CheckHistory{CheckSummary: summaries[i]}
		// Beside max, SQLite takes a bare column from the row that has the maximum.
		h.Points, err = all(ctx, r, checkResults.fields, checkResults.query(`WHERE r.id IN (SELECT id FROM (
			SELECT id, max(CASE outcome WHEN 'fail' THEN 2 WHEN 'unknown' THEN 1 ELSE 0 END)
			FROM (SELECT id, outcome, ntile(?) OVER (ORDER BY id) AS point FROM check_results WHERE upgrade_id = ? AND name = ?) GROUP BY point)) ORDER BY r.id`),
			fleet.MaxCheckPoints, upgradeID, h.Last.Check)
		histories = append(histories, h)
	}
	return histories, err
}

// AddCheckResults keeps the results of an upgrade's checks, or of its soak's.
func (t Tx) AddCheckResults(ctx context.Context, upgradeID string, results []fleet.CheckResult, soak bool) error {
	for _, result := range results {
		if err := t.exec(ctx, `INSERT INTO check_results (upgrade_id, name, at, outcome, value, message, soak) VALUES (?, ?, ?, ?, ?, ?, ?)`,
			upgradeID, result.Check, millis{&result.At}, result.Outcome, result.Value, result.Message, soak); err != nil {
			return err
		}
	}
	return nil
}

// PruneChecks deletes the passing results from before a time, except the last of each check.
func (t Tx) PruneChecks(ctx context.Context, before time.Time) error {
	return t.exec(ctx, `DELETE FROM check_results WHERE outcome = 'pass' AND at < ? AND id NOT IN (SELECT max(id) FROM check_results GROUP BY upgrade_id, name)`, millis{&before})
}
