//go:build e2e

package bench

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
)

var (
	shortHistory = flag.Int("short-history", 10_000, "rows in the short audit trail")
	longHistory  = flag.Int("long-history", 1_000_000, "rows in the long audit trail")
)

func BenchmarkHistory(b *testing.B) {
	// The long trail is rounded up, so that as many rows as ever are left to scan beside its index.
	const spare = 200 // for the rows that the benchmark itself adds
	rows := (*longHistory+spare)/db.AuditSegmentSize*db.AuditSegmentSize + db.AuditSegmentSize - spare
	short, long := newHistory(b, *shortHistory), newHistory(b, rows)
	b.Run("Audit", func(b *testing.B) { measureAudit(b, short, long) })
	b.Run("Contention", func(b *testing.B) { measureContention(b, long) })
}

// history is a small live fleet, with five years of upgrades of many more clusters that have since been removed.
type history struct {
	*fleet
	rows int
}

const formerClusters = 2000

var historyBegins = time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)

func newHistory(b *testing.B, rows int) history {
	h := history{newFleet(b, 40), rows}
	file, err := sql.Open("sqlite3", filepath.Join(h.dataDir, "slipway.db"))
	must(b, err)
	defer file.Close()
	tx, err := file.BeginTx(b.Context(), nil)
	must(b, err)
	w := &historyWriter{b: b, tx: tx, random: rand.New(rand.NewPCG(1, 1)), at: historyBegins, step: 5 * 365 * 24 * time.Hour / time.Duration(rows)}
	must(b, tx.QueryRowContext(b.Context(), `SELECT ? - count(*) FROM events WHERE action != ''`, rows).Scan(&w.left))
	w.write()
	must(b, tx.Commit())

	began := time.Now()
	s := h.serve(b, "--check-interval=24h")
	defer s.stop()
	listening := time.Since(began)
	s.awaitRest()
	fmt.Printf("%s: with %d audit rows, it listens after %s, and has built its index after %s of CPU\n", b.Name(), rows, ms(listening), ms(s.onCPU()))
	return h
}

type formerCluster struct{ id, name string }

// historyWriter writes what rollouts and their upgrades leave in the database, in the product's own words.
type historyWriter struct {
	b      *testing.B
	tx     *sql.Tx
	random *rand.Rand
	at     time.Time
	step   time.Duration
	left   int // audit rows

	statements map[string]*sql.Stmt
}

func (w *historyWriter) exec(statement string, args ...any) {
	if w.statements[statement] == nil {
		prepared, err := w.tx.PrepareContext(w.b.Context(), statement) // the transaction closes it
		must(w.b, err)
		w.statements[statement] = prepared
	}
	_, err := w.statements[statement].ExecContext(w.b.Context(), args...)
	must(w.b, err)
}

func (w *historyWriter) id() string {
	return fmt.Sprintf("%013x%013x", w.random.Uint64()>>12, w.random.Uint64()>>12)
}

func (w *historyWriter) person() string {
	return fmt.Sprintf("Person.%02d@example.com", w.random.IntN(60))
}

func (w *historyWriter) event(actor, action string, c formerCluster, upgrade, rollout, format string, args ...any) {
	if w.left > 0 {
		w.left, w.at = w.left-1, w.at.Add(w.step)
		w.exec(`INSERT INTO events (at, actor, action, message, cluster_id, cluster_name, upgrade_id, rollout_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			w.at.UnixMilli(), actor, action, fmt.Sprintf(format, args...), c.id, c.name, upgrade, rollout)
	}
}

func (w *historyWriter) write() {
	w.statements = map[string]*sql.Stmt{}
	former := make([]formerCluster, formerClusters)
	for i := range former {
		env := []string{"prod", "staging", "dev"}[i%3]
		former[i] = formerCluster{fmt.Sprintf("former%020d", i), fmt.Sprintf("%s-%s-%04d", []string{"shop", "search", "payments", "archive"}[i%4], env, i)}
		w.exec(`INSERT INTO former_clusters (id, labels) VALUES (?, json_object('env', ?, 'team', ?))`, former[i].id, env, fmt.Sprint("team-", i%17))
	}
	// The old upgrades and rollouts are copies of real ones.
	w.exec(`CREATE TEMP TABLE upgrade AS SELECT * FROM upgrades LIMIT 1`)
	w.exec(`CREATE TEMP TABLE rollout AS SELECT * FROM rollouts LIMIT 1`)
	w.event("Zoë", "fleet.pause", formerCluster{}, "", "", "Paused all upgrades: Überschwemmung in the datacenter")
	for n := 0; w.left > 0; n++ {
		from, to := fmt.Sprintf("v1.%d.%d", 20+n/200, n%9), fmt.Sprintf("v1.%d.%d", 21+n/200, n%7)
		rollout, plan, requester := w.id(), w.id()[:12], w.person()
		w.exec(`UPDATE rollout SET id = ?, version = ?, requester_name = ?, created_at = ?4, ended_at = ?4`, rollout, to, requester, w.at.UnixMilli())
		w.exec(`INSERT INTO rollouts SELECT * FROM rollout`)
		w.event(requester, "rollout.request", formerCluster{}, "", rollout, "Requested %s for env=prod", to)
		w.event(w.person(), "rollout.approve", formerCluster{}, "", rollout, "Approved plan %s", plan)
		for i := range 20 {
			w.upgrade(former[(n*20+i)%len(former)], rollout, plan, requester, from, to)
		}
	}
}

func (w *historyWriter) upgrade(c formerCluster, rollout, rolloutPlan, requester, from, to string) {
	const system = "(slipway)"
	id, plan := w.id(), w.id()[:12]
	w.exec(`UPDATE upgrade SET id = ?, cluster_id = ?, cluster_name = ?, rollout_id = ?, requester_name = ?, plan = json_set(plan, '$.from', ?, '$.to', ?),
		state = 'succeeded', created_at = ?8, started_at = ?8, ended_at = ?8`, id, c.id, c.name, rollout, requester, from, to, w.at.UnixMilli())
	w.exec(`INSERT INTO upgrades SELECT * FROM upgrade`)
	w.exec(`INSERT INTO members (rollout_id, cluster_id, reserved, member) VALUES (?1, ?2, false, json_object('clusterId', ?2, 'clusterName', ?3, 'upgradeId', ?4))`, rollout, c.id, c.name, id)
	w.event(requester, "upgrade.enlist", c, id, "", "Requested %s → %s, plan %s", from, to, plan)
	w.event(w.person(), "upgrade.approve", c, id, "", "Approved plan %s through the rollout's plan %s", plan, rolloutPlan)
	w.event(system, "upgrade.start", c, id, "", "Started")
	for _, group := range []string{"KubeadmControlPlane %s-cp", "MachineDeployment %s-general", "MachineDeployment %s-gpu"} {
		group = fmt.Sprintf(group, c.name)
		w.event(system, "upgrade.write", c, id, "", "Writing %s: spec.version %s → %s", group, from, to)
		w.event(system, "upgrade.step", c, id, "", "%s is settled: %d machines ready at %s", group, 3+w.random.IntN(40), to)
	}
	w.event(system, "upgrade.succeed", c, id, "", "Upgraded to %s in %d min", to, 10+w.random.IntN(90))
	for range 3 {
		w.event(w.person(), "user.sign-in", formerCluster{}, "", "", "Signed in from 10.0.%d.%d", w.random.IntN(4), w.random.IntN(250))
	}
	w.event(system, "cluster.unreachable", c, "", "", "Cannot reach the cluster's API server: dial tcp 10.1.%d.1:6443: i/o timeout", w.random.IntN(250))
	w.event(system, "cluster.reachable", c, "", "", "Answers again after %d min", w.random.IntN(60))
	w.event(w.person(), "warning.snooze", c, "", "", "Snoozed for 7 days: see OPS-%d", w.random.IntN(100_000))
}
