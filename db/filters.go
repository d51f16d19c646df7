package db

import (
	"cmp"
	"encoding/json"

	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// selected is the IDs of the clusters that a selector picks. One that is gone counts with its last labels, and a merged one with its heir's.
const selected = `(SELECT id FROM (
	SELECT id, labels FROM clusters UNION ALL
	SELECT f.id, coalesce(c.labels, f.labels) FROM former_clusters f LEFT JOIN main.clusters c ON c.id = f.merged_into) WHERE selects(?, labels))`

// bySelector and byMinor say what those two filters mean for each table, by its name.
var (
	bySelector = map[string]string{
		"clusters": `selects(?, c.labels)`,
		"hosted":   `selects(?, coalesce(c.labels, e.cluster -> 'tags', '{}'))`,
		"vpcs":     `id IN (SELECT vpc_id FROM claims JOIN clusters ON clusters.id = cluster_id WHERE claims.state != 'released' AND selects(?, labels))`,
		"warnings": `w.cluster_id IN ` + selected,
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
	}
)

// narrow adds the filters that mean the same in every list: the selector, the minor and the search.
func (t table[T]) narrow(where filter, q fleet.Query) (filter, error) {
	sel, err1 := selector.Parse(q.Selector)
	minor, err2 := fleet.ParseMinor(q.Minor)
	if sel == selector.Everything {
		sel = ""
	}
	where, err3 := where.given(bySelector[t.name], string(sel)).given(byMinor[t.name], minor).containing(t.text, q.Search)
	return where, cmp.Or(err1, err2, err3)
}

type labelTest = func(labels map[string]string) bool

// onLabels makes an SQL function of a rule and a row's labels in JSON. It reads the rule only when that changes, and not for each row.
// Each connection gets its own, and runs one statement at a time.
func onLabels(read func(rule string) (labelTest, error)) func(rule, labelsJSON string) (bool, error) {
	var last string
	var test labelTest
	return func(rule, labelsJSON string) (bool, error) {
		if test == nil || rule != last {
			next, err := read(rule)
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

// selects is the rule behind the SQL function of that name.
func selects(sel string) (labelTest, error) { return selector.Selector(sel).Matcher(), nil }
