package db

import (
	"context"

	"slipway/internal/fleet"
)

// bySelector and byMinor hold the SQL of those two filters, by table name.
var (
	bySelector = map[string]string{
		"clusters": `+c.id IN ` + selected,
		"vpcs":     `id IN (SELECT vpc_id FROM claims JOIN clusters ON clusters.id = cluster_id WHERE claims.state != 'released' AND cluster_id IN ` + selected + `)`,
		"warnings": `w.cluster_id IN ` + selected,
		"images":   `+c.id IN ` + selected,
		"upgrades": `cluster_id IN ` + selected,
		"rollouts": `id IN (SELECT rollout_id FROM members WHERE cluster_id IN ` + selected + `)`,
		"events":   `cluster_id IN ` + selected,
	}
	byMinor = map[string]string{
		"clusters": `minor(c.version) = ?`,
		"hosted":   `minor(coalesce(e.cluster ->> 'version', '')) = ?`,
		"warnings": `w.cluster_id IN (SELECT id FROM clusters WHERE minor(version) = ?)`,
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
