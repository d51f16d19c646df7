package db

import (
	"context"
	"encoding/json"

	"slipway/internal/selector"
)

// matchingIDs selects, as a JSON array, the IDs of the clusters that match a rule.
// A removed cluster is matched by its last labels, and a merged one by the labels of its successor.
const matchingIDs = `(SELECT json_group_array(id ORDER BY id) FROM (
	SELECT id, labels FROM main.clusters UNION ALL
	SELECT f.id, coalesce(c.labels, f.labels) FROM former_clusters f LEFT JOIN main.clusters c ON c.id = f.merged_into) WHERE selects_any(?, labels))`

// selected is a subquery for the IDs of a selection, whose args it takes. It uses the known IDs only if no label has changed since,
// as the statement itself sees the database, so a cache can make it faster but never wrong.
const selected = `(SELECT value AS id FROM json_each(CASE (SELECT revision FROM labels_revision) WHEN ? THEN ? ELSE ` + matchingIDs + ` END))`

// selection is the clusters that a union of selectors matched at one revision of the fleet's labels.
type selection struct {
	revision  int64 // zero if the IDs are not known
	ids, rule string
}

func (s selection) args() []any { return []any{s.revision, s.ids, s.rule} }

// selection returns the clusters that match, and takes a reader of the whole fleet. It is cached, since matching
// a fleet's labels takes longer than a page, and a limited role needs it for each query. In a transaction, it leaves the matching to the statement.
func (r Reader) selection(ctx context.Context, union selector.Union) (selection, error) {
	rule, err := json.Marshal(union)
	if err != nil || r.caches == nil {
		return selection{rule: string(rule)}, err
	}
	known := r.caches.selections.get(string(rule))
	fresh, err := one(unwatched(ctx), r, "revision", func(s *selection) []any { return []any{&s.revision, &s.ids} },
		`SELECT revision, iif(revision = ?, '', `+matchingIDs+`) FROM labels_revision`, known.revision, string(rule))
	if err != nil || fresh.revision == known.revision {
		return known, err
	}
	fresh.rule = string(rule)
	r.caches.selections.put(fresh.rule, fresh, len(fresh.ids))
	return fresh, nil
}

// selectionOf parses a query's selector. Its result is false if that restricts nothing.
func (r Reader) selectionOf(ctx context.Context, typed string) (selection, bool, error) {
	sel, err := selector.Parse(typed)
	if err != nil || sel == "" || sel == selector.Everything {
		return selection{}, false, err
	}
	s, err := r.unlimited().throttled().selection(ctx, selector.Union{sel})
	return s, true, err
}

// selectsAny returns the SQL function selects_any, which tests labels against a [selector.Union], both in JSON. It parses the rule once, not for each row.
// It needs no lock: each connection gets its own function, and runs one statement at a time.
func selectsAny() func(rule, labelsJSON string) (bool, error) {
	var last string
	var matches func(map[string]string) bool
	return func(rule, labelsJSON string) (bool, error) {
		if matches == nil || rule != last {
			var union selector.Union
			if err := json.Unmarshal([]byte(rule), &union); err != nil {
				return false, err
			}
			last, matches = rule, union.Matcher()
		}
		var labels map[string]string
		err := json.Unmarshal([]byte(labelsJSON), &labels)
		return err == nil && matches(labels), err
	}
}
