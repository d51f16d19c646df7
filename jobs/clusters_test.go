package jobs_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

func requireError(t testing.TB, err error, code fault.Code, words ...string) {
	t.Helper()
	if fault.CodeOf(err) != code {
		t.Fatalf("got the %q error %v, want %q", fault.CodeOf(err), err, code)
	}
	for _, word := range words {
		if !strings.Contains(fault.MessageOf(err), word) {
			t.Errorf("the message %q does not say %q", fault.MessageOf(err), word)
		}
	}
}

func TestImportDiscoveryAndChecksOnlyRead(t *testing.T) {
	w := newFixture(t)
	management := w.sandbox.AddManagement("mgmt", "v1beta1")
	prod := management.AddCluster(smallCluster("prod"))
	w.imported(management.Server)
	if c := w.awaitCluster("prod", fleet.Stable); c.Kind != fleet.CAPI || c.Version != oldVersion || c.Report.NodesReady != 5 {
		t.Errorf("got %+v, want a Cluster API cluster at %s with 5 Nodes ready", c, oldVersion)
	}
	if writes := append(management.Writes(), prod.Writes()...); len(writes) > 0 {
		t.Errorf("wrote %+v", writes)
	}
}

func TestAClusterAddedLaterAppearsAndANamesakeIsQualified(t *testing.T) {
	w := newFixture(t)
	for _, name := range []string{"east", "west"} {
		management := w.sandbox.AddManagement(name, "v1beta2")
		w.imported(management.Server)
		management.AddCluster(smallCluster("prod"))
		w.awaitCluster("prod", fleet.Stable)
	}
	w.awaitCluster("west/prod", fleet.Stable)
}

func TestAClusterThatIsAlreadyKnownIsNotImported(t *testing.T) {
	v := newFixture(t).requestSmall()
	for server, first := range map[*kubesim.Server]string{v.management.Server: "mgmt-prod", v.cluster.Server: "as prod"} {
		_, err := v.clusters.Import(v.ctx(), admin, clusters.Import{Name: "again", Kubeconfig: server.Kubeconfig()})
		requireError(t, err, fault.Conflict, first)
	}
}

func TestAnImportThatCannotConnectStoresNothing(t *testing.T) {
	w := newFixture(t)
	server := w.sandbox.AddStandalone("edge", oldVersion, 1)
	server.SetFault(apiserver.Down)
	_, err := w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "edge", Kubeconfig: server.Kubeconfig()})
	requireError(t, err, fault.Invalid, "503")
	if ids := testkit.Must(w.DB.ClusterIDs(w.ctx())); len(ids) > 0 {
		t.Errorf("stored %v", ids)
	}
}

func TestMoreHungClustersThanSlotsDelayNoOther(t *testing.T) {
	w := newFixture(t, func(w *fixture) { w.options.Clusters.Timeout = 2 * waitTimeout })
	for i := range clusters.MaxProbes + 1 {
		server := w.sandbox.AddStandalone(fmt.Sprint("hung-", i), oldVersion, 1)
		c := w.imported(server)
		server.SetFault(apiserver.Hang)
		testkit.Must(w.clusters.Refresh(w.ctx(), c.ID))
	}
	last := w.sandbox.AddStandalone("last", oldVersion, 1)
	c := w.imported(last)
	last.SetFault(apiserver.Down)
	testkit.Must(w.clusters.Refresh(w.ctx(), c.ID))
	w.awaitCluster("last", fleet.Unreachable)
}

func TestRemovalWaitsForAnUpgradeAndThenTakesTheClustersWithNoHistoryToo(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.management.AddCluster(smallCluster("scratch"))
	v.awaitCluster("scratch", fleet.Stable)
	management := v.named("mgmt-prod")
	requireError(t, v.remove(v.named("prod").ID), fault.Conflict, "would only come back")
	requireError(t, v.remove(management.ID), fault.Conflict, "prod has an active upgrade")
	v.decide(fleet.Cancel)
	testkit.Must(v.clusters.Remove(v.ctx(), admin, management.ID))
	requireEqual(t, "what is left", v.entries(), []string{"prod"})
	requireEqual(t, "the state of the cluster with a history", v.named("prod").State, fleet.Missing)
	v.requireWrites(nil)
}

func TestAnUpgradeFailsWhenItsClusterIsDeleted(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.cluster.Orphan()
	v.awaitCluster("prod", fleet.Missing)
	if u := v.upgrade(); u.State != fleet.Failed || !strings.Contains(u.Status, "no longer in mgmt-prod") {
		t.Errorf("the upgrade is %s: %s", u.State, u.Status)
	}
}

func TestAnUnreachableClusterGetsNoPlan(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.decide(fleet.Cancel)
	v.cluster.SetFault(apiserver.Down)
	testkit.Must(v.clusters.Refresh(v.ctx(), v.named("prod").ID))
	c := v.awaitCluster("prod", fleet.Unreachable)
	_, err := v.upgrades.Request(v.ctx(), operator, c.ID, fleet.Request{Version: testkit.Must(fleet.ParseVersion(newVersion))})
	requireError(t, err, fault.Conflict, "prod is unreachable", "503")
}
