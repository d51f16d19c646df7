package readiness

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture runs the service on real SQLite, and stands in for the clusters. The tests in ./jobs use the real drivers.
type fixture struct {
	*Service
	t    *testing.T
	env  jobs.Env
	stop func()
	skew atomic.Int64

	mu       sync.Mutex
	catalog  fleet.AddonCatalog
	operator string // the version of the add-on that every cluster runs
	calls    map[string]int
	outlook  fleet.Outlook
	assess   func(context.Context, fleet.Cluster) error
}

func release(minor, newest int) fleet.AddonRelease {
	return fleet.AddonRelease{
		First: fleet.Version{Major: 1, Minor: minor}, Last: fleet.Version{Major: 1, Minor: minor, Patch: fleet.AnyPatch}, Supported: fleet.MinorRange{Oldest: 30, Newest: newest},
	}
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, operator: "1.2.0", calls: map[string]int{}, stop: func() {}}
	f.catalog = fleet.AddonCatalog{{Name: "operator", Releases: []fleet.AddonRelease{release(1, 34), release(2, 36)}}}
	f.env = jobs.Env{
		DB: testkit.Must(db.Open(t.Context(), filepath.Join(t.TempDir(), "db"))), Log: slog.New(slog.DiscardHandler),
		Now:   func() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) },
		Rules: func() fleet.Rules { f.mu.Lock(); defer f.mu.Unlock(); return fleet.Rules{Addons: f.catalog} },
	}
	t.Cleanup(func() { f.stop(); testkit.Check(f.env.DB.Close()) })
	return f
}

type anyCluster struct{ *fixture }

func (a anyCluster) Assess(ctx context.Context, t fleet.Target, o fleet.Outlook) ([]fleet.Result, error) {
	a.count("any " + t.Cluster.Name)
	return a.fixture.Assess(ctx, t, o)
}

// start stops the service if it runs, and starts a new one on the same database.
func (f *fixture) start() {
	f.stop()
	f.Service = New(f.env, Options{Clusters: f, Drivers: map[fleet.Kind]Assessor{fleet.CAPI: f}, AnyCluster: anyCluster{f}, ScanEvery: 30 * 24 * time.Hour, PerSecond: 1000})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { testkit.Check(f.Run(ctx)) })
	f.stop = func() { cancel(); running.Wait() }
}

func (f *fixture) locked(change func()) { f.mu.Lock(); defer f.mu.Unlock(); change() }
func (f *fixture) count(call string)    { f.locked(func() { f.calls[call]++ }) }

func (f *fixture) made(call string) (n int) {
	f.locked(func() { n = f.calls[call] })
	return n
}

func (*fixture) Target(_ context.Context, c fleet.Cluster) (fleet.Target, error) {
	return fleet.Target{Cluster: c}, nil
}

func (f *fixture) WorkloadTarget(ctx context.Context, c fleet.Cluster) (fleet.Target, error) {
	return f.Target(ctx, c)
}

func (*fixture) CheckReachable(context.Context, fleet.Cluster) error { return nil }

func (f *fixture) Addons(_ context.Context, c fleet.Cluster) (scan fleet.AddonScan, err error) {
	f.count("scan " + c.Name)
	f.locked(func() {
		scan = fleet.AddonScan{At: f.env.Now(), Catalog: f.catalog.Digest(), Addons: []fleet.InstalledAddon{{Name: "operator", Version: f.operator}}}
	})
	return scan, nil
}

func (f *fixture) Assess(ctx context.Context, t fleet.Target, o fleet.Outlook) ([]fleet.Result, error) {
	var assess func(context.Context, fleet.Cluster) error
	f.locked(func() { f.calls["assess"]++; f.outlook, assess = o, f.assess })
	if assess != nil {
		if err := assess(ctx, t.Cluster); err != nil {
			return nil, err
		}
	}
	return []fleet.Result{fleet.NewResult(fleet.CausePDB, fleet.Pass, "fine")}, nil
}

func (f *fixture) update(change func(db.Tx) error) {
	testkit.Check(f.env.DB.Update(f.t.Context(), change))
}

func (f *fixture) add(name string, kind fleet.Kind) fleet.Cluster {
	c := fleet.Cluster{ID: name, Name: name, Kind: kind, Version: "v1.34.1", Source: fleet.Source{UID: name}, Report: fleet.Report{Identity: name}, SeenAt: time.Now()}
	f.update(func(tx db.Tx) error { return tx.AddCluster(f.t.Context(), c) })
	return c
}

func (f *fixture) ask(id string, minor int) {
	testkit.Must(f.Ask(f.t.Context(), testkit.Must(f.env.DB.FleetReadiness(f.t.Context(), fleet.Query{ClusterID: id})), minor))
}

// await returns the cluster's row once it is as wanted, and no request is open.
func (f *fixture) await(id string, minor int, verdict fleet.ReadinessVerdict, old bool) (row fleet.ReadinessRow) {
	f.t.Helper()
	f.eventually(func() bool {
		row = testkit.Must(f.env.DB.ClusterReadiness(f.t.Context(), id)).Row(minor, f.env.Now())
		return row.Verdict == verdict && row.Old == old && !row.Asked && !row.TriedAt.IsZero()
	})
	return row
}

func (f *fixture) eventually(done func() bool) {
	f.t.Helper()
	if !testkit.Eventually(time.Minute, done) {
		f.t.Fatal("it did not happen")
	}
}

func TestAVerdictFollowsTheAddonsAndTheCatalogWithoutBeingAsked(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.operator = "1.1.0"
	f.add("a", fleet.CAPI)
	f.start()
	testkit.WantEqual(t, f.await("a", fleet.NextMinor, fleet.VerdictBlocked, false).Findings[0].Fix, "move to 1.2")

	f.locked(func() { f.operator = "1.2.0" })
	f.Rescan("a")
	f.await("a", fleet.NextMinor, fleet.VerdictReady, false)

	f.locked(func() {
		f.catalog = fleet.AddonCatalog{{Name: "operator", Releases: []fleet.AddonRelease{release(2, 34)}}}
	})
	f.update(func(db.Tx) error { return nil }) // as a reload's audit row does
	f.await("a", fleet.NextMinor, fleet.VerdictBlocked, false)
}

func TestTheDailyPassReusesTheScanAndTheNodesAndARequestScansAfresh(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.add("a", fleet.CAPI)
	nodes := []fleet.Node{{Name: "n", Version: "v1.34.1"}}
	f.update(func(tx db.Tx) error { return tx.SetNodes(t.Context(), "a", nodes) })
	f.start()
	first := f.await("a", 35, fleet.VerdictReady, false)

	f.skew.Store(int64(fleet.ReadinessInterval))
	f.start()
	f.eventually(func() bool { return f.await("a", 35, fleet.VerdictReady, false).At.After(first.At) })
	testkit.WantEqual(t, f.made("scan a"), 1)
	f.locked(func() { testkit.WantEqual(t, f.outlook.Nodes, nodes); f.operator = "1.1.0" })

	f.ask("a", 36)
	f.await("a", 36, fleet.VerdictBlocked, false)
	f.await("a", 35, fleet.VerdictBlocked, false)
}

func TestAClusterThatNoDriverUpgradesIsCheckedToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.add("imported", fleet.External)
	f.add("managed", fleet.CAPI)
	refused := f.add("refused", fleet.CAPI)
	refused.Source.Refusal, refused.Source.Unsupported = "its control plane is of an unknown kind", true
	f.update(func(tx db.Tx) error { return tx.SaveCluster(t.Context(), refused) })
	f.start()
	for name, generic := range map[string]bool{"imported": true, "managed": false, "refused": true} {
		testkit.WantEqual(t, f.await(name, 35, fleet.VerdictReady, false).CanRollOut(), !generic)
		testkit.WantEqual(t, f.made("any "+name) > 0, generic)
	}
}

func TestNothingIsReadOfAClusterThatIsDownOrUpgradingAndItsRequestEnds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	down, busy := f.add("down", fleet.CAPI), f.add("busy", fleet.CAPI)
	f.start()
	f.await("down", 35, fleet.VerdictReady, false)
	f.await("busy", 35, fleet.VerdictReady, false)

	u := fleet.NewUpgrade(busy, fleet.Plan{ClusterID: busy.ID, Steps: []fleet.Step{{Phase: fleet.PhaseVerify}}}, fleet.Scheduling{}, account.User{}, time.Now())
	change := func(change func(*fleet.Upgrade)) {
		f.update(func(tx db.Tx) error {
			_, err := tx.ChangeUpgrade(t.Context(), u.ID, func(u *fleet.Upgrade) error { change(u); return nil })
			return err
		})
	}
	down.Problem = "connection refused"
	f.update(func(tx db.Tx) error { return tx.SaveCluster(t.Context(), down) })
	f.update(func(tx db.Tx) error { return tx.AddUpgrade(t.Context(), &u) })
	change(func(u *fleet.Upgrade) { u.State, u.StartedAt = fleet.Running, time.Now() })
	reads := func() int { return f.made("assess") + f.made("scan down") + f.made("scan busy") }
	before := reads()
	for name, why := range map[string]string{"down": "connection refused", "busy": "an upgrade is running"} {
		f.ask(name, fleet.NextMinor)
		if row := f.await(name, 35, fleet.VerdictReady, true); !strings.Contains(row.Why(), why) {
			t.Errorf("%s is old because %q", name, row.Why())
		}
	}
	testkit.WantEqual(t, reads(), before)

	down.Problem = ""
	f.update(func(tx db.Tx) error { return tx.SaveCluster(t.Context(), down) })
	change(func(u *fleet.Upgrade) { u.Fail("it broke", time.Now()) })
	f.await("down", 35, fleet.VerdictReady, false)
	f.await("busy", 35, fleet.VerdictReady, false)
}

func TestAPassIsBoundedAndARequestDoesNotWaitForIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const clusters = 5 * MaxChecks
	f.assess = func(ctx context.Context, c fleet.Cluster) error {
		if c.Name != "urgent" {
			f.count("hanging")
			<-ctx.Done()
		}
		return ctx.Err()
	}
	for i := range clusters {
		f.add(fmt.Sprint("slow-", i), fleet.CAPI)
	}
	f.start()
	f.eventually(func() bool { return f.made("hanging") >= MaxChecks && f.Load().Depth >= clusters })
	f.add("urgent", fleet.CAPI)
	f.ask("urgent", fleet.NextMinor)
	f.await("urgent", 35, fleet.VerdictReady, false)
	testkit.WantEqual(t, f.made("hanging"), MaxChecks)
}

func TestARequestOutlivesARestartAndAFailureOrAPanicAffectsOneCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.assess = func(ctx context.Context, _ fleet.Cluster) error { <-ctx.Done(); return ctx.Err() }
	for _, name := range []string{"fine", "fails", "panics"} {
		f.add(name, fleet.CAPI)
	}
	f.start()
	f.ask("", 36)
	f.eventually(func() bool { return f.made("assess") >= 3 })
	f.stop()

	f.assess = func(_ context.Context, c fleet.Cluster) error {
		switch c.Name {
		case "panics":
			panic("a bug")
		case "fails":
			return fault.Errorf(fault.Unavailable, "it timed out")
		}
		return nil
	}
	f.start()
	f.await("fine", 36, fleet.VerdictReady, false)
	f.await("panics", 36, fleet.VerdictUnknown, false)
	testkit.WantEqual(t, f.await("fails", 36, fleet.VerdictUnknown, false).Problem, "it timed out")
}

func TestTheClustersOfOneRegionTakeOneSlot(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.assess = func(ctx context.Context, c fleet.Cluster) error {
		if c.IsHosted() {
			f.count("throttled")
			<-ctx.Done()
		}
		return ctx.Err()
	}
	for i := range 2 * MaxChecks {
		c := f.add(fmt.Sprint("eks-", i), fleet.CAPI)
		c.Hosted = fleet.HostedCluster{Kind: "eks", Name: c.Name, Endpoint: c.Name, Scope: fleet.Scope{Region: "eu-west-1"}}
		f.update(func(tx db.Tx) error { return tx.SaveCluster(t.Context(), c) })
	}
	f.start()
	f.eventually(func() bool { return f.made("throttled") > 0 && f.Load().Depth >= 2*MaxChecks })
	f.add("other", fleet.CAPI)
	f.await("other", 35, fleet.VerdictReady, false)
	testkit.WantEqual(t, f.made("throttled"), 1)
}
