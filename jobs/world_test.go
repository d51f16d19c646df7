package jobs

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/aws"
	"slipway/internal/capi"
	"slipway/internal/eks"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

// patience bounds every wait. Only a test that fails ever reaches it.
const patience = 2 * time.Minute

const oldVersion, newVersion = "v1.33.5", "v1.34.1"

var (
	admin    = account.User{ID: "1", Name: "ada", Role: account.Admin}
	approver = account.User{ID: "2", Name: "ben", Role: account.Approver}
	operator = account.User{ID: "3", Name: "cy", Role: account.Operator}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is the jobs on SQLite and the real adapters, beside a simulated fleet.
// Unless a test asks, nothing in it runs on a timer, so whatever a test sees happen was brought on by an event.
type world struct {
	Env
	t        testing.TB
	dbFile   string
	sandbox  *sandbox.Sandbox
	options  ClusterOptions
	driver   *spy
	aws      *sandbox.AWS
	region   *sandbox.Region // the one that Slipway is set up for
	network  Network
	cloud    *aws.Cloud
	vpcs     *VPCs
	clusters *Clusters
	upgrades *Upgrades
	rollouts *Rollouts
	resync   time.Duration
	poll     time.Duration // of EKS, which cannot be watched
	handRun  bool          // the test calls the runner's advance, and nothing else does
	noChecks bool          // the test checks the clusters, and nothing else does
	stop     func()
	skew     atomic.Int64 // how far the clock is ahead
}

func newWorld(t *testing.T, adjust ...func(*world)) *world {
	t.Helper()
	t.Parallel()
	return openWorld(t, adjust...)
}

func openWorld(t testing.TB, adjust ...func(*world)) *world {
	t.Helper()
	w := &world{t: t, poll: 20 * time.Millisecond, sandbox: testkit.Must(sandbox.Start(5 * time.Millisecond)), driver: new(spy), resync: time.Hour}
	t.Cleanup(w.sandbox.Close)
	dir := t.TempDir()
	w.dbFile = filepath.Join(dir, "slipway.db")
	w.Env = Env{
		DB:  testkit.Must(db.Open(t.Context(), w.dbFile)),
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Now: func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) },
	}
	t.Cleanup(func() { testkit.Check(w.DB.Close()) })
	testkit.Check(auth.CreateKeyFile(filepath.Join(dir, "key")))
	w.aws = w.sandbox.AWS()
	w.region = w.aws.Region(sandbox.DefaultAccountID, "eu-west-1")
	cloud := aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}, Attempts: 1, EKSRate: 1e6})
	w.cloud = cloud
	w.network = cloud
	w.options = ClusterOptions{
		Key: testkit.Must(auth.ReadKeyFile(filepath.Join(dir, "key"))), Inspector: kube.Inspector{}, Discoverer: eksa.NewDiscoverer(nil),
		Vault: cloud, Interval: time.Hour, Timeout: patience,
	}
	for _, change := range adjust {
		change(w)
	}
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

// build makes new jobs on the same database, as a new process would.
func (w *world) build() {
	w.vpcs = NewVPCs(w.Env, VPCOptions{Network: w.network, Owner: "slipway", Interval: time.Hour})
	onEKS := eks.NewDriver(w.cloud, w.poll)
	w.options.VPCs, w.options.EKS = w.vpcs, onEKS
	w.clusters = NewClusters(w.Env, w.options)
	onAnywhere := eksa.NewDriver()
	onAnywhere.Lifecycle = w.Lifecycle
	w.upgrades = NewUpgrades(w.Env, w.clusters, map[fleet.Kind]Driver{
		fleet.CAPI: spied{capi.Driver{Guard: eksa.Guard, Lifecycle: w.Lifecycle}, w.driver}, fleet.EKSAnywhere: spied{onAnywhere, w.driver}, fleet.AmazonEKS: spied{onEKS, w.driver},
	})
	w.upgrades.resync = w.resync
	w.rollouts = NewRollouts(w.Env, w.upgrades)
	w.rollouts.ProbeEvery = 50 * time.Millisecond
}

func (w *world) start() {
	w.build()
	ctx, cancel := context.WithCancel(kube.WithLog(context.Background(), w.Log))
	var running sync.WaitGroup
	checker, runner := w.clusters.Run, w.upgrades.Run
	if w.noChecks {
		checker = func(ctx context.Context) error { <-ctx.Done(); w.clusters.queue.ShutDown(); return nil }
	}
	if w.handRun {
		runner = w.idle
	}
	for _, run := range []func(context.Context) error{checker, w.vpcs.Run, runner, w.rollouts.Run} {
		running.Go(func() {
			if err := run(ctx); ctx.Err() == nil {
				w.t.Errorf("a job ended by itself: %v", err)
			}
		})
	}
	w.stop = func() { cancel(); running.Wait() }
}

// idle stands in for the runner's loop.
func (w *world) idle(ctx context.Context) error {
	<-ctx.Done()
	w.upgrades.queue.ShutDown()
	w.upgrades.watches.running.Wait()
	return nil
}

// checksByHand keeps checks out of the background. To stop them later is not enough: a request of theirs can still arrive.
func checksByHand(w *world) { w.noChecks = true }

func (w *world) restart() {
	w.stop()
	w.start()
}

func (w *world) ctx() context.Context { return w.t.Context() }

func (w *world) imported(server *sandbox.Server) fleet.Cluster {
	return testkit.Must(w.clusters.Import(w.ctx(), admin, Import{Name: server.Name, Kubeconfig: server.Kubeconfig()}))
}

// named returns the cluster of that name, or the zero Cluster.
func (w *world) named(name string) fleet.Cluster {
	for _, c := range testkit.Must(w.DB.Clusters(w.ctx(), fleet.Query{Search: name})).Items {
		if c.Name == name {
			return c
		}
	}
	return fleet.Cluster{}
}

func (w *world) awaitCluster(name string, state fleet.ClusterState) (c fleet.Cluster) {
	w.t.Helper()
	w.await(name+" to be "+string(state), func() bool { c = w.named(name); return c.State == state })
	return c
}

func smallCluster(name string) sandbox.ClusterSpec {
	return sandbox.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 3, Workers: []sandbox.Pool{{Name: "general", Replicas: 2}}, CNI: "cilium"}
}

// voyage is a simulated cluster, and an upgrade of it that has been requested.
type voyage struct {
	*world
	management *sandbox.Management
	cluster    *sandbox.Cluster
	id         string
}

// discover returns a voyage that has no upgrade yet.
func (w *world) discover(apiVersion string, spec sandbox.ClusterSpec) voyage {
	w.t.Helper()
	v := voyage{world: w, management: w.sandbox.AddManagement("mgmt-"+spec.Name, apiVersion)}
	v.cluster = v.management.AddCluster(spec)
	w.imported(v.management.Server)
	w.awaitCluster(spec.Name, fleet.Stable)
	return v
}

// try requests an upgrade, to newVersion unless the request names another.
func (v voyage) try(request fleet.Request) (fleet.Upgrade, error) {
	request.Version = cmp.Or(request.Version, testkit.Must(fleet.ParseVersion(newVersion)))
	return v.upgrades.Request(v.ctx(), operator, v.named(v.cluster.Name).ID, request)
}

func (v voyage) ask(request fleet.Request) voyage {
	v.t.Helper()
	u, err := v.try(request)
	if err != nil {
		v.t.Fatal(err)
	}
	v.id = u.ID
	return v
}

func (w *world) request(apiVersion string, spec sandbox.ClusterSpec, request fleet.Request) voyage {
	w.t.Helper()
	return w.discover(apiVersion, spec).ask(request)
}

func (w *world) requestSmall() voyage {
	w.t.Helper()
	return w.request("v1beta2", smallCluster("prod"), fleet.Request{})
}

func (v voyage) upgrade() fleet.Upgrade { return testkit.Must(v.DB.Upgrade(v.ctx(), v.id)) }

func (v voyage) decide(action fleet.Action) {
	testkit.Must(v.upgrades.Decide(v.ctx(), v.id, fleet.Decision{Action: action, By: approver, PlanHash: v.upgrade().Plan.Hash()}))
}

func (v voyage) awaitUpgrade(what string, done func(fleet.Upgrade) bool) (u fleet.Upgrade) {
	v.t.Helper()
	defer func() {
		if v.t.Failed() {
			v.t.Logf("the upgrade is %s: %s", u.State, u.Status)
		}
	}()
	v.await(what, func() bool {
		u = v.upgrade()
		if !done(u) && (u.State.Final() || u.State == fleet.NeedsAttention) {
			v.t.Fatalf("the upgrade has stopped short of %s", what)
		}
		return done(u)
	})
	return u
}

func (v voyage) awaitState(state fleet.UpgradeState) fleet.Upgrade {
	v.t.Helper()
	return v.awaitUpgrade("the upgrade to be "+string(state), func(u fleet.Upgrade) bool { return u.State == state })
}

// fluxAgent marks the writes that a test makes in place of a sync from Git.
const fluxAgent = "flux"

// writes lists what Slipway has changed in the management cluster.
func (v voyage) writes() (writes []string) {
	for _, w := range v.management.Writes() {
		if w.UserAgent != fluxAgent {
			writes = append(writes, w.Verb+" "+w.Resource)
		}
	}
	return writes
}

// await returns once done holds. It looks again after each commit.
func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	deadline := time.After(patience)
	for {
		changed := w.DB.Changed()
		if done() {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// spy lets a test come between the runner and its drivers.
type spy struct {
	observe, apply atomic.Pointer[hook]
	blind          bool // it watches nothing
}

type spied struct {
	Driver
	*spy
}

// hook runs in place of a call to the driver, which it may make.
type hook func(step fleet.Step, call func() error) error

func (s *spy) onObserve(h hook) { s.observe.Store(&h) }
func (s *spy) onApply(h hook)   { s.apply.Store(&h) }

func (h *hook) around(step fleet.Step, call func() error) error {
	if h == nil {
		return call()
	}
	return (*h)(step, call)
}

func (s spied) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (seen fleet.Observation, err error) {
	err = s.observe.Load().around(step, func() (err error) { seen, err = s.Driver.Observe(ctx, t, step); return err })
	return seen, err
}

func (s spied) Watch(ctx context.Context, t fleet.Target, step fleet.Step, changed func()) error {
	if s.blind {
		<-ctx.Done()
		return nil
	}
	return s.Driver.Watch(ctx, t, step, changed)
}

func (s spied) Apply(ctx context.Context, t fleet.Target, step fleet.Step) (job string, err error) {
	err = s.apply.Load().around(step, func() (err error) { job, err = s.Driver.Apply(ctx, t, step); return err })
	return job, err
}

func (w *world) configure(id string, change func(*fleet.Settings)) {
	testkit.Must(w.clusters.Configure(w.ctx(), admin, id, func(c *Configuration) error { change(&c.Settings); return nil }))
}
