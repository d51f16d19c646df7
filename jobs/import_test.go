package jobs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

// bySecret puts a server's kubeconfig in a secret of the same name.
func (w *fixture) bySecret(server *kubesim.Server) clusters.Import {
	w.region.PutSecret(server.Name, string(server.Kubeconfig()))
	return clusters.Import{Name: server.Name, Access: fleet.Access{SecretName: server.Name}}
}

func (w *fixture) withVPC(server *kubesim.Server, v *awssim.VPC) clusters.Import {
	in := w.bySecret(server)
	in.Claim = &vpc.ClaimRequest{VPCID: v.ID, Slot: vpc.Primary}
	return in
}

func (w *fixture) requireNothingLeft(v *awssim.VPC, before map[string]tags) {
	w.t.Helper()
	requireEqual(w.t, "the tags", v.AllTags(), before)
	requireEqual(w.t, "clusters", len(testkit.Must(w.DB.ClusterIDs(w.ctx()))), 0)
	stored, _ := w.DB.VPC(w.ctx(), v.ID)
	requireEqual(w.t, "holders", len(stored.Holders()), 0)
}

// checked has a cluster checked, and returns it afterwards.
func (w *fixture) checked(id string) fleet.Cluster {
	w.stop()
	defer w.start()
	testkit.Check(w.clusters.Reconcile(w.ctx(), id))
	return testkit.Must(w.DB.Cluster(w.ctx(), id))
}

func TestOfASecretOnlyTheNameIsStoredAndNothingIsWrittenToDisk(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Run("import", func(t *testing.T) {
		w := newFixture(t)
		server := w.sandbox.AddStandalone("prod", oldVersion, 1)
		w.region.PutBinarySecret("binary", server.Kubeconfig())
		c := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Access: fleet.Access{SecretName: " binary "}}))
		requireEqual(t, "the access", w.checked(c.ID).Access, fleet.Access{SecretName: "binary"})
		_, err := w.DB.Credential(w.ctx(), c.ID)
		requireError(t, err, fault.NotFound)

		_, token, _ := strings.Cut(string(server.Kubeconfig()), "token: ")
		testkit.Check(filepath.WalkDir(temp, func(path string, _ os.DirEntry, err error) error {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), strings.TrimSpace(token)) {
				t.Errorf("the token is in %s", path)
			}
			return err
		}))
	})
}

func TestARotatedSecretIsPickedUpAndAWithdrawnOneIsNoLongerUsed(t *testing.T) {
	w := newFixture(t)
	w.stop()
	server := w.sandbox.AddStandalone("prod", oldVersion, 1)
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, w.bySecret(server)))
	problem := func() string {
		testkit.Check(w.clusters.Reconcile(w.ctx(), c.ID))
		return w.named("prod").Problem
	}
	requireEqual(t, "the problem", problem(), "")
	server.RotateToken()
	w.bySecret(server)
	requireEqual(t, "the problem after a rotation", problem(), "")

	w.aws.Intercept(func(awssim.Call) awssim.Outcome { return awssim.Fail })
	requireEqual(t, "the problem while AWS is down", problem(), "")
	w.aws.Intercept(nil)

	w.bySecret(w.sandbox.AddStandalone("prod", oldVersion, 1))
	if got := problem(); !strings.Contains(got, "different cluster") {
		t.Errorf("with another cluster in the secret, the problem is %q", got)
	}
	w.aws.Deny("secretsmanager:GetSecretValue")
	if got := problem(); !strings.Contains(got, "secretsmanager:GetSecretValue") {
		t.Errorf("with the secret denied, the problem is %q", got)
	}
	_, err := w.clusters.Target(w.ctx(), c)
	requireError(t, err, fault.Refused)
}

func TestAManagementClusterThatSignsInToEKSBySecretUpgradesItsClusters(t *testing.T) {
	w := newFixture(t)
	management := w.sandbox.AddManagement("mgmt", "v1beta2")
	management.AddCluster(smallCluster("prod"))
	w.region.PutSecret("mgmt", string(w.aws.EKSKubeconfig(management.Server, "mgmt", "us-east-2", "arn:aws:iam::222222222222:role/eks")))
	w.importConfirmed(clusters.Import{Name: "mgmt", Access: fleet.Access{SecretName: "mgmt"}})
	request := fleet.Request{Version: testkit.Must(fleet.ParseVersion(newVersion))}
	v := upgradeFixture{fixture: w, id: testkit.Must(w.upgrades.Request(w.ctx(), operator, w.awaitCluster("prod", fleet.Stable).ID, request)).ID}
	w.restart()
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
}

func TestAFailedImportLeavesNoClaimAndNoTag(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*fixture, *kubesim.Server, *clusters.Import)
		code  fault.Code
		words []string
	}{
		"a missing secret": {func(w *fixture, _ *kubesim.Server, _ *clusters.Import) { w.region.DeleteSecret("prod") }, fault.Invalid, []string{"prod"}},
		"a denied secret": {
			func(w *fixture, _ *kubesim.Server, _ *clusters.Import) { w.aws.Deny("secretsmanager:GetSecretValue") },
			fault.Refused, []string{"prod", "secretsmanager:GetSecretValue"},
		},
		"a secret that is no kubeconfig": {
			func(w *fixture, _ *kubesim.Server, _ *clusters.Import) { w.region.PutSecret("prod", "hunter2") },
			fault.Invalid, []string{"the secret prod holds no kubeconfig"},
		},
		"a secret that runs a program": {
			func(w *fixture, s *kubesim.Server, _ *clusters.Import) {
				w.region.PutSecret("prod", string(s.Kubeconfig())+"    exec: {command: kubelogin}\n")
			},
			fault.Invalid, []string{"the secret prod", "exec"},
		},
		"a secret and a kubeconfig": {func(_ *fixture, s *kubesim.Server, in *clusters.Import) { in.Kubeconfig = s.Kubeconfig() }, fault.Invalid, []string{"choose one"}},
		"a cluster that is down":    {func(_ *fixture, s *kubesim.Server, _ *clusters.Import) { s.SetFault(apiserver.Down) }, fault.Invalid, []string{"503"}},
		"an unknown VPC":            {func(_ *fixture, _ *kubesim.Server, in *clusters.Import) { in.Claim.VPCID = "vpc-0123" }, fault.Invalid, []string{"vpc-0123"}},
		"denied tags": {
			func(w *fixture, _ *kubesim.Server, _ *clusters.Import) {
				w.aws.Deny("ec2:CreateTags", "ec2:DeleteTags")
			},
			fault.Refused, []string{"ec2:CreateTags"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			v, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
			before, in := v.AllTags(), w.withVPC(server, v)
			c.spoil(w, server, &in)
			_, err := w.clusters.Import(w.ctx(), admin, in)
			requireError(t, err, c.code, c.words...)
			w.requireNothingLeft(v, before)
		})
	}
}

func TestASecondImportOfAClusterClaimsNothing(t *testing.T) {
	w := newFixture(t)
	server := w.sandbox.AddStandalone("prod", oldVersion, 1)
	w.imported(server)
	in := w.withVPC(server, w.region.AddVPC(awssim.VPCSpec{}))
	in.Name = "again"
	_, err := w.clusters.Import(w.ctx(), admin, in)
	requireError(t, err, fault.Conflict, "already imported, as prod")
	requireEqual(t, "writes", w.tagWrites(), 0)
}

func TestATestOfTheConnectionStoresAndClaimsNothing(t *testing.T) {
	w := newFixture(t)
	v := w.region.AddVPC(awssim.VPCSpec{})
	before := v.AllTags()
	c := testkit.Must(w.clusters.Test(w.ctx(), w.withVPC(w.sandbox.AddStandalone("prod", oldVersion, 1), v)))
	requireEqual(t, "warnings, of three utilities and before the claim", len(c.Warnings), 4)
	w.requireNothingLeft(v, before)
}

func TestReplacedCredentialsKeepTheClusterItsHistoryAndItsClaim(t *testing.T) {
	w := newFixture(t)
	v, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
	old := testkit.Must(w.clusters.Import(w.ctx(), admin, w.withVPC(server, v)))
	server.RotateToken()
	requireEqual(t, "the state", w.checked(old.ID).State, fleet.Unreachable)

	_, err := w.clusters.ReplaceCredentials(w.ctx(), admin, old.ID, w.sandbox.AddStandalone("other", oldVersion, 1).Kubeconfig(), fleet.Access{})
	requireError(t, err, fault.Conflict, "not for prod")
	testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, old.ID, server.Kubeconfig(), fleet.Access{}))
	if c := w.checked(old.ID); c.State != fleet.Stable || c.VPCID != v.ID || c.Access.SecretName != "" || !c.CreatedAt.Equal(old.CreatedAt) {
		t.Errorf("got %+v", c)
	}

	testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, old.ID, nil, w.bySecret(server).Access))
	requireEqual(t, "the state", w.checked(old.ID).State, fleet.Stable)
	_, err = w.DB.Credential(w.ctx(), old.ID)
	requireError(t, err, fault.NotFound)
}

func TestAProbeThatFailsOnCredentialsThatWereReplacedMeanwhileIsNoOutage(t *testing.T) {
	w := newFixture(t, checksByHand)
	server := w.sandbox.AddStandalone("prod", oldVersion, 1)
	id := w.imported(server).ID
	server.RotateToken()
	replaced := false
	w.beforeInspect(func(kubeconfig fleet.Kubeconfig) fleet.Kubeconfig {
		if !replaced {
			replaced = true
			testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, id, nil, w.bySecret(server).Access))
		}
		return kubeconfig
	})
	testkit.Check(w.clusters.Reconcile(w.ctx(), id))
	requireEqual(t, "the state", w.named("prod").State, fleet.Stable)
}
