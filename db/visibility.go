package db

import (
	"context"
	"database/sql"

	"slipway/internal/selector"
)

// visibleOnly is prepended to a query. It shadows each table about clusters with a view of the same name that has only the visible rows,
// so no query can forget the limit. A rollout is visible only if all of its clusters are.
const visibleOnly = `WITH
	visible AS NOT MATERIALIZED ` + selected + `,
	clusters AS NOT MATERIALIZED (SELECT * FROM main.clusters WHERE +id IN visible),
	upgrades AS NOT MATERIALIZED (SELECT * FROM main.upgrades WHERE +cluster_id IN visible),
	warnings AS NOT MATERIALIZED (SELECT * FROM main.warnings WHERE +cluster_id IN visible),
	images AS NOT MATERIALIZED (SELECT rowid, * FROM main.images WHERE +cluster_id IN visible),
	rollouts AS NOT MATERIALIZED (
		SELECT * FROM main.rollouts r WHERE NOT EXISTS (SELECT 1 FROM members WHERE rollout_id = r.id AND +cluster_id NOT IN visible)),
	events AS NOT MATERIALIZED (
		SELECT * FROM main.events WHERE +cluster_id IN visible OR cluster_id = '' AND rollout_id != '' AND EXISTS (SELECT 1 FROM rollouts WHERE id = rollout_id)),
	vpcs AS NOT MATERIALIZED (
		SELECT * FROM main.vpcs WHERE id IN (SELECT vpc_id FROM claims WHERE state != 'released' AND +cluster_id IN visible)),
	hosted_clusters AS NOT MATERIALIZED (SELECT * FROM main.hosted_clusters WHERE endpoint IN (SELECT hosted ->> 'endpoint' FROM clusters WHERE hosted ->> 'kind' IS NOT NULL))
`

// Within returns a reader that sees only the selected clusters, with their upgrades, rollouts, warnings, images, VPCs and events.
func (r Reader) Within(visible selector.Union) Reader {
	if visible.MatchesAll() {
		return r
	}
	limited := r
	limited.limit = &limit{r, visible}
	limited.query = func(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
		selection, err := r.selection(ctx, visible)
		if err != nil {
			return nil, err
		}
		return r.query(ctx, visibleOnly+query, append(selection.args(), args...)...)
	}
	return limited
}

// unlimited undoes Within.
func (r Reader) unlimited() Reader {
	if r.limit == nil {
		return r
	}
	return r.limit.whole
}

// limit is what Within was given, for the reads that filter in memory.
type limit struct {
	whole   Reader
	visible selector.Union
}

// Subject is a kind of resource to which a role can be limited.
type Subject struct{ table, noun string }

// Subjects maps the name of each collection in a URL to its Subject.
var Subjects = map[string]Subject{
	"clusters": {"clusters", "cluster"}, "upgrades": {"upgrades", "upgrade"}, "rollouts": {"rollouts", "rollout"},
	"warnings": {"warnings", "warning"}, "vpcs": {"vpcs", "VPC"},
}

// CheckExists returns a NotFound error unless the reader can see the resource with this ID.
func (r Reader) CheckExists(ctx context.Context, s Subject, id string) error {
	if r.limit != nil && s.table == "clusters" { // a page may ask for each of its rows, so this does not list all the visible clusters
		_, err := one(ctx, r.limit.whole, s.noun, itself[string], `SELECT id FROM clusters WHERE id = ? AND selects_any(?, labels)`, id, asJSON(&r.limit.visible))
		return err
	}
	_, err := one(ctx, r, s.noun, itself[string], `SELECT id FROM `+s.table+` WHERE id = ?`, id)
	return err
}
