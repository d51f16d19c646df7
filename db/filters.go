package db

import (
	"encoding/json"

	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// selected is a subquery for the IDs of the clusters that match a selector.
// A removed cluster is matched by its last labels, and a merged one by the labels of its successor.
const selected = `(SELECT id FROM (
	SELECT id, labels FROM clusters UNION ALL
	SELECT f.id, coalesce(c.labels, f.labels) FROM former_clusters f LEFT JOIN main.clusters c ON c.id = f.merged_into) WHERE selects(?, labels))`

// bySelector and byMinor hold the SQL of those two filters, by table name.
var (
	bySelector = map[string]string{
		"clusters": `selects(?, c.labels)`,
		"hosted":   `selects(?, coalesce(c.labels, e.cluster -> 'tags', '{}'))`,
		"vpcs":     `id IN (SELECT vpc_id FROM claims JOIN clusters ON clusters.id = cluster_id WHERE claims.state != 'released' AND selects(?, labels))`,
		"warnings": `w.cluster_id IN ` + selected,
		"images":   `selects(?, c.labels)`,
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
func (t table[T]) narrow(where filter, q fleet.Query) filter {
	sel, err1 := selector.Parse(q.Selector)
	minor, err2 := fleet.ParseMinor(q.Minor)
	if sel == selector.Everything {
		sel = ""
	}
	return where.check(err1, err2).given(bySelector[t.name], string(sel)).given(byMinor[t.name], minor).containing(t.text, q.Search)
}

type labelTest = func(labels map[string]string) bool

// onLabels returns an SQL function that tests a row's labels, in JSON, against a rule. It parses the rule once, not for each row.
// It needs no lock: each connection gets its own function, and runs one statement at a time.
func onLabels(parse func(rule string) (labelTest, error)) func(rule, labelsJSON string) (bool, error) {
	var last string
	var test labelTest
	return func(rule, labelsJSON string) (bool, error) {
		if test == nil || rule != last {
			next, err := parse(rule)
			if err != nil {
				return false, err
			}
			last, test = rule, next
		}
		var labels map[string]string
		err := json.Unmarshal([]byte(labelsJSON), &labels)
		return err == nil && test(labels), err
	}
}

// selects implements the SQL function of that name.
func selects(sel string) (labelTest, error) { return selector.Selector(sel).Matcher(), nil }
