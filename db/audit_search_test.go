package db

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

var (
	trailActors  = []string{fleet.System, "olga", "OLGA", "Éva", "e\u0301va", "Straße", "_bot", "Zoë Q"}
	trailActions = []string{"upgrade.approve", "upgrade.step", "rollout.approve", "user.add", "cluster.import", "vpc.claim"}
	trailWords   = []string{
		"Approved", "plan", "v1.33.5", "→", "v1.34.1,", "env=prod", "env=prod.", "(env=production)", "team=shop,env=dev", "STRASSE", "straße", "ΟΔΟΣ", "İstanbul",
		"e\u0301clair", "Éclair", "集群", "100%", "a_b", `"quoted"`, "two\nlines", "no\u00a0break", "ﬁn",
	}
)

// newTrail returns a store with a random history of current, removed and merged clusters, in which the clock is sometimes set back.
func newTrail(t *testing.T, random *rand.Rand, rows int) (store, []fleet.Cluster) {
	s, ctx := newStore(t), t.Context()
	var fleetOf []fleet.Cluster
	for i, name := range []string{"shop", "Bank", "éclair", "_lab", "removed", "merged"} {
		c := imported(name)
		c.ID, c.Labels = "id-"+name, map[string]string{"env": pick(i, "prod", "dev"), "team": pick(i, "a", "b", "c")}
		fleetOf = append(fleetOf, c)
	}
	s.addClusters(fleetOf...)
	s.update(func(tx Tx) error {
		for i, c := range fleetOf[:2] {
			check(t, tx.AddRollout(ctx, &fleet.Rollout{ID: fmt.Sprint("rollout-", i), Members: []*fleet.Member{{ClusterID: c.ID}}}))
		}
		for i := range rows {
			e := fleet.Event{At: epoch.Add(time.Duration(i-oneOf(random, 0, 0, 0, 0, 0, 0, 0, 0, 0, 30)) * time.Hour), Actor: oneOf(random, trailActors...)}
			for range 3 {
				e.Message += oneOf(random, trailWords...) + fmt.Sprintf(" %x ", random.Uint32())
			}
			if random.IntN(5) > 0 {
				e.Action = oneOf(random, trailActions[:1+random.IntN(len(trailActions))]...)
			}
			if c := oneOf(random, fleetOf...); random.IntN(4) > 0 {
				e.ClusterID, e.ClusterName = c.ID, oneOf(random, c.Name, strings.ToUpper(c.Name))
			} else if e.Action == "cluster.import" {
				e.Action = "fleet.pause" // which no limited role may learn of
				check(t, tx.Record(ctx, e))
				continue
			}
			e.RolloutID = oneOf(random, "", "", "rollout-0", "rollout-1")
			check(t, tx.Record(ctx, e))
		}
		check(t, tx.DeleteCluster(ctx, "id-removed", fleet.Event{At: epoch}))
		return tx.MergeCluster(ctx, "id-merged", fleetOf[0], fleet.Event{At: epoch})
	})
	return s, fleetOf
}

func randomSearch(random *rand.Rand) string {
	var words []string
	for range oneOf(random, 1, 1, 2) {
		word := []rune(oneOf(random, slices.Concat(trailWords, trailActors, trailActions, []string{"env=", "absent", "\x86", fmt.Sprintf("%x", random.IntN(256))})...))
		if from := random.IntN(len(word)); random.IntN(2) == 0 {
			word = word[from : from+1+random.IntN(len(word)-from)]
		}
		words = append(words, oneOf(random, strings.ToUpper, strings.Clone, norm.NFD.String)(string(word)))
	}
	return oneOf(random, strings.Join(words, " "), strings.Join(words, ","), strings.Join(words, " "), "\x86")
}

func randomAuditQuery(random *rand.Rand, fleetOf []fleet.Cluster, rows int) fleet.Query {
	q := fleet.Query{Sort: oneOf(random, "", "-") + oneOf(random, "time", "actor", "action", "cluster"), Limit: oneOf(random, 1, 7, 50)}
	at := epoch.Add(time.Duration(random.IntN(rows)) * time.Hour)
	for range random.IntN(4) {
		oneOf(random,
			func() { q.Search = randomSearch(random) },
			func() { q.Search = randomSearch(random) },
			func() { q.Kind = oneOf(random, "upgrade", " User", "config") },
			func() { q.ClusterID = oneOf(random, fleetOf...).ID },
			func() { q.Selector = oneOf(random, "env=prod", "team in (a,b)", "!env", "*") },
			func() { q.Audit.Actor = strings.ToUpper(oneOf(random, trailActors...)) },
			func() { q.Audit.ClusterName = oneOf(random, fleetOf...).Name },
			func() { q.Audit.Action = oneOf(random, trailActions...) + "," + oneOf(random, trailActions...) },
			func() { q.Audit.Since = at },
			func() { q.Audit.Until = at.Add(time.Duration(random.IntN(rows)) * time.Hour) },
		)()
	}
	return q
}

// scanAudit is what Audit must equal: one scan, with each word looked for in the whole folded text.
func scanAudit(ctx context.Context, r Reader, q fleet.Query) (fleet.List[fleet.Event], error) {
	where := auditFilter(q)
	for _, word := range SearchWords(q.Search) {
		if labelWord.MatchString(word) {
			where = where.and(`has_label(fold(`+events.text+`), ?)`, word)
		} else {
			where = where.and(`instr(fold(`+events.text+`), ?)`, word)
		}
	}
	q.Search = ""
	return events.list(ctx, r, q, where)
}

func TestTheAuditIndexFindsExactlyWhatAScanFinds(t *testing.T) {
	const rows = 700
	random, ctx := rand.New(rand.NewPCG(1, 2)), t.Context()
	s, fleetOf := newTrail(t, random, rows)
	// The first segment has several blocks of words, and some rows are left to scan.
	check(t, s.indexAudit(ctx, 350))

	var found int
	for i := range 300 {
		if i == 50 { // what is cached must not outlast the index that it was computed from
			check(t, s.indexAudit(ctx, 45))
			expect(t, "segments", s.count("audit_segments"), 5)
		}
		role := oneOf(random, selector.Union{selector.Everything}, selector.Union{selector.Everything}, selector.Union{"env=prod"}, selector.Union{"team=b", "team=c"}, nil)
		r, q := s.Within(role), randomAuditQuery(random, fleetOf, rows)
		whole := q
		for range 3 {
			want := testkit.Must(scanAudit(ctx, r, q))
			expect(t, fmt.Sprintf("%+v for %v", q, role), testkit.Must(r.Audit(ctx, q)), want)
			if found += len(want.Items); want.Next == "" {
				break
			}
			q.Cursor = want.Next
		}

		whole.Sort, whole.Limit = "time", fleet.MaxPageSize
		var exported []fleet.Event
		check(t, r.WalkAudit(ctx, whole, func(batch []fleet.Event) error { exported = append(exported, batch...); return nil }))
		if want := testkit.Must(scanAudit(ctx, r, whole)); len(exported) != want.Total || !slices.Equal(exported[:len(want.Items)], want.Items) {
			t.Errorf("the export of %+v for %v differs: it has %d rows of %d", whole, role, len(exported), want.Total)
		}
		expect(t, fmt.Sprint("the actions for ", role), testkit.Must(r.AuditActions(ctx)),
			testkit.Must(all(ctx, r, itself[string], `SELECT DISTINCT action FROM events WHERE action != '' ORDER BY action`)))
		expect(t, fmt.Sprint("the latest for ", role), testkit.Must(r.LatestUpgradeEvents(ctx, 15)), testkit.Must(scanAudit(ctx, r, fleet.Query{Kind: "upgrade", Limit: 15})).Items)
		if t.Failed() {
			return
		}
	}
	if found < 3000 {
		t.Errorf("the queries found only %d rows, which proves little", found)
	}
}

func TestFoldsShortcutChangesNothing(t *testing.T) {
	for r := range rune(0x2200) {
		text := " A" + string(r) + "→z "
		if got, want := Fold(text), norm.NFC.String(cases.Fold().String(norm.NFD.String(strings.TrimSpace(text)))); got != want {
			t.Errorf("%q is folded to %q, want %q", text, got, want)
		}
	}
}

// The hidden row is not on the page, so only the total changes.
func TestAWatchOfIndexedRowsIsStaleOnceTheirClusterIsHidden(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for _, c := range []fleet.Cluster{labeled("shop", "prod"), labeled("bank", "prod"), labeled("lab", "prod")} {
		s.update(func(tx Tx) error { return tx.AddCluster(ctx, c, c.Event(epoch, "olga", "cluster.import", "Imported")) })
	}
	check(t, s.indexAudit(ctx, 3))
	w, prod, q := s.NewWatch(), s.Within(selector.Union{"env=prod"}), fleet.Query{Limit: 1}
	defer w.Close()
	expect(t, "rows", testkit.Must(prod.Audit(w.Record(ctx), q)).Total, 3)
	s.update(func(tx Tx) error { return tx.SaveCluster(ctx, labeled("shop", "dev")) })
	stale, _ := w.Check(ctx)
	expect(t, "stale", stale, true)
	expect(t, "rows afterwards", testkit.Must(prod.Audit(ctx, q)).Total, 2)
}
