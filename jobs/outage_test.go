package jobs_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"slipway/cmd/slipway/wiring"
	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/notice"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

// hourOfGrace is passed only by the test's clock.
func hourOfGrace(w *fixture) { w.options.Clusters.UnreachableAfter = time.Hour }

// managedFleet is a management cluster named mgmt, whose clusters take installations. A receiver listens for outages of those alone.
type managedFleet struct {
	*fixture
	management *capisim.Management
	workloads  []*capisim.Cluster
}

func (w *fixture) managedFleet(size int) managedFleet {
	f := managedFleet{fixture: w, management: w.sandbox.AddManagement("mgmt", "v1beta2")}
	for i := range size {
		f.workloads = append(f.workloads, f.management.AddCluster(capisim.ClusterSpec{
			Name: fmt.Sprint("prod-", i), Version: oldVersion, ControlPlane: 1, Labels: map[string]string{"env": "prod"},
		}))
	}
	w.imported(f.management.Server)
	for _, each := range f.workloads {
		id := w.awaitCluster(each.Name, fleet.Stable).ID
		w.configure(id, func(s *fleet.Settings) { s.AllowInstallations, s.Utilities = true, []string{} })
	}
	w.subscribe([]notice.Receiver{{Name: "oncall", EventTypes: []notice.EventType{notice.OnUnreachable}, Selector: "env=prod"}})
	return f
}

// checkAll checks the management cluster and then each of its clusters, with the jobs stopped.
func (f managedFleet) checkAll() {
	f.check("mgmt")
	for _, each := range f.workloads {
		f.check(each.Name)
	}
}

func (w *fixture) check(name string) fleet.Cluster {
	testkit.Check(w.clusters.Reconcile(w.ctx(), w.named(name).ID))
	return w.named(name)
}

// outlast has every check fail for longer than the grace period.
func (f managedFleet) outlast() {
	for range 3 {
		f.checkAll()
		f.skew.Add(int64(31 * time.Minute))
	}
}

func (w *fixture) notices() (titles []string) {
	for _, d := range slices.Backward(testkit.Must(w.DB.Deliveries(w.ctx(), fleet.Query{})).Items) {
		titles = append(titles, d.Notice.Title)
	}
	return titles
}

func (w *fixture) auditRows() int { return testkit.Must(w.DB.Audit(w.ctx(), fleet.Query{})).Total }

func TestABlipOfAManagementClusterChangesNothing(t *testing.T) {
	f := newFixture(t, hourOfGrace).managedFleet(50)
	f.stop()
	rows := f.auditRows()
	for _, fault := range []apiserver.Fault{apiserver.Down, apiserver.Healthy} {
		f.management.SetFault(fault)
		f.checkAll()
		requireEqual(t, "whether its page tells of the failure", f.named("mgmt").Failing(), fault == apiserver.Down)
		requireEqual(t, "its state", f.named("mgmt").State, fleet.Stable)
		requireEqual(t, "clusters that take installations", f.accepting(), 50)
		requireEqual(t, "notices", f.notices(), nil)
		requireEqual(t, "audit rows", f.auditRows(), rows)
		requireEqual(t, "discovery warnings", testkit.Must(f.DB.Warnings(f.ctx(), fleet.Query{Kind: "discovery"}, f.Now())).Total, 0)
	}
}

// watchRecorder hands over the context of each watch that starts.
type watchRecorder struct {
	clusters.Discoverer
	started chan<- context.Context
}

func (r watchRecorder) WatchClusters(ctx context.Context, management fleet.Target, report func(fleet.Listing) error) error {
	r.started <- ctx
	return r.Discoverer.WatchClusters(ctx, management, report)
}

func TestDiscoveryKeepsItsWatchThroughABlip(t *testing.T) {
	watches := make(chan context.Context, 10)
	f := newFixture(t, hourOfGrace, func(w *fixture) {
		w.wrap(func(o *wiring.Options) { o.Clusters.Discoverer = watchRecorder{o.Clusters.Discoverer, watches} })
	}).managedFleet(1)
	watch := <-watches // it has discovered the fleet
	f.management.SetFault(apiserver.Down)
	f.check("mgmt")
	requireEqual(t, "whether the watch has ended", watch.Err() != nil, false)

	f.management.SetFault(apiserver.Healthy)
	f.management.AddCluster(smallCluster("later"))
	f.awaitCluster("later", fleet.Stable)
	requireEqual(t, "notices", f.notices(), nil)
}

func TestAManagementClustersOutageIsOneNoticeAndItsClustersThatAnswerStayUsable(t *testing.T) {
	f := newFixture(t, hourOfGrace).managedFleet(3)
	f.stop()
	rows := f.auditRows()
	f.management.SetFault(apiserver.Down)
	f.outlast()
	requireEqual(t, "notices", f.notices(), []string{"The cluster mgmt is unreachable"})
	requireEqual(t, "audit rows", f.auditRows(), rows+1)
	requireWords(t, testkit.Must(f.DB.Audit(f.ctx(), fleet.Query{})).Items[0].Message, "503", "the 3 clusters that it manages cannot be upgraded")
	requireEqual(t, "clusters that take installations", f.accepting(), 3)
	c := f.named("prod-0")
	requireEqual(t, "whether it was seen during the outage", c.SeenAt.After(f.named("mgmt").Outage.Since), true)
	_, err := upgradeFixture{fixture: f.fixture, cluster: f.workloads[0]}.try(fleet.Request{})
	requireError(t, err, fault.Conflict, "its management cluster mgmt is unreachable")

	f.workloads[1].SetFault(apiserver.Down)
	f.outlast()
	f.management.SetFault(apiserver.Healthy)
	f.checkAll()
	requireEqual(t, "notices", f.notices(), []string{"The cluster mgmt is unreachable", "The cluster prod-1 is unreachable", "The cluster mgmt is back"})
}

func TestClustersThatCannotBeAskedShareTheNoticeOfTheirManagementCluster(t *testing.T) {
	for name, cutOff := range map[string]func(managedFleet) (restore func()){
		"after a restart": func(f managedFleet) func() {
			f.management.SetFault(apiserver.Down)
			f.build()
			f.discard()
			return func() { f.management.SetFault(apiserver.Healthy) }
		},
		"once their tokens have expired": func(f managedFleet) func() {
			f.management.SetFault(apiserver.Down)
			f.beforeInspect(func(kubeconfig fleet.Kubeconfig) fleet.Kubeconfig {
				if bytes.Contains(kubeconfig, []byte(f.management.Endpoint()+"\n")) {
					return kubeconfig
				}
				return bytes.Replace(kubeconfig, []byte("token: "), []byte("token: expired-"), 1)
			})
			return func() { f.management.SetFault(apiserver.Healthy); f.inspect.Store(nil) }
		},
		"when it refuses Slipway": func(f managedFleet) func() {
			f.management.Forbid("machines")
			return func() { f.management.Forbid() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hourOfGrace).managedFleet(2)
			f.stop()
			rows, restore := f.auditRows(), cutOff(f)
			f.outlast()
			f.outlast()
			requireEqual(t, "clusters that take installations", f.accepting(), 0)
			requireWords(t, f.named("prod-0").Problem, "its management cluster")
			restore()
			f.checkAll()
			requireEqual(t, "clusters that take installations", f.accepting(), 2)
			requireEqual(t, "notices", f.notices(), []string{"The cluster mgmt is unreachable", "The cluster mgmt is back"})
			requireEqual(t, "audit rows", f.auditRows(), rows+2)
		})
	}
}

func TestAWithdrawnSecretIsNoLongerUsed(t *testing.T) {
	for name, withdraw := range map[string]func(*capisim.Management){
		"deleted": func(m *capisim.Management) { m.Delete("Secret", "default", "prod-0-kubeconfig") },
		"denied":  func(m *capisim.Management) { m.Forbid("secrets") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hourOfGrace).managedFleet(1)
			f.stop()
			withdraw(f.management)
			f.outlast()
			requireEqual(t, "notices", f.notices(), []string{"The cluster prod-0 is unreachable"})
		})
	}
}

func TestAFailedCheckIsTriedAgainSoonUntilTheClusterIsUnreachable(t *testing.T) {
	w := newFixture(t, func(w *fixture) { w.options.Clusters.UnreachableAfter = 500 * time.Millisecond })
	server := w.sandbox.AddStandalone("edge", oldVersion, 1)
	id := w.imported(server).ID
	server.SetFault(apiserver.Down)
	testkit.Must(w.clusters.Refresh(w.ctx(), id))
	requireWords(t, w.awaitCluster("edge", fleet.Unreachable).Problem, "503")
}

func TestARestartNeitherForgetsAnOutageNorAnnouncesItTwice(t *testing.T) {
	w := newFixture(t, hourOfGrace, checksByHand)
	w.subscribe([]notice.Receiver{{Name: "all", EventTypes: notice.EventTypes}})
	server := w.sandbox.AddStandalone("edge", oldVersion, 1)
	id := w.imported(server).ID
	server.SetFault(apiserver.Down)
	var states []fleet.ClusterState
	for range 4 {
		states = append(states, w.checked(id).State)
		w.skew.Add(int64(31 * time.Minute))
	}
	requireEqual(t, "the states", states, []fleet.ClusterState{fleet.Stable, fleet.Stable, fleet.Unreachable, fleet.Unreachable})
	server.SetFault(apiserver.Healthy)
	w.checked(id)
	requireEqual(t, "notices", w.notices(), []string{"The cluster edge is unreachable", "The cluster edge is back"})
}

func TestNeitherARequestNorASoakTakesAFailedCheckForAHealthyOne(t *testing.T) {
	v := newFixture(t, hourOfGrace).discover("v1beta2", smallCluster("prod"))
	v.stop()
	v.cluster.SetFault(apiserver.Down)
	c := v.check("prod")
	requireEqual(t, "the state", c.State, fleet.Stable)
	_, err := v.try(fleet.Request{})
	requireError(t, err, fault.Conflict, "prod does not answer, so an upgrade could not be verified", "503")
	_, err = v.clusters.HealthIssues(v.ctx(), c.ID)
	requireError(t, err, fault.Unavailable, "503")

	v.cluster.SetFault(apiserver.Healthy)
	v.submit(fleet.Request{}) // with no check in between
}

func TestAnAnswerFromAnotherClusterGetsNoGracePeriod(t *testing.T) {
	w := newFixture(t, hourOfGrace, checksByHand)
	c := w.imported(w.sandbox.AddStandalone("edge", oldVersion, 1))
	other := testkit.Must(kube.Inspector{}.Reduce(w.sandbox.AddStandalone("other", oldVersion, 1).Kubeconfig(), ""))
	testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error {
		return tx.SetCredential(w.ctx(), fleet.Credential{ClusterID: c.ID, Encrypted: w.options.Clusters.Key.Encrypt(other, c.ID)})
	}))
	requireWords(t, w.checked(c.ID).Problem, "now answers as a different cluster")
}

func TestANoticeSaysWhenAMissingClusterIsBack(t *testing.T) {
	c := newFixture(t).tenant()
	c.subscribe([]notice.Receiver{{Name: "all", EventTypes: notice.EventTypes}})
	backup := c.cluster.Backup()
	c.cluster.Orphan()
	c.awaitCluster("prod", fleet.Missing)
	c.management.Restore(backup)
	c.await("the notice of its return", func() bool { return slices.Contains(c.notices(), "The cluster prod is back") })
}
