package db

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

// documents gives each column that holds JSON the type that reads it today.
var documents = map[string]reflect.Type{
	"clusters.labels": reflect.TypeFor[map[string]string](), "clusters.source": reflect.TypeFor[fleet.Source](), "clusters.report": reflect.TypeFor[fleet.Report](),
	"clusters.access": reflect.TypeFor[fleet.Access](), "clusters.eks": reflect.TypeFor[ekstypes.Cluster](), "clusters.utilities": reflect.TypeFor[[]string](),
	"clusters.own_labels": reflect.TypeFor[map[string]string](), "clusters.discovery": reflect.TypeFor[fleet.Discovery](),
	"former_clusters.labels": reflect.TypeFor[map[string]string](), "eks_clusters.cluster": reflect.TypeFor[ekstypes.Cluster](), "nodes.nodes": reflect.TypeFor[[]fleet.Node](),
	"upgrades.plan": reflect.TypeFor[fleet.Plan](), "upgrades.approvals": reflect.TypeFor[[]fleet.Approval](), "upgrades.progress": reflect.TypeOf(fleet.Upgrade{}.Progress),
	"upgrades.preflight": reflect.TypeFor[fleet.Preflight](), "upgrades.terms": reflect.TypeFor[fleet.Scheduling](),
	"rollouts.waves": reflect.TypeFor[[]fleet.Wave](), "rollouts.tally": reflect.TypeOf(fleet.Rollout{}.Counts), "rollouts.policy": reflect.TypeFor[fleet.Policy](),
	"rollouts.approvals": reflect.TypeFor[[]fleet.Approval](), "rollouts.exemption": reflect.TypeFor[fleet.WindowOverride](),
	"members.member": reflect.TypeFor[fleet.Member](), "patterns.waves": reflect.TypeFor[[]fleet.WaveSpec](), "outbox.notice": reflect.TypeFor[notice.Notice](),
	"users.grants": reflect.TypeFor[[]account.Grant](), "users.groups": reflect.TypeFor[[]string](),
	"vpcs.vpc": reflect.TypeFor[vpc.VPC](), "warnings.warning": reflect.TypeFor[fleet.Warning](),
}

// renamed gives tables and columns their present names, and reshaped says where a column's documents now are.
var (
	renamed  = map[string]string{"eks_clusters": "hosted_clusters", "surveys.eks_problem": "hosted_problem"}
	reshaped = map[string]string{"clusters.eks": "clusters.hosted", "eks_clusters.cluster": "hosted_clusters.cluster"}
)

func TestWhatTheReleaseStoredOfEKSIsMigratedWhole(t *testing.T) {
	dump := string(testkit.Must(os.ReadFile("testdata/releases/schema-8.sql")))
	file := testkit.Must(sql.Open(driverName, load(t, dump)))
	defer file.Close()
	before, after := Reader{query: file.QueryContext}, openStore(t, load(t, dump))
	query := func(place string) string {
		table, column, _ := strings.Cut(place, ".")
		return fmt.Sprintf(`SELECT %[2]s FROM %[1]s WHERE %[2]s ->> 'name' != '' ORDER BY %[2]s ->> 'endpoint'`, table, column)
	}
	for old, now := range reshaped {
		want := testkit.Must(all(t.Context(), before, func(c *ekstypes.Cluster) []any { return []any{asJSON(c)} }, query(old)))
		got := testkit.Must(all(t.Context(), after.Reader, func(h *fleet.HostedCluster) []any { return []any{asJSON(h)} }, query(now)))
		if len(got) == 0 || len(got) != len(want) {
			t.Fatalf("%s has %d clusters, and %s had %d", now, len(got), old, len(want))
		}
		for i, h := range got {
			expect(t, now, ekstypes.Decode(h).Encode(), want[i].Encode())
			expect(t, "its kind", h.Kind, ekstypes.Kind)
		}
	}
	expect(t, "upgrades whose driver is not that of their cluster", after.texts(`SELECT u.id FROM upgrades u JOIN clusters c ON c.id = u.cluster_id WHERE u.kind != c.kind`), nil)
	expect(t, "the drivers of the upgrades", after.texts(`SELECT DISTINCT kind FROM upgrades ORDER BY 1`), []string{"capi", "eks", "eks-anywhere"})
}

func TestTheNewestDumpHasRowsInEveryTableAndAnyLossOfThemIsFound(t *testing.T) {
	dumps := testkit.Must(filepath.Glob("testdata/releases/*.sql"))
	newest := slices.MaxFunc(dumps, func(a, b string) int { return strings.Compare(fmt.Sprintf("%99s", a), fmt.Sprintf("%99s", b)) })
	text := string(testkit.Must(os.ReadFile(newest)))
	before, s := load(t, text), openStore(t, load(t, text))
	for _, table := range s.texts(`SELECT name FROM sqlite_schema WHERE type = 'table'`) {
		if released := regexp.MustCompile(`CREATE TABLE[A-Z ]* "?` + table + `\b`).MatchString(text); released && s.count(table) == 0 {
			t.Errorf("the newest dump has no row in %s, so its migration is not tested", table)
		}
	}

	check(t, s.sql(`DELETE FROM stop; UPDATE users SET role = 'viewer'; ALTER TABLE surveys DROP COLUMN problem; DROP TABLE patterns`))
	lost := strings.Join(s.lostSince(before), "\n")
	for _, want := range []string{"stop", "users", "surveys", "patterns"} {
		if !strings.Contains(lost, want) {
			t.Errorf("the loss in %s is not among:\n%s", want, lost)
		}
	}
	expect(t, "a field that no type reads", unread("nodes.nodes", `[{"name": "a", "zone": "b"}]`), []string{"nodes.nodes[0].zone is no longer read"})
}

// load returns the path of a database that holds a dump.
func load(t *testing.T, dump string) string {
	path := filepath.Join(t.TempDir(), "slipway.db")
	file := testkit.Must(sql.Open(driverName, path))
	testkit.Must(file.ExecContext(t.Context(), dump))
	check(t, file.Close())
	return path
}

func (s store) texts(query string, args ...any) []string {
	return testkit.Must(all(s.t.Context(), s.Reader, itself[string], query, args...))
}

// lostSince compares every value with that in the database as it was before its migration.
func (s store) lostSince(path string) (lost []string) {
	file := testkit.Must(sql.Open(driverName, path))
	defer file.Close()
	before := store{DB: &DB{Reader: Reader{query: file.QueryContext}}, t: s.t}
	for _, table := range before.texts(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence')`) {
		columns := before.texts(`SELECT name FROM pragma_table_info(?)`, table)
		// TestWhatTheReleaseStoredOfEKSIsMigratedWhole compares the documents that were reshaped.
		kept := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return reshaped[table+"."+column] != "" })
		present := display.Strings(kept, func(column string) string { return cmp.Or(renamed[table+"."+column], column) })
		rows := func(table string, columns []string) string {
			return "SELECT quote(" + strings.Join(columns, ") || ',' || quote(") + ") FROM " + table + " ORDER BY 1"
		}
		now, err := all(s.t.Context(), s.Reader, itself[string], rows(cmp.Or(renamed[table], table), present))
		if err != nil || !slices.Equal(now, before.texts(rows(table, kept))) {
			lost = append(lost, fmt.Sprintf("%s no longer has the same rows (error: %v)", table, err))
		}
		for _, column := range columns {
			for _, text := range before.texts(fmt.Sprintf("SELECT %[1]s FROM %[2]s WHERE typeof(%[1]s) = 'text' AND %[1]s GLOB '[[{]*' AND json_valid(%[1]s)", column, table)) {
				lost = append(lost, unread(table+"."+column, text)...)
			}
		}
	}
	slices.Sort(lost)
	return slices.Compact(lost)
}

// unread lists the values of stored JSON that would be gone once today's type has read it and written it back.
func unread(column, text string) []string {
	if documents[column] == nil {
		return []string{column + " is missing from documents"}
	}
	typed := reflect.New(documents[column]).Interface()
	if err := json.Unmarshal([]byte(text), typed); err != nil {
		return []string{column + ": " + err.Error()}
	}
	var stored, kept any
	testkit.Check(json.Unmarshal([]byte(text), &stored))
	testkit.Check(json.Unmarshal(testkit.Must(json.Marshal(typed)), &kept))
	return missing(column, stored, kept)
}

func missing(path string, stored, kept any) (lost []string) {
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := kept.(map[string]any)
		for name, value := range stored {
			lost = append(lost, missing(path+"."+name, value, fields[name])...)
		}
	case []any:
		items, _ := kept.([]any)
		items = append(items, make([]any, len(stored))...)
		for i, value := range stored {
			lost = append(lost, missing(fmt.Sprintf("%s[%d]", path, i), value, items[i])...)
		}
	default:
		if zero := []any{nil, "", false, 0.0, "0001-01-01T00:00:00Z"}; stored != kept && (kept != nil || !slices.Contains(zero, stored)) {
			lost = append(lost, path+" is no longer read")
		}
	}
	return lost
}
