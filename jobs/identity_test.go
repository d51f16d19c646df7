package jobs_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"slipway/db"
	"slipway/internal/eksa"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/selector"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

// tenant is the cluster prod in the management cluster east, with a claim, a setting and a cancelled upgrade.
type tenant struct {
	upgradeFixture
	vpc    *awssim.VPC
	before fleet.Cluster
	tags   map[string]tags
}

func ofTeamShop(s *capisim.ClusterSpec) { s.Labels = map[string]string{"team": "shop"} }

func (w *fixture) tenant() tenant {
	v := upgradeFixture{fixture: w, management: w.sandbox.AddManagement("east", "v1beta2")}
	v.cluster = v.management.AddCluster(prod(ofTeamShop))
	w.imported(v.management.Server)
	id := w.awaitCluster("prod", fleet.Stable).ID
	v = v.submit(fleet.Request{})
	v.decide(fleet.Cancel)
	w.configure(id, func(s *fleet.Settings) { s.AllowInstallations, s.Utilities = true, []string{} })
	network := w.region.AddVPC(awssim.VPCSpec{})
	before := testkit.Must(w.clusters.ClaimVPC(w.ctx(), admin, id, vpc.ClaimRequest{VPCID: network.ID, Slot: vpc.Primary}))
	return tenant{v, network, before, network.AllTags()}
}

func (w *fixture) importWest() *capisim.Management {
	m := w.sandbox.AddManagement("west", "v1beta2")
	w.imported(m.Server)
	return m
}

func pause(m *capisim.Management, on bool) {
	m.Edit("Cluster", "default", "prod", fmt.Sprintf(`{"spec": {"paused": %t}}`, on))
}

func giveSecret(m *capisim.Management, kubeconfig []byte) {
	m.Edit("Secret", "default", "prod-kubeconfig", fmt.Sprintf(`{"data": {"value": %q}}`, base64.StdEncoding.EncodeToString(kubeconfig)))
}

func (w *fixture) entries() (names []string) {
	for _, c := range testkit.Must(w.DB.Clusters(w.ctx(), fleet.Query{})).Items {
		names = append(names, c.Name)
	}
	return names
}

func (w *fixture) awaitEntries(want ...string) {
	w.t.Helper()
	defer func() {
		if w.t.Failed() {
			w.t.Logf("the entries are %q", w.entries())
		}
	}()
	w.await(fmt.Sprintf("the entries %q", want), func() bool { return slices.Equal(w.entries(), want) })
}

func (w *fixture) awaitEntry(name, what string, holds func(fleet.Cluster) bool) (c fleet.Cluster) {
	w.t.Helper()
	w.await(name+" "+what, func() bool { c = w.named(name); return holds(c) })
	return c
}

func discoveryWarnings(c fleet.Cluster) (found []fleet.Warning) {
	return slices.DeleteFunc(slices.Clone(c.Warnings), func(w fleet.Warning) bool { return w.Check != fleet.CheckDiscovery })
}

func (w *fixture) awaitDiscoveryWarning(name, words string) (found fleet.Warning) {
	w.t.Helper()
	w.awaitEntry(name, "to warn that "+words, func(c fleet.Cluster) bool {
		return slices.ContainsFunc(discoveryWarnings(c), func(each fleet.Warning) bool { found = each; return strings.Contains(each.Message, words) })
	})
	return found
}

func (w *fixture) accepting() int {
	return testkit.Must(w.DB.Clusters(w.ctx(), fleet.Query{Accepting: new(true)})).Total
}

// requireKept checks that the entry has all that it had, and that no tag of its VPC has changed.
func (t tenant) requireKept() {
	t.t.Helper()
	c := t.named("prod")
	requireEqual(t.t, "the ID", c.ID, t.before.ID)
	requireEqual(t.t, "the VPC", c.VPCID, t.vpc.ID)
	requireEqual(t.t, "the settings", c.Settings, t.before.Settings)
	requireEqual(t.t, "the labels", c.Labels, t.before.Labels)
	requireEqual(t.t, "the tags", t.vpc.AllTags(), t.tags)
	requireEqual(t.t, "upgrades", testkit.Must(t.DB.Upgrades(t.ctx(), fleet.Query{ClusterID: c.ID})).Total, 1)
}

func (t tenant) awaitHome(management string) {
	t.t.Helper()
	t.awaitEntry("prod", "to be at home in "+management, func(c fleet.Cluster) bool {
		return c.State == fleet.Stable && c.ManagementName == management && c.Source.Refusal == "" && len(c.Source.Groups) == 3 && len(discoveryWarnings(c)) == 0
	})
	t.requireKept()
}

// oracle/cluster-api-provider-oci#73
func TestAMovedClusterKeepsItsEntryAndUpgradesInItsNewHome(t *testing.T) {
	c := newFixture(t).tenant()
	west := c.importWest()
	pause(c.management, true)
	c.awaitSource("the pause", func(s fleet.Source) bool { return s.Paused }) // clusterctl takes longer than discovery's pace
	moved := west.Restore(c.cluster.Backup())

	c.awaitDiscoveryWarning("prod", "Cluster default/prod in west describes this cluster too")
	c.awaitEntries("east", "prod", "west")
	requireEqual(t, "its management cluster while both have it", c.named("prod").ManagementName, "east")

	c.cluster.Orphan()
	pause(west, false)
	c.awaitHome("west")
	c.awaitEntries("east", "prod", "west")
	for _, action := range []string{"cluster.missing", "cluster.unreachable", "vpc.release"} {
		requireEqual(t, action, testkit.Must(c.DB.Audit(c.ctx(), fleet.Query{Audit: fleet.AuditFilter{Action: action}})).Total, 0)
	}

	v := upgradeFixture{fixture: c.fixture, management: west, cluster: moved}.askOnceSettled(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireSuccess([]string{patchControlPlane, patchWorkers, patchWorkers})
	c.requireWrites(nil)
}

func TestASecretThatAMoveHasTakenIsNoOutageForAWhile(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod())
	pause(v.management, true)
	v.awaitSource("the pause", func(s fleet.Source) bool { return s.Paused })
	v.management.Delete("Secret", "default", "prod-kubeconfig")
	id := v.named("prod").ID
	requireEqual(t, "the state at first", v.checked(id).State, fleet.Stable)
	v.skew.Store(int64(clusters.MoveGrace))
	requireEqual(t, "the state later", v.checked(id).State, fleet.Unreachable)
}

func TestAPauseExcusesNoOtherFailureToReadTheSecret(t *testing.T) {
	for name, cutOff := range map[string]func(upgradeFixture){
		"it is denied":           func(v upgradeFixture) { v.management.Forbid("secrets") },
		"it holds no kubeconfig": func(v upgradeFixture) { giveSecret(v.management, []byte("not a kubeconfig")) },
		"its management cluster is down after a restart": func(v upgradeFixture) {
			v.management.SetFault(apiserver.Down)
			v.build()
			v.discard()
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod())
			pause(v.management, true)
			v.awaitSource("the pause", func(s fleet.Source) bool { return s.Paused })
			v.stop()
			cutOff(v)
			requireEqual(t, "the state", v.check("prod").State, fleet.Unreachable)
		})
	}
}

func TestAClusterWhoseObjectVanishedIsMissingUntilItIsFoundAgain(t *testing.T) {
	t.Parallel()
	for name, restore := range map[string]func(tenant, capisim.Backup) (home string){
		"in the same management cluster": func(c tenant, b capisim.Backup) string { c.management.Restore(b); return "east" },
		"in another":                     func(c tenant, b capisim.Backup) string { c.importWest().Restore(b); return "west" },
		"in one that is imported later, after the first was removed": func(c tenant, b capisim.Backup) string {
			west := c.sandbox.AddManagement("west", "v1beta2")
			west.Restore(b)
			testkit.Must(c.clusters.Remove(c.ctx(), admin, c.named("east").ID))
			c.restart()
			c.imported(west.Server)
			return "west"
		},
		"with new credentials": func(c tenant, b capisim.Backup) string {
			c.cluster.RotateToken()
			c.stop()
			c.management.Restore(b)
			giveSecret(c.management, c.cluster.Kubeconfig())
			c.start()
			return "east"
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFixture(t).tenant()
			backup := c.cluster.Backup()
			c.cluster.Orphan()
			requireWords(t, c.awaitCluster("prod", fleet.Missing).Problem, "Cluster default/prod is no longer in east")
			c.requireKept()
			requireEqual(t, "clusters that take installations", c.accepting(), 0)
			_, err := c.try(fleet.Request{})
			requireError(t, err, fault.Conflict, "prod is missing")

			home := restore(c, backup)
			c.awaitHome(home)
			requireEqual(t, "entries of it", len(testkit.Must(c.DB.Clusters(c.ctx(), fleet.Query{Kind: "capi"})).Items), 1)
			requireEqual(t, "clusters that take installations", c.accepting(), 1)
		})
	}
}

func TestEvenAClusterWithNoHistoryKeepsItsIDThroughARestoreThatSlipwaySleptThrough(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod())
	before, backup := v.named("prod"), v.cluster.Backup()
	v.stop()
	v.cluster.Orphan()
	v.management.Restore(backup)
	v.start()
	v.awaitEntry("prod", "to follow the new object", func(c fleet.Cluster) bool { return c.State == fleet.Stable && c.Source.UID != before.Source.UID })
	requireEqual(t, "the ID", v.named("prod").ID, before.ID)
	v.awaitEntries("mgmt-prod", "prod")
}

func TestARestoreTakesOverFromAManagementClusterThatIsDown(t *testing.T) {
	c := newFixture(t).tenant()
	backup := c.cluster.Backup()
	c.management.SetFault(apiserver.Down)
	testkit.Must(c.clusters.Refresh(c.ctx(), c.named("east").ID))
	c.awaitDiscoveryWarning("prod", "east is unreachable")
	c.importWest().Restore(backup)
	c.awaitEntry("prod", "to move", func(c fleet.Cluster) bool { return c.ManagementName == "west" && c.State == fleet.Stable })
	c.awaitDiscoveryWarning("prod", "if that management cluster is gone for good, remove it")

	c.management.SetFault(apiserver.Healthy)
	testkit.Must(c.clusters.Refresh(c.ctx(), c.named("east").ID))
	c.awaitDiscoveryWarning("prod", "in east describes this cluster too, and neither is paused")
	testkit.Must(c.clusters.Remove(c.ctx(), admin, c.named("east").ID))
	c.awaitHome("west")
}

func TestOnlyAnAdminsRemovalFreesTheVPCOfAMissingCluster(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(tenant){
		"its object vanishes":               func(c tenant) { c.cluster.Orphan() },
		"its management cluster is removed": func(c tenant) { testkit.Must(c.clusters.Remove(c.ctx(), admin, c.named("east").ID)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newFixture(t).tenant()
			c.management.AddCluster(smallCluster("scratch"))
			c.awaitCluster("scratch", fleet.Stable)
			c.management.Delete("Cluster", "default", "scratch")
			c.awaitEntries("east", "prod")

			lose(c)
			c.awaitDiscoveryWarning("prod", "keeps "+c.vpc.ID+" until an admin removes it")
			requireEqual(t, "the state after a check", c.checked(c.before.ID).State, fleet.Missing)
			c.requireKept()
			testkit.Must(c.clusters.Remove(c.ctx(), admin, c.before.ID))
			requireEqual(t, "the VPC is free", c.vpc.AllTags()[c.vpc.ID]["Available"], "true")
			requireEqual(t, "the entry", c.named("prod").ID, "")
		})
	}
}

func TestAClusterOfTheSameNameWithAnotherUIDIsAnotherCluster(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(tenant){
		"a new object": func(c tenant) {
			c.cluster.Orphan()
			c.awaitCluster("prod", fleet.Missing)
			c.management.AddCluster(prod())
		},
		"the same object": func(c tenant) {
			giveSecret(c.management, c.sandbox.AddStandalone("other", oldVersion, 1).Kubeconfig())
			testkit.Must(c.clusters.Refresh(c.ctx(), c.before.ID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFixture(t).tenant()
			replace(c)
			other := c.awaitCluster("east/prod", fleet.Stable)
			if other.VPCID != "" || other.AllowInstallations {
				t.Errorf("the new cluster has inherited from the old: %+v", other)
			}
			c.awaitCluster("prod", fleet.Missing)
			c.requireKept()
		})
	}
}

// mislabelled returns the kubeconfig of a mock server that reports another cluster's UID, as a clone of its etcd would.
func mislabelled(t *testing.T, identity string) []byte {
	answers := map[string]string{
		"/version":                       `{"gitVersion": "v1.33.5"}`,
		"/apis":                          `{"kind": "APIGroupList"}`,
		"/api/v1/nodes":                  `{"kind": "NodeList"}`,
		"/api/v1/namespaces/kube-system": fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": %q}}`, identity),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, answers[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return fmt.Appendf(nil, `{"clusters": [{"name": "a", "cluster": {"server": %q}}], "users": [{"name": "a", "user": {"token": "other-token"}}],
		"contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]}`, server.URL)
}

// rival adds the management cluster west, where a Cluster of another team has this kubeconfig.
func (t tenant) rival(kubeconfig []byte) {
	west := t.sandbox.AddManagement("west", "v1beta2")
	west.AddCluster(prod(func(s *capisim.ClusterSpec) { s.Labels = map[string]string{"team": "other"} }))
	giveSecret(west, kubeconfig)
	t.imported(west.Server)
}

func TestAServerThatOnlyReportsTheUIDGetsNoEntryUntilAnAdminAdoptsIt(t *testing.T) {
	c := newFixture(t).tenant()
	c.rival(mislabelled(t, c.before.Report.Identity))
	c.awaitDiscoveryWarning("prod", "only if an admin adopts it")
	c.requireKept()

	c.cluster.Orphan()
	missing := c.awaitEntry("prod", "to lose its object", func(now fleet.Cluster) bool { return now.Missing() || now.ManagementName == "west" })
	requireEqual(t, "the state", missing.State, fleet.Missing)
	c.requireKept()

	_, err := c.clusters.Adopt(c.ctx(), admin, missing.ID, "no-such-uid")
	requireError(t, err, fault.Invalid, "no-such-uid")
	testkit.Must(c.clusters.Adopt(c.ctx(), admin, missing.ID, missing.Discovery.Copies[0].Source.UID))
	requireEqual(t, "its management cluster", c.awaitCluster("prod", fleet.Stable).ManagementName, "west")
}

func TestAnObjectThatStillExistsYieldsOnlyToItsOwnKubeconfig(t *testing.T) {
	c := newFixture(t).tenant()
	c.cluster.RotateToken() // so the rival reaches the real cluster, with credentials of its own
	c.rival(c.cluster.Kubeconfig())
	c.awaitDiscoveryWarning("prod", "neither is paused")
	pause(c.management, true)
	now := c.awaitEntry("prod", "to be paused", func(c fleet.Cluster) bool { return c.Source.Paused || c.ManagementName == "west" })
	requireEqual(t, "its management cluster", now.ManagementName, "east")
	c.requireKept()
}

func TestAnOlderEntryThatAnswersLaterDoesNotDisplaceTheCluster(t *testing.T) {
	w := newFixture(t)
	west := w.sandbox.AddManagement("west", "v1beta2")
	west.AddCluster(prod(func(s *capisim.ClusterSpec) { s.Name = "early" })).SetFault(apiserver.Down)
	w.imported(west.Server)
	w.awaitCluster("early", fleet.Unreachable)
	c := w.tenant()
	west.Edit("Secret", "default", "early-kubeconfig", fmt.Sprintf(`{"data": {"value": %q}}`, base64.StdEncoding.EncodeToString(c.cluster.Kubeconfig())))
	c.awaitEntry("early", "to say what it is", func(early fleet.Cluster) bool { return early.State != fleet.Unreachable })
	c.awaitEntries("east", "prod", "west")
	c.requireKept()
}

func TestAnUpgradeAcrossAMoveFailsAndANewRequestDoesWhatIsLeft(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{HoldWorkers: true})
	west := v.importWest()
	v.decide(fleet.Approve)
	v.awaitUpgrade("the workers' approval", func(u fleet.Upgrade) bool { return u.State == fleet.AwaitingApproval && u.Current() > 0 })
	pause(v.management, true)
	moved := west.Restore(v.cluster.Backup())
	v.awaitDiscoveryWarning("prod", "in west")
	v.cluster.Orphan()
	pause(west, false)
	requireWords(t, v.awaitState(fleet.Failed).Status, "Cluster default/prod in west", "request the upgrade again")

	v.awaitEntry("prod", "to be ready", func(c fleet.Cluster) bool { return c.State == fleet.Stable && !c.Source.Paused })
	v = upgradeFixture{fixture: v.fixture, management: west, cluster: moved}.askOnceSettled(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireSuccess([]string{patchWorkers, patchWorkers})
}

func TestAnImportedClusterGainsItsClusterObjectAndOutlivesIt(t *testing.T) {
	w := newFixture(t)
	v := upgradeFixture{fixture: w, management: w.sandbox.AddManagement("mgmt", "v1beta2")}
	v.cluster = v.management.AddCluster(prod(func(s *capisim.ClusterSpec) { s.Labels = map[string]string{"team": "other", "env": "prod"} }))
	vpc := w.region.AddVPC(awssim.VPCSpec{})
	in := w.withVPC(v.cluster.Server, vpc)
	in.Labels = map[string]string{"team": "shop"}
	before := testkit.Must(w.clusters.Import(w.ctx(), admin, in))
	w.imported(v.management.Server)

	c := w.awaitEntry("prod", "to be discovered", fleet.Cluster.Discovered)
	w.awaitEntries("mgmt", "prod")
	if c.ID != before.ID || c.VPCID != vpc.ID || c.Kind != fleet.CAPI || !c.Imported() {
		t.Errorf("got %+v", c)
	}
	requireEqual(t, "the labels", c.Labels, map[string]string{"team": "shop", "env": "prod"})
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireSuccess([]string{patchControlPlane, patchWorkers, patchWorkers})

	v.cluster.Orphan()
	w.awaitEntry("prod", "to be external again", func(c fleet.Cluster) bool { return c.Kind == fleet.External })
	if c = w.checked(c.ID); c.State != fleet.Stable || c.VPCID != vpc.ID {
		t.Errorf("got %+v", c)
	}
}

func TestAClusterOutlivesItsImportForAsLongAsItIsDiscovered(t *testing.T) {
	w := newFixture(t)
	management := w.sandbox.AddManagement("mgmt", "v1beta2")
	vpc := w.region.AddVPC(awssim.VPCSpec{})
	id := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(management.AddCluster(prod()).Server, vpc))).ID
	w.imported(management.Server)
	w.awaitEntry("prod", "to be discovered", fleet.Cluster.Discovered)

	w.region.DeleteSecret("prod")
	c := w.checked(id)
	if _, warned := warningWith(c, "the credentials of its import fail"); c.State != fleet.Stable || !warned {
		t.Errorf("with its secret gone, got %+v", c)
	}
	testkit.Must(w.clusters.Remove(w.ctx(), admin, id))
	if c = w.checked(id); c.State != fleet.Stable || c.Imported() || c.VPCID != vpc.ID || c.Report.ImportProblem != "" {
		t.Errorf("with its import removed, got %+v", c)
	}
}

func TestADiscoveredClusterIsNotTakenForTheEKSClusterThatItsSecretNowLeadsTo(t *testing.T) {
	w := newFixture(t)
	management := w.sandbox.AddManagement("mgmt", "v1beta2")
	id := testkit.Must(w.clusters.Import(w.ctx(), admin, w.bySecret(management.AddCluster(prod()).Server))).ID
	w.imported(management.Server)
	w.awaitEntry("prod", "to be discovered", fleet.Cluster.Discovered)

	other := w.addEKS(awssim.EKSSpec{Name: "other"})
	w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(other.eks.Server, "other", "eu-west-1", "")))
	c := w.checked(id)
	requireWords(t, c.Report.ImportProblem, "a different cluster")
	requireEqual(t, "its name on EKS", c.Hosted.Name, "")
}

func TestAnImportFindsAMissingClusterAgain(t *testing.T) {
	c := newFixture(t).tenant()
	c.cluster.Orphan()
	c.awaitCluster("prod", fleet.Missing)
	found := testkit.Must(c.clusters.Import(c.ctx(), admin, clusters.Import{Name: "prod", Kubeconfig: c.cluster.Kubeconfig()}))
	if found.State != fleet.Stable || found.Kind != fleet.External || !found.Imported() {
		t.Errorf("got %+v", found)
	}
	c.requireKept()
}

func selfManaged(s *capisim.ClusterSpec) { s.EKSAnywhere, s.SelfManaged = "vsphere", true }

func TestAManagementClusterThatManagesItselfIsOneEntry(t *testing.T) {
	w := newFixture(t)
	management := w.sandbox.AddManagement("mgmt", "v1beta2")
	management.AddCluster(prod(selfManaged))
	management.AddCluster(smallCluster("dev"))
	id := w.imported(management.Server).ID
	c := w.awaitEntry("mgmt", "to find itself", fleet.Cluster.Discovered)
	if c.ID != id || c.ManagementID != id || c.Kind != eksa.Kind {
		t.Errorf("got %+v", c)
	}
	w.restart()
	w.awaitEntries("dev", "mgmt")
	testkit.Must(w.clusters.Remove(w.ctx(), admin, id))
	w.awaitEntries()
}

func TestImportingADiscoveredManagementClusterKeepsItsEntryAndFindsItsClusters(t *testing.T) {
	w := newFixture(t)
	root, leaf := w.sandbox.AddManagement("root", "v1beta2"), w.sandbox.AddManagement("leaf", "v1beta2")
	root.AddCluster(prod())
	giveSecret(root, leaf.Kubeconfig())
	leaf.AddCluster(smallCluster("dev"))
	w.imported(root.Server)
	before := w.awaitCluster("prod", fleet.Stable)

	c := w.imported(leaf.Server)
	if c.ID != before.ID || c.Name != "prod" || c.ManagementName != "root" {
		t.Errorf("got %+v", c)
	}
	requireEqual(t, "the manager of dev", w.awaitCluster("dev", fleet.Stable).ManagementID, c.ID)
	w.awaitEntries("dev", "prod", "root")
}

// storedTwice stores a management cluster that manages itself as schema 8 did, with the jobs stopped.
func (w *fixture) storedTwice() (imported, discovered fleet.Cluster) {
	management := w.sandbox.AddManagement("mgmt", "v1beta2")
	management.AddCluster(prod(selfManaged, ofTeamShop))
	management.AddCluster(smallCluster("dev"))
	w.imported(management.Server)
	w.awaitCluster("dev", fleet.Stable)
	imported = w.awaitEntry("mgmt", "to find itself", fleet.Cluster.Discovered)
	w.stop()

	imported.Discovery, imported.Report.Fingerprint = fleet.Discovery{}, fleet.Fingerprint{}
	discovered = imported
	discovered.ID, discovered.Name, discovered.AlsoImported, discovered.AllowInstallations = fleet.NewID(), "prod", false, true
	imported.Orphan("", w.Now())
	imported.Labels, imported.Utilities = nil, []string{"ingress"}
	old := fleet.NewUpgrade(discovered, fleet.Plan{Steps: make([]fleet.Step, 1)}, fleet.Scheduling{}, operator, w.Now())
	old.Fail("long ago", w.Now())
	testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error {
		testkit.Check(tx.SaveCluster(w.ctx(), imported))
		testkit.Check(tx.AddCluster(w.ctx(), discovered))
		return tx.AddUpgrade(w.ctx(), &old)
	}))
	w.build()
	return imported, discovered
}

func (w *fixture) claimNew(id string) *awssim.VPC {
	network := w.region.AddVPC(awssim.VPCSpec{})
	testkit.Must(w.clusters.ClaimVPC(w.ctx(), admin, id, vpc.ClaimRequest{VPCID: network.ID, Slot: vpc.Primary}))
	return network
}

// resume starts the jobs after storedTwice.
func (w *fixture) resume() {
	w.discard()
	w.start()
}

func TestEntriesThatWereStoredTwiceComeTogetherWithNothingLost(t *testing.T) {
	t.Parallel()
	for _, holder := range []string{"mgmt", "prod"} {
		t.Run("the VPC is held by "+holder, func(t *testing.T) {
			w := newFixture(t)
			imported, discovered := w.storedTwice()
			id := w.named(holder).ID
			vpc := w.claimNew(id)
			tagged := vpc.AllTags()
			w.resume()

			w.awaitEntries("dev", holder)
			w.awaitEntry(holder, "to follow its object", fleet.Cluster.Discovered)
			c := w.checked(id)
			if c.State != fleet.Stable || !c.Imported() || c.ManagementID != id || c.VPCID != vpc.ID || c.Labels["team"] != "shop" {
				t.Errorf("got %+v", c)
			}
			requireEqual(t, "the settings", c.Settings, fleet.Settings{AllowInstallations: true, Utilities: []string{"ingress"}})
			requireEqual(t, "the tags", vpc.AllTags(), tagged)
			requireEqual(t, "the manager of dev", w.checked(w.named("dev").ID).ManagementID, id)
			team := w.DB.Within(selector.Union{"team=shop"})
			requireEqual(t, "upgrades", testkit.Must(team.Upgrades(w.ctx(), fleet.Query{ClusterID: id})).Total, 1)
			requireEqual(t, "imports", testkit.Must(team.Audit(w.ctx(), fleet.Query{ClusterID: id, Audit: fleet.AuditFilter{Action: "cluster.import"}})).Total, 1)
			for _, old := range []string{imported.ID, discovered.ID} {
				requireEqual(t, "where an old ID leads", testkit.Must(w.DB.CurrentID(w.ctx(), old)), id)
			}
		})
	}
}

func TestEntriesThatEachHoldAVPCStayApartUntilOneIsReleased(t *testing.T) {
	w := newFixture(t)
	imported, discovered := w.storedTwice()
	kept, spare := w.claimNew(imported.ID), w.claimNew(discovered.ID)
	w.resume()
	w.awaitDiscoveryWarning("prod", fmt.Sprintf("the same cluster as mgmt, and the two entries become one once either %s or %s is released", kept.ID, spare.ID))
	requireEqual(t, "the VPCs", []string{w.named("mgmt").VPCID, w.named("prod").VPCID}, []string{kept.ID, spare.ID})
	testkit.Check(w.clusters.ReleaseVPC(w.ctx(), admin, discovered.ID))
	w.awaitEntries("dev", "mgmt")
}

func TestADuplicateIsMergedOnlyOnceItsUpgradeHasEnded(t *testing.T) {
	w := newFixture(t)
	_, discovered := w.storedTwice()
	v := upgradeFixture{fixture: w, id: testkit.Must(w.upgrades.Request(w.ctx(), operator, discovered.ID, fleet.Request{Version: parsed(newVersion), Images: newVSphereImage.Images})).ID}
	w.resume()
	w.awaitDiscoveryWarning("prod", "once neither has an active upgrade")
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	w.awaitEntries("dev", "mgmt")
}

func TestAnUnverifiedDuplicateWithSomethingOfItsOwnStaysApartUntilAnAdminRemovesIt(t *testing.T) {
	t.Parallel()
	for name, give := range map[string]func(w *fixture, id string){
		"a claim": func(w *fixture, id string) { w.claimNew(id) },
		"a setting": func(w *fixture, id string) {
			w.configure(id, func(s *fleet.Settings) { s.AllowInstallations = true })
		},
		"history alone": func(w *fixture, id string) { w.claimNew(id); testkit.Check(w.clusters.ReleaseVPC(w.ctx(), admin, id)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			before := w.imported(w.sandbox.AddStandalone("prod", oldVersion, 1))
			west := w.sandbox.AddManagement("west", "v1beta2")
			west.AddCluster(smallCluster("drill")).SetFault(apiserver.Down)
			w.imported(west.Server)
			id := w.awaitCluster("drill", fleet.Unreachable).ID
			give(w, id)
			west.Edit("Secret", "default", "drill-kubeconfig", fmt.Sprintf(`{"data": {"value": %q}}`, base64.StdEncoding.EncodeToString(mislabelled(t, before.Report.Identity))))
			testkit.Must(w.clusters.Refresh(w.ctx(), id))
			w.awaitEntry("drill", "to answer", func(c fleet.Cluster) bool { return c.ID == "" || c.Discovery.Duplicate != "" || c.Imported() })
			requireEqual(t, "the entries", w.entries(), []string{"drill", "prod", "west"})
			w.awaitDiscoveryWarning("drill", "reports the UID of prod from another address and under another CA")

			testkit.Must(w.clusters.Remove(w.ctx(), admin, id))
			w.awaitDiscoveryWarning("prod", "only if an admin adopts it")
			w.awaitEntries("prod", "west")
			if c := w.named("prod"); c.ID != before.ID || c.VPCID != "" || c.AllowInstallations {
				t.Errorf("prod has inherited from the duplicate: %+v", c)
			}
		})
	}
}
