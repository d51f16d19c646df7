package jobs_test

import (
	"slices"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

func TestANodeListThatTakesTooLongLeavesTheLastNodesAndTheirWarning(t *testing.T) {
	w := newFixture(t, checksByHand)
	server := w.sandbox.AddStandalone("prod", oldVersion, 2)
	server.SetNode(kubesim.NodeSpec{Name: "sick", Version: oldVersion})
	before := w.checked(w.imported(server).ID)
	nodes := testkit.Must(w.DB.Nodes(w.ctx(), before.ID))

	server.Stall("nodes")
	w.options.Clusters.Timeout = time.Second
	w.restart()
	w.await("a check in which only the Nodes run out of time", func() bool { c := w.checked(before.ID); return c.Problem == "" && c.Report.NodesProblem != "" })
	server.Stall()
	server.Forbid("nodes")
	w.options.Clusters.Timeout = waitTimeout
	w.restart()

	c := w.checked(before.ID)
	requireEqual(t, "the Nodes", testkit.Must(w.DB.Nodes(w.ctx(), c.ID)), nodes)
	requireEqual(t, "their counts", []int{c.Report.NodesReady, c.Report.Nodes}, []int{len(nodes) - 1, len(nodes)})
	requireEqual(t, "their age", c.NodesSeenAt(), before.SeenAt)
	requireEqual(t, "their warning", c.Warnings[0], before.Warnings[0])
	requireWords(t, c.Warnings[1].Message, "could not check the Nodes")
	issues := testkit.Must(w.clusters.HealthIssues(w.ctx(), c.ID))
	requireWords(t, issues[0].Message, "nodes is forbidden") // a soak takes nothing from an earlier check

	server.Forbid()
	server.SetNode(kubesim.NodeSpec{Name: "sick", Version: oldVersion, Ready: true})
	c = w.checked(c.ID)
	requireEqual(t, "the warnings", messages(c), nil)
	requireEqual(t, "the age of the Nodes", c.NodesSeenAt(), c.SeenAt)
}

func TestAUtilityThatCannotBeReadKeepsItsWarning(t *testing.T) {
	w := newFixture(t, checksByHand)
	server := w.withoutBifrost()
	before := w.checked(testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Kubeconfig: server.Kubeconfig(), Settings: fleet.Settings{Utilities: []string{"bifrost"}}})).ID)
	server.Forbid("deployments")
	for range 2 {
		c := w.checked(before.ID)
		requireEqual(t, "its warning", c.Warnings[0], before.Warnings[0])
		requireWords(t, c.Warnings[1].Message, "could not check the deployments")
	}
}

func TestEKSKeepsTheGroupsAddonsAndDatesThatItCouldNotReadAgain(t *testing.T) {
	f := newFixture(t, checksByHand).importEKS(awssim.EKSSpec{})
	before := f.named("prod")
	f.aws.Deny("eks:ListNodegroups", "eks:ListAddons", "eks:DescribeClusterVersions")
	f.skew.Add(int64(clusters.DescribeEvery))
	got := f.checked(before.ID).Hosted
	requireWords(t, got.Problem, "eks:ListNodegroups")
	got.Problem = ""
	requireEqual(t, "what EKS said", got, before.Hosted)
}

func TestNewCredentialsKeepTheGroupsAddonsAndDatesThatEKSDenies(t *testing.T) {
	f := newFixture(t, checksByHand).importEKS(awssim.EKSSpec{})
	before := f.named("prod")
	f.aws.Deny("eks:ListNodegroups", "eks:ListAddons", "eks:DescribeClusterVersions")
	f.skew.Add(int64(time.Minute))
	for _, c := range []fleet.Cluster{testkit.Must(f.clusters.ReplaceCredentials(f.ctx(), admin, before.ID, nil, before.Access)), f.checked(before.ID)} {
		requireWords(t, c.Hosted.Problem, "eks:ListNodegroups")
		c.Hosted.Problem = ""
		requireEqual(t, "what EKS said", c.Hosted, before.Hosted)
	}
}

func TestAListedEKSClusterThatCannotBeDescribedStaysListed(t *testing.T) {
	w := newFixture(t)
	w.addEKS(awssim.EKSSpec{Name: "prod"})
	w.addEKS(awssim.EKSSpec{Name: "gone"})
	w.vpcs.Refresh()
	before := w.awaitListing("", 2).Items[1]
	w.stop()
	scope := before.Scope
	testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error {
		return tx.SetHostedClusters(w.ctx(), scope, []fleet.HostedCluster{{Name: "prod", Problem: "throttled"}, {Name: "new", Problem: "throttled"}})
	}))
	before.Problem = "throttled"
	requireEqual(t, "the listing", w.awaitListing("", 1).Items[0], before)
}

func TestPoolsAndEtcdThatMayNoLongerBeListedStayWithTheirAge(t *testing.T) {
	for resource, spec := range map[string]capisim.ClusterSpec{
		"etcdadmclusters": prod(managedEtcd),
		"machinepools": prod(func(s *capisim.ClusterSpec) {
			s.Workers = []capisim.Pool{{Name: "spot", Replicas: 1, MachinePool: true}}
		}),
	} {
		t.Run(resource, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", spec)
			before := v.named("prod").Source
			v.management.Forbid(resource)
			v.refresh("mgmt-prod")
			v.awaitDiscoveryWarning("prod", "resource "+resource)
			kept := v.named("prod").Source
			requireEqual(t, "the groups", kept.Groups, before.Groups)
			requireEqual(t, "the members of etcd", kept.Etcd.Members, before.Etcd.Members)

			v.management.Forbid()
			v.refresh("mgmt-prod")
			v.awaitEntry("prod", "to be current", func(c fleet.Cluster) bool { return c.Source.Stale.IsZero() && c.Source.Etcd.Problem == "" })
		})
	}
}

func TestASnoozeOfOneNodeDoesNotHideThree(t *testing.T) {
	w := newFixture(t, checksByHand)
	server := w.sandbox.AddStandalone("prod", oldVersion, 3)
	id := w.imported(server).ID
	fail := func(nodes ...fleet.Node) fleet.Warning {
		for _, n := range nodes {
			server.SetNode(kubesim.NodeSpec{Name: n.Name, Version: oldVersion})
		}
		return w.checked(id).Warnings[0]
	}
	nodes := testkit.Must(w.DB.Nodes(w.ctx(), id))
	testkit.Must(w.clusters.Snooze(w.ctx(), operator, fail(nodes[0]).ID, "a new disk is on order", time.Hour))
	requireEqual(t, "snoozed while it stays the same", fail().Snooze.Active(w.Now()), true)
	requireEqual(t, "snoozed once it has grown", fail(nodes...).Snooze.Active(w.Now()), false)
	if !slices.ContainsFunc(testkit.Must(w.DB.Audit(w.ctx(), fleet.Query{Search: "grown"})).Items, func(e fleet.Event) bool { return e.Action == "warning.wake" }) {
		t.Error("the audit trail does not say why the snooze ended")
	}
}
