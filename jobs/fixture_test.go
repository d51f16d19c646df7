package jobs_test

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

	"slipway/cmd/slipway/wiring"
	"slipway/db"
	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/jobs"
	"slipway/jobs/clusters"
	"slipway/jobs/readiness"
	"slipway/jobs/upgrades"
	"slipway/jobs/vpcs"
)

// waitTimeout bounds every wait. Only a failing test reaches it.
const waitTimeout = 2 * time.Minute

const oldVersion, newVersion = "v1.33.5", "v1.34.1"

var (
	admin    = account.User{ID: "1", Name: "ada", Role: account.Admin}
	approver = account.User{ID: "2", Name: "ben", Role: account.Approver}
	operator = account.User{ID: "3", Name: "cy", Role: account.Operator}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is the services as the server wires them, on SQLite, beside a simulated fleet.
// Unless a test asks, nothing in it runs on a timer, so whatever a test sees happen was brought on by an event.
type fixture struct {
	jobs.Env
	Rules     fleet.Rules // change them only while no job runs, or through reload
	reloaded  atomic.Pointer[fleet.Rules]
	t         testing.TB
	dbFile    string
	sandbox   *sandbox.Sandbox
	options   wiring.Options
	wrappers  []func(*wiring.Options) // each may wrap or replace adapters
	manual    map[string]bool         // the jobs that do not run, because the test does their work by hand
	driver    *spy
	inspect   atomic.Pointer[func(fleet.Kubeconfig) fleet.Kubeconfig] // comes before each probe, and may change its kubeconfig
	aws       *awssim.AWS
	region    *awssim.Region // the one that Slipway is set up for
	services  handlers.Services
	drivers   map[fleet.Kind]upgrades.Driver
	readiness readiness.Options // as wired, for a job that a test runs itself
	vpcs      *vpcs.Service
	clusters  *clusters.Service
	upgrades  *upgrades.Service
	rollouts  *upgrades.Rollouts
	stop      func()
	skew      atomic.Int64 // how far the clock is ahead
}

func newFixture(t *testing.T, adjust ...func(*fixture)) *fixture {
	t.Helper()
	t.Parallel()
	return openFixture(t, adjust...)
}

func openFixture(t testing.TB, adjust ...func(*fixture)) *fixture {
	t.Helper()
	w := &fixture{t: t, sandbox: testkit.Must(sandbox.Start(5 * time.Millisecond)), driver: new(spy), manual: map[string]bool{"notify": true, "prune": true, "readiness": true}}
	t.Cleanup(w.sandbox.Close)
	dir := t.TempDir()
	w.dbFile = filepath.Join(dir, "slipway.db")
	w.Env = jobs.Env{
		DB:    testkit.Must(db.Open(t.Context(), w.dbFile)),
		Log:   slog.New(slog.NewTextHandler(t.Output(), nil)),
		Now:   func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) },
		Rules: func() fleet.Rules { return *cmp.Or(w.reloaded.Load(), &w.Rules) },
	}
	t.Cleanup(func() { testkit.Check(w.DB.Close()) })
	testkit.Check(auth.CreateKeyFile(filepath.Join(dir, "key")))
	w.aws = w.sandbox.AWS()
	w.region = w.aws.Region(awssim.DefaultAccountID, "eu-west-1")
	w.options = wiring.Options{
		Clusters: clusters.Options{Key: testkit.Must(auth.ReadKeyFile(filepath.Join(dir, "key"))), Interval: time.Hour, Timeout: waitTimeout},
		Upgrades: upgrades.Options{Resync: time.Hour, ProbeEvery: 50 * time.Millisecond},
		VPCs:     vpcs.Options{Owner: "slipway", Interval: time.Hour},
		Cloud:    aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}, Attempts: 1, EKSRate: 1e6}),
		EKSPoll:  20 * time.Millisecond, URL: "https://slipway.example.com",
	}
	for _, change := range adjust {
		change(w)
	}
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

// reload changes the rules while the jobs run. The change must replace a slice, not edit it.
func (w *fixture) reload(change func(*fleet.Rules)) {
	rules := w.Env.Rules()
	change(&rules)
	w.reloaded.Store(&rules)
}

// wrap has every later build wrap or replace some adapters.
func (w *fixture) wrap(wrapper func(*wiring.Options)) { w.wrappers = append(w.wrappers, wrapper) }

// build makes new services on the same database, as a new process would. Stop the old ones first.
func (w *fixture) build() {
	w.options.Wrap = func(o *wiring.Options) {
		w.drivers = o.Upgrades.Drivers
		for kind, driver := range w.drivers {
			w.drivers[kind] = spied{driver, w.driver}
		}
		o.Clusters.Inspector = spiedInspector{o.Clusters.Inspector, w}
		for _, wrapper := range w.wrappers {
			wrapper(o)
		}
		w.readiness = o.Readiness
	}
	w.services = wiring.Wire(w.Env, w.options)
	w.vpcs, w.clusters, w.upgrades, w.rollouts = w.services.VPCs, w.services.Clusters, w.services.Upgrades, w.services.Rollouts
	w.readiness.Clusters = w.clusters
}

func (w *fixture) start() {
	w.build()
	ctx, cancel := context.WithCancel(kube.WithLog(context.Background(), w.Log))
	var running sync.WaitGroup
	for name, run := range wiring.Jobs(w.services) {
		manual := w.manual[name]
		running.Go(func() {
			if manual {
				<-ctx.Done() // it then runs only to shut down
			}
			if err := run(ctx); ctx.Err() == nil {
				w.t.Errorf("the job %s ended by itself: %v", name, err)
			}
		})
	}
	w.stop = func() { cancel(); running.Wait() }
}

// shutDown ends the queues and the watches of services that were built and never run.
func shutDown(services handlers.Services) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = wiring.Run(ctx, services) // it fails, since ctx has ended
}

func (w *fixture) discard() { shutDown(w.services) }

// subscribe has notices for these receivers put in the outbox, through restarts too. Nothing sends them.
func (w *fixture) subscribe(receivers []notice.Receiver) {
	w.DB.Subscribe(receivers)
	for _, r := range receivers {
		w.options.Endpoints = append(w.options.Endpoints, notify.Endpoint{Receiver: r})
	}
}

// storedKubeconfig decrypts the kubeconfig that an import has stored.
func (w *fixture) storedKubeconfig(id string) fleet.Kubeconfig {
	return testkit.Must(w.options.Clusters.Key.Decrypt(testkit.Must(w.DB.Credential(w.ctx(), id)).Encrypted, id))
}

// checksByHand turns off background probes from the start. Stopping them later is not enough, because a request may still be in flight.
func checksByHand(w *fixture) { w.manual["check"] = true }

func (w *fixture) restart() {
	w.stop()
	w.start()
}

func (w *fixture) ctx() context.Context { return w.t.Context() }

func (w *fixture) imported(server *kubesim.Server) fleet.Cluster {
	return testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: server.Name, Kubeconfig: server.Kubeconfig()}))
}

// named returns the cluster of that name, or the zero Cluster.
func (w *fixture) named(name string) fleet.Cluster {
	for _, c := range testkit.Must(w.DB.Clusters(w.ctx(), fleet.Query{Search: name})).Items {
		if c.Name == name {
			return c
		}
	}
	return fleet.Cluster{}
}

func (w *fixture) awaitCluster(name string, state fleet.ClusterState) (c fleet.Cluster) {
	w.t.Helper()
	w.await(name+" to be "+string(state), func() bool { c = w.named(name); return c.State == state })
	return c
}

func smallCluster(name string) capisim.ClusterSpec {
	return capisim.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 3, Workers: []capisim.Pool{{Name: "general", Replicas: 2}}, CNI: "cilium"}
}

// upgradeFixture is a simulated cluster, and an upgrade of it that has been requested.
type upgradeFixture struct {
	*fixture
	management *capisim.Management
	cluster    *capisim.Cluster
	id         string
}

// discover returns an upgradeFixture that has no upgrade yet.
func (w *fixture) discover(apiVersion string, spec capisim.ClusterSpec) upgradeFixture {
	w.t.Helper()
	v := upgradeFixture{fixture: w, management: w.sandbox.AddManagement("mgmt-"+spec.Name, apiVersion)}
	v.cluster = v.management.AddCluster(spec)
	w.imported(v.management.Server)
	w.awaitCluster(spec.Name, fleet.Stable)
	return v
}

// try requests an upgrade, to newVersion unless the request names another.
func (v upgradeFixture) try(request fleet.Request) (fleet.Upgrade, error) {
	request.Version = cmp.Or(request.Version, testkit.Must(fleet.ParseVersion(newVersion)))
	return v.upgrades.Request(v.ctx(), operator, v.named(v.cluster.Name).ID, request)
}

func (v upgradeFixture) submit(request fleet.Request) upgradeFixture {
	v.t.Helper()
	u, err := v.try(request)
	if err != nil {
		v.t.Fatal(err)
	}
	v.id = u.ID
	return v
}

func (w *fixture) request(apiVersion string, spec capisim.ClusterSpec, request fleet.Request) upgradeFixture {
	w.t.Helper()
	return w.discover(apiVersion, spec).submit(request)
}

func (w *fixture) requestSmall() upgradeFixture {
	w.t.Helper()
	return w.request("v1beta2", smallCluster("prod"), fleet.Request{})
}

func (v upgradeFixture) upgrade() fleet.Upgrade { return testkit.Must(v.DB.Upgrade(v.ctx(), v.id)) }

func (v upgradeFixture) decide(action fleet.Action) {
	testkit.Must(v.upgrades.Decide(v.ctx(), v.id, fleet.Decision{Action: action, By: approver, PlanHash: v.upgrade().Plan.Hash()}))
}

func (v upgradeFixture) awaitUpgrade(what string, done func(fleet.Upgrade) bool) (u fleet.Upgrade) {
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

func (v upgradeFixture) awaitState(state fleet.UpgradeState) fleet.Upgrade {
	v.t.Helper()
	return v.awaitUpgrade("the upgrade to be "+string(state), func(u fleet.Upgrade) bool { return u.State == state })
}

// fluxAgent marks the writes that a test makes in place of a sync from Git.
const fluxAgent = "flux"

// writes lists what Slipway has changed in the management cluster.
func (v upgradeFixture) writes() (writes []string) {
	for _, w := range v.management.Writes() {
		if w.UserAgent != fluxAgent {
			writes = append(writes, w.Verb+" "+w.Resource)
		}
	}
	return writes
}

// await returns once done holds. It checks again after each commit.
func (w *fixture) await(what string, done func() bool) {
	w.t.Helper()
	deadline := time.After(waitTimeout)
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

type spiedInspector struct {
	clusters.Inspector
	w *fixture
}

func (s spiedInspector) Inspect(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	if before := s.w.inspect.Load(); before != nil {
		t.Kubeconfig = (*before)(t.Kubeconfig)
	}
	return s.Inspector.Inspect(ctx, t)
}

func (w *fixture) beforeInspect(before func(fleet.Kubeconfig) fleet.Kubeconfig) {
	w.inspect.Store(&before)
}

// spy lets a test intercept the runner's calls to its drivers.
type spy struct {
	observe, apply atomic.Pointer[hook]
	blind          bool // it watches nothing
}

type spied struct {
	upgrades.Driver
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

func (w *fixture) configure(id string, change func(*fleet.Settings)) {
	testkit.Must(w.clusters.Configure(w.ctx(), admin, id, func(c *clusters.Configuration) error { change(&c.Settings); return nil }))
}
