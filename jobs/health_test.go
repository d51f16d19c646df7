package jobs_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/cmd/slipway/wiring"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

const noBifrost = "Health Check: failed to find any deployments in namespace bifrost"

func warningWith(c fleet.Cluster, text string) (fleet.Warning, bool) {
	for _, warning := range c.Warnings {
		if strings.Contains(warning.Message, text) {
			return warning, true
		}
	}
	return fleet.Warning{}, false
}

func (w *fixture) awaitWarning(cluster, text string) (warning fleet.Warning) {
	w.t.Helper()
	w.await("the warning "+text, func() (found bool) { warning, found = warningWith(w.named(cluster), text); return found })
	return warning
}

func (w *fixture) awaitNoWarning(cluster, text string) {
	w.t.Helper()
	w.await("the end of the warning "+text, func() bool { _, found := warningWith(w.named(cluster), text); return !found })
}

func messages(c fleet.Cluster) (all []string) {
	for _, warning := range c.Warnings {
		all = append(all, warning.Message)
	}
	return all
}

func (w *fixture) withoutBifrost() *kubesim.Server {
	server := w.sandbox.AddStandalone("prod", oldVersion, 1)
	server.Deploy("mattermost-operator", "mattermost-operator", 1, 1)
	server.Deploy("pgbouncer", "pgbouncer", 1, 1)
	return server
}

func TestAnImportWithAVPCWarnsOfBifrostUntilItIsDeployed(t *testing.T) {
	w := newFixture(t)
	server := w.withoutBifrost()
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(server, w.region.AddVPC(awssim.VPCSpec{}))))
	requireEqual(t, "the state", c.State, fleet.Stable)
	requireEqual(t, "the warnings", messages(c), []string{noBifrost})
	if again := w.checked(c.ID).Warnings[0]; again.ID != c.Warnings[0].ID || !again.FirstSeenAt.Equal(c.Warnings[0].FirstSeenAt) || !again.SeenAt.After(c.SeenAt) {
		t.Errorf("%+v became %+v", c.Warnings[0], again)
	}
	server.Deploy("bifrost", "bifrost", 1, 1)
	requireEqual(t, "the warnings", messages(w.checked(c.ID)), nil)
	requireEqual(t, "writes to the cluster", len(server.Writes()), 0)
}

func TestUtilitiesFollowTheClaimTheSettingsAndTheConfig(t *testing.T) {
	w := newFixture(t, func(w *fixture) { w.options.Clusters.Utilities = []string{"ingress"} })
	c := w.imported(w.withoutBifrost())
	requireEqual(t, "the warnings", messages(c), nil)
	configure := func(s fleet.Settings) {
		w.configure(c.ID, func(old *fleet.Settings) { *old = s })
	}
	for _, step := range []struct{ on, off func() }{
		{func() { testkit.Check(w.claim(c, w.region.AddVPC(awssim.VPCSpec{}), vpc.Primary)) }, func() { w.release(c) }},
		{func() { configure(fleet.Settings{AllowInstallations: true}) }, func() { configure(fleet.Settings{AllowInstallations: true, Utilities: []string{}}) }},
		{func() { configure(fleet.Settings{Utilities: []string{" Ingress"}}) }, func() { configure(fleet.Settings{}) }},
	} {
		step.on()
		w.awaitWarning("prod", "namespace ingress")
		step.off()
		w.awaitNoWarning("prod", "namespace ingress")
	}
}

func TestACheckThatIsForbiddenOrTimesOutSaysSo(t *testing.T) {
	w := newFixture(t)
	server := w.withoutBifrost()
	server.Forbid("deployments", "nodes")
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Kubeconfig: server.Kubeconfig(), Settings: fleet.Settings{Utilities: []string{"pgbouncer"}}}))
	if len(c.Warnings) != 2 || slices.ContainsFunc(messages(c), func(m string) bool { return !strings.Contains(m, "forbidden") }) {
		t.Errorf("the warnings are %q", messages(c))
	}

	server.Forbid()
	server.Stall("deployments")
	w.options.Clusters.Timeout = time.Second
	w.restart()
	w.awaitWarning("prod", "could not check the deployments in namespace pgbouncer: "+server.Endpoint()+" is unreachable: it did not answer in time")
}

func TestWarningsOutlastAnOutageWithTheAgeOfTheirEvidence(t *testing.T) {
	w := newFixture(t)
	server := w.withoutBifrost()
	server.ExpireAt(time.Now().Add(time.Hour))
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(server, w.region.AddVPC(awssim.VPCSpec{}))))
	server.SetFault(apiserver.Down)
	w.skew.Add(int64(2 * time.Hour))
	c = w.checked(c.ID)
	if warning, _ := warningWith(c, noBifrost); c.State != fleet.Unreachable || !warning.SeenAt.Equal(c.SeenAt) {
		t.Errorf("got %+v", c)
	}
	w.awaitWarning("prod", "the credential expired")
}

func TestAnOddVPCIsAWarningAndNoRefusal(t *testing.T) {
	w := newFixture(t)
	server, v := w.withoutBifrost(), w.region.AddVPC(awssim.VPCSpec{CIDR: "10.1.0.0/16", Bare: true})
	server.SetNode(kubesim.NodeSpec{Name: "far", Version: oldVersion, Address: "10.2.0.7", Ready: true})
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(server, v)))
	for _, text := range []string{"no subnet tagged SubnetType=private", "no security group tagged NodeType=calls", "seems to live in another VPC"} {
		if _, found := warningWith(c, text); !found {
			t.Errorf("no warning says %q: %q", text, messages(c))
		}
	}
	requireTags(t, v, v.ID, tags{"CloudClusterID": c.ID})
}

func TestASnoozeEndsByItselfAndOutlastsAWarningThatComesAndGoes(t *testing.T) {
	w := newFixture(t)
	server := w.withoutBifrost()
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(server, w.region.AddVPC(awssim.VPCSpec{}))))
	active := func() int {
		return testkit.Must(w.DB.Warnings(w.ctx(), fleet.Query{State: fleet.WarningsActive}, w.Now())).Total
	}
	id := c.Warnings[0].ID
	_, err := w.clusters.Snooze(w.ctx(), operator, id, " ", time.Hour)
	requireError(t, err, fault.Invalid, "reason")
	testkit.Must(w.clusters.Snooze(w.ctx(), operator, id, "on order", time.Hour))
	requireEqual(t, "active warnings", active(), 0)

	server.Deploy("bifrost", "bifrost", 1, 1)
	requireEqual(t, "the warnings", messages(w.checked(c.ID)), nil)
	server.Deploy("bifrost", "bifrost", 1, 0)
	requireEqual(t, "the snooze's reason", w.checked(c.ID).Warnings[0].Snooze.Reason, "on order")
	requireEqual(t, "active warnings", active(), 0)
	w.skew.Add(int64(time.Hour))
	requireEqual(t, "active warnings", active(), 1)
	requireEqual(t, "audit rows", testkit.Must(w.DB.Audit(w.ctx(), fleet.Query{Kind: "warning", Search: "on order"})).Total, 1)
}

func TestAClusterWithWarningsIsUpgradedAndTakesInstallationsWithoutAVPC(t *testing.T) {
	v := newFixture(t).requestSmall()
	accepting := func(want bool) int { return testkit.Must(v.DB.Clusters(v.ctx(), fleet.Query{Accepting: &want})).Total }
	requireEqual(t, "accepting", accepting(true), 0)
	id := v.named("prod").ID
	v.configure(id, func(s *fleet.Settings) { s.AllowInstallations = true })
	v.awaitWarning("prod", noBifrost)
	requireEqual(t, "accepting, and not", []int{accepting(true), accepting(false)}, []int{1, 1})

	v.decide(fleet.Cancel)
	v.id = testkit.Must(v.upgrades.Request(v.ctx(), operator, id, fleet.Request{Version: testkit.Must(fleet.ParseVersion(newVersion))})).ID
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)

	v.cluster.SetFault(apiserver.Down)
	v.checked(id)
	requireEqual(t, "accepting while unreachable", accepting(true), 0)
}

// tableInspector checks as if the cluster were large, so that its Nodes show no taints.
type tableInspector struct{ clusters.Inspector }

func (i tableInspector) Inspect(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	report, nodes, err := i.Inspector.Inspect(ctx, t)
	for n := range nodes {
		nodes[n].Leaving = false
	}
	return report, nodes, err
}

func TestANodeThatTheAutoscalerRemovesFromALargeClusterIsNoHealthIssue(t *testing.T) {
	w := newFixture(t, func(w *fixture) {
		w.wrap(func(o *wiring.Options) { o.Clusters.Inspector = tableInspector{o.Clusters.Inspector} })
	})
	server := w.sandbox.AddStandalone("edge", oldVersion, 2)
	id := w.imported(server).ID
	server.SetNode(kubesim.NodeSpec{Name: "edge-node-2", Version: oldVersion})
	requireEqual(t, "the issues", len(testkit.Must(w.clusters.HealthIssues(w.ctx(), id))), 1)
	server.Edit("Node", "", "edge-node-2", `{"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}}`)
	requireEqual(t, "the issues", len(testkit.Must(w.clusters.HealthIssues(w.ctx(), id))), 0)
}
