package db

import (
	"context"

	"slipway/internal/fleet"
)

// versionsOfMinor is a subquery for the fleet's versions of a minor. The LIMIT has it parse each version once, and not once for each cluster.
const versionsOfMinor = `(SELECT version FROM (SELECT DISTINCT version FROM main.clusters LIMIT -1) WHERE minor(version) = ?)`

// bySelector and byMinor hold the SQL of those two filters, by table name.
// A + keeps SQLite on the index of the list's order, where it can stop at the end of the page.
var (
	bySelector = map[string]string{
		"clusters": `+c.id IN ` + selected,
		"vpcs":     `id IN (SELECT vpc_id FROM claims JOIN clusters ON clusters.id = cluster_id WHERE claims.state != 'released' AND cluster_id IN ` + selected + `)`,
		"warnings": `+w.cluster_id IN ` + selected,
		"images":   `+i.cluster_id IN ` + selected,
		"upgrades": `+cluster_id IN ` + selected,
		"rollouts": `EXISTS (SELECT 1 FROM members WHERE rollout_id = rollouts.id AND +cluster_id IN ` + selected + `)`,
		"events":   `cluster_id IN ` + selected,
	}
	byMinor = map[string]string{
		"clusters": `+c.version IN ` + versionsOfMinor,
		"hosted":   `minor(coalesce(e.cluster ->> 'version', '')) = ?`,
		"warnings": `+w.cluster_id IN (SELECT id FROM clusters WHERE +version IN ` + versionsOfMinor + `)`,
		"upgrades": `minor(coalesce(plan ->> 'to', '')) = ?`,
		"rollouts": `minor(version) = ?`,
		"images":   `minor(coalesce(i.status ->> '$.runs.version', '')) = ?`,
	}
)

// narrow adds the filters that every list has: the selector, the minor version and the search.
func (t table[T]) narrow(ctx context.Context, r Reader, where filter, q fleet.Query) filter {
	selection, restricts, err1 := r.selectionOf(ctx, q.Selector)
	minor, err2 := fleet.ParseMinor(q.Minor)
	if restricts && t.name == "hosted" { // one that is not imported has only tags
		where = where.and(`selects_any(?, coalesce(c.labels, e.cluster -> 'tags', '{}'))`, selection.rule)
	} else if restricts {
		where = where.and(bySelector[t.name], selection.args()...)
	}
	return where.check(err1, err2).given(byMinor[t.name], minor).containing(t.text, q.Search)
}
