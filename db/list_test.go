package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// pick cycles through values, which makes ties.
func pick[T any](i int, values ...T) T { return values[i%len(values)] }

// instant has numbers of several lengths, which would sort otherwise as text.
func instant(i int) time.Time { return time.UnixMilli(pick[int64](i, 9, 10, 100, 2e12)).UTC() }

func stamp(at time.Time) string { return fmt.Sprintf("%020d", at.UnixMilli()) }

// listing describes a list apart from its SQL.
type listing[T any] struct {
	table table[T]
	add   func(tx Tx, i int) error
	list  func(Reader, context.Context, fleet.Query) (fleet.List[T], error)
	id    func(T) string
	keys  map[string]func(T) string
}

// pagesThrough reads every order of a list three rows at a time, and adds a row after each page.
func (l listing[T]) pagesThrough(t *testing.T) {
	expect(t, "the sorts under test", slices.Sorted(maps.Keys(l.keys)), slices.Sorted(maps.Keys(l.table.sorts)))
	const rows = 14
	s, undo := newStore(t), errors.New("undo")
	for name, key := range l.keys {
		for sort, direction := range map[string]int{name: 1, "-" + name: -1} {
			err := s.Update(t.Context(), func(tx Tx) error {
				for i := range rows {
					check(t, l.add(tx, i))
				}
				first, err := l.list(tx.Reader, t.Context(), fleet.Query{})
				check(t, err)
				expect(t, "rows at first", len(first.Items), rows)

				var got []T
				for q, n := (fleet.Query{Sort: sort, Limit: 3}), rows; n < 3*rows; n++ {
					page, err := l.list(tx.Reader, t.Context(), q)
					check(t, err)
					expect(t, sort+": the total", page.Total, n)
					got = append(got, page.Items...)
					if q.Cursor = page.Next; q.Cursor == "" {
						break
					}
					check(t, l.add(tx, n))
				}

				times := map[string]int{}
				for _, row := range got {
					times[l.id(row)]++
				}
				expect(t, sort+": distinct rows", len(times), len(got))
				for _, row := range first.Items {
					expect(t, sort+": times that "+l.id(row)+" came", times[l.id(row)], 1)
				}
				if !slices.IsSortedFunc(got, func(a, b T) int { return direction * cmp.Compare(key(a), key(b)) }) {
					t.Errorf("%s: out of order: %v", sort, got)
				}
				return undo
			})
			expectError(t, err, fault.Internal, "undo")
		}
	}
}

func TestEveryOrderOfClustersPagesThroughEachRowOnce(t *testing.T) {
	versions := []string{"", "v1.9.0", "v1.33.9", "v1.33.10"}
	listing[fleet.Cluster]{
		table: clusters, list: Reader.Clusters, id: func(c fleet.Cluster) string { return c.ID },
		add: func(tx Tx, i int) error {
			c := imported(fmt.Sprint(pick(i, "a", "B", "É", "c", "1"), i))
			c.Kind, c.Version, c.SeenAt = pick(i, fleet.CAPI, "other", fleet.External), pick(i, versions...), instant(i)
			c.Problem, c.CheckedAt = pick(i, "", "", "down"), pick(i, epoch, time.Time{})
			return tx.AddCluster(t.Context(), c)
		},
		keys: map[string]func(fleet.Cluster) string{
			"name":    func(c fleet.Cluster) string { return strings.ToLower(c.Name) },
			"kind":    func(c fleet.Cluster) string { return string(c.Kind) },
			"state":   func(c fleet.Cluster) string { return string(c.State) },
			"version": func(c fleet.Cluster) string { return fmt.Sprint(slices.Index(versions, c.Version)) },
			"seen":    func(c fleet.Cluster) string { return stamp(c.SeenAt) },
		},
	}.pagesThrough(t)
}

func TestEveryOrderOfUpgradesPagesThroughEachRowOnce(t *testing.T) {
	listing[fleet.Upgrade]{
		table: upgrades, list: Reader.Upgrades, id: func(u fleet.Upgrade) string { return u.ID },
		add: func(tx Tx, i int) error {
			u := requested(imported(pick(i, "a", "B", "c", "10", "9")))
			u.CreatedAt, u.Requester.Name, u.State = instant(i), pick(i, "olga", "Zoe", "Olga"), pick(i, fleet.Running, fleet.Paused)
			return tx.AddUpgrade(t.Context(), &u)
		},
		keys: map[string]func(fleet.Upgrade) string{
			"requested": func(u fleet.Upgrade) string { return stamp(u.CreatedAt) },
			"cluster":   func(u fleet.Upgrade) string { return strings.ToLower(u.ClusterName) },
			"state":     func(u fleet.Upgrade) string { return string(u.State) },
			"requester": func(u fleet.Upgrade) string { return strings.ToLower(u.Requester.Name) },
		},
	}.pagesThrough(t)
}

func TestEveryOrderOfEventsPagesThroughEachRowOnce(t *testing.T) {
	serial := func(e fleet.Event) string { return e.Message }
	l := listing[fleet.Event]{
		table: events, list: Reader.Audit, id: serial,
		add: func(tx Tx, i int) error {
			return tx.Record(t.Context(), fleet.Event{
				At: instant(i), Message: fmt.Sprintf("%03d", i), UpgradeID: "one",
				Actor: pick(i, "olga", "Zoe", fleet.System), Action: pick(i, "user.add", "cluster.gone"), ClusterName: pick(i, "", "a", "B", "c"),
			})
		},
		keys: map[string]func(fleet.Event) string{
			"time":    serial, // however the clock has jumped
			"actor":   func(e fleet.Event) string { return strings.ToLower(e.Actor) },
			"action":  func(e fleet.Event) string { return e.Action },
			"cluster": func(e fleet.Event) string { return strings.ToLower(e.ClusterName) },
		},
	}
	t.Run("in the audit trail", l.pagesThrough)
	l.list = func(r Reader, ctx context.Context, q fleet.Query) (fleet.List[fleet.Event], error) {
		return r.Timeline(ctx, "one", q)
	}
	t.Run("in a timeline", l.pagesThrough)
}

func (s store) clusterNames(q fleet.Query) (names []string) {
	s.t.Helper()
	page, err := s.Clusters(s.t.Context(), q)
	check(s.t, err)
	expect(s.t, "the total", page.Total, len(page.Items))
	for _, c := range page.Items {
		names = append(names, c.Name)
	}
	return names
}

func TestASearchIsPlainTextInAnyLetterCase(t *testing.T) {
	s, labelled := newStore(t), imported("axb")
	labelled.Labels, labelled.Version = map[string]string{"team": "Blue"}, "v1.33.5"
	s.addClusters(labelled, imported("a_b"), imported("50%"), imported("o'neil"), imported("Zürich"), imported("οδος"), imported("МОСКВА"))

	for search, want := range map[string][]string{
		"%": {"50%"}, "_": {"a_b"}, "'": {"o'neil"}, `\`: nil, "a%b": nil, "' OR 1 --": nil, "\x00": nil, "\xff": nil,
		" ZÜR ": {"Zürich"}, "zu\u0308r": {"Zürich"}, "ΟΔΟΣ": {"οδος"}, "москва": {"МОСКВА"},
		"team=blue": {"axb"}, "1.33": {"axb"}, "null": nil,
	} {
		expect(t, fmt.Sprintf("the search %q", search), s.clusterNames(fleet.Query{Search: search}), want)
	}
}

func TestFiltersNarrowAListTogether(t *testing.T) {
	s, mgmt := newStore(t), imported("mgmt")
	s.Drivers = fleet.Drivers{namedKind(fleet.CAPI)}
	up, down := discovered("up", mgmt), discovered("down", mgmt)
	down.Problem = "down"
	s.addClusters(mgmt, up, down)
	expect(t, "by kind", s.clusterNames(fleet.Query{Kind: "External"}), []string{"mgmt"})
	expect(t, "by owner", s.clusterNames(fleet.Query{ClusterID: mgmt.ID}), []string{"down", "up"})
	expect(t, "by kind and state", s.clusterNames(fleet.Query{Kind: "capi", State: "importing"}), []string{"up"})

	u := requested(up)
	check(t, errors.Join(s.addUpgrade(u), s.addUpgrade(requested(down)), s.decide(u, fleet.Approve)))
	for _, q := range []fleet.Query{{State: "running"}, {ClusterID: up.ID}, {Search: "UP olga v1.33.5"}} {
		page, err := s.Upgrades(t.Context(), q)
		check(t, err)
		expect(t, fmt.Sprintf("upgrades for %+v", q), page, fleet.List[fleet.Upgrade]{Items: []fleet.Upgrade{s.upgrade(u.ID)}, Total: 1})
	}
}

func TestABadQueryIsNamed(t *testing.T) {
	s := newStore(t)
	s.addClusters(imported("a"), imported("b"))
	byState, err := s.Clusters(t.Context(), fleet.Query{Sort: "state", Limit: 1})
	check(t, err)

	for _, c := range []struct {
		query fleet.Query
		want  string
	}{
		{fleet.Query{Sort: "name; DROP TABLE clusters"}, `cannot sort by "name; DROP TABLE clusters": choose one of kind, name, seen, state, version`},
		{fleet.Query{Sort: "-"}, "cannot sort by"},
		{fleet.Query{Limit: -1}, "limit must be between 1 and 500"},
		{fleet.Query{Limit: 501}, "limit must be between 1 and 500"},
		{fleet.Query{Cursor: "!"}, "cursor"},
		{fleet.Query{Cursor: "bm90IGpzb24"}, "cursor"},
		{fleet.Query{Cursor: byState.Next, Sort: "-state"}, "cursor"},
		{fleet.Query{State: "happy"}, `"happy" is not a state`},
		{fleet.Query{Kind: "big"}, `"big" is not a kind`},
	} {
		_, err := s.Clusters(t.Context(), c.query)
		expectError(t, err, fault.Invalid, c.want)
	}
	_, err = s.Upgrades(t.Context(), fleet.Query{Cursor: byState.Next, Sort: "state"})
	expectError(t, err, fault.Invalid, "the cursor is not from this list")
	_, err = s.Upgrades(t.Context(), fleet.Query{State: "stable"})
	expectError(t, err, fault.Invalid, `"stable" is not a state`)
	_, err = s.Audit(t.Context(), fleet.Query{Kind: "big"})
	expectError(t, err, fault.Invalid, `"big" is not a kind`)
}

// namedKind is a driver that has nothing but its kind.
type namedKind fleet.Kind

func (k namedKind) Info() fleet.KindInfo { return fleet.KindInfo{Kind: fleet.Kind(k)} }

func (namedKind) Describe(fleet.Cluster, []fleet.Node) fleet.Inventory { return fleet.Inventory{} }
