package jobs_test

import (
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/eks"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

func (w *fixture) refresh(name string) {
	testkit.Must(w.clusters.Refresh(w.ctx(), w.named(name).ID))
}

func (w *fixture) awaitListing(state string, total int) (listed fleet.List[fleet.HostedListing]) {
	w.t.Helper()
	w.await("the inventory of EKS clusters", func() bool {
		listed = testkit.Must(w.DB.HostedClusters(w.ctx(), fleet.Query{State: state}))
		return listed.Total == total
	})
	return listed
}

// As reported in rancher/rancher#36465, where an import deleted node groups.
func TestAnImportByNameTakesAllFromAWSAndChangesNothing(t *testing.T) {
	f := newFixture(t).importEKS(awssim.EKSSpec{Tags: map[string]string{"env": "prod", "aws:cloudformation:stack": "no label"}})
	c := f.named("prod")
	requireEqual(t, "kind", c.Kind, ekstypes.Kind)
	requireEqual(t, "labels", c.Labels, map[string]string{"env": "prod"})
	requireEqual(t, "VPC", c.Hosted.VPCID, f.eks.VPC.ID)
	requireEqual(t, "groups", len(ekstypes.Decode(c.Hosted).Groups), 2)
	requireEqual(t, "warnings", messages(c), nil)
	requireEqual(t, "reads", f.calls("eks:List")+f.calls("eks:Describe")+f.calls("ssm:Get"), f.calls(""))
	requireEqual(t, "writes to the cluster", len(f.eks.Writes()), 0)
}

func TestTheInventoryListsEveryPageAndManyAreImportedAtOnce(t *testing.T) {
	w := newFixture(t)
	w.aws.SetPageSize(2)
	w.imported(w.sandbox.AddStandalone("a", oldVersion, 1))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		w.addEKS(awssim.EKSSpec{Name: name}).eks.RevokeAccess(name == "c")
	}
	w.vpcs.EnableInventory()
	var picked []fleet.Access
	for _, each := range w.awaitListing(fleet.ListingNotImported, 5).Items[:4] {
		picked = append(picked, fleet.Access{Scope: each.Scope, CloudName: each.Name})
	}
	outcomes := testkit.Must(w.clusters.ImportHosted(w.ctx(), admin, picked, ""))
	requireError(t, outcomes[2].Failure, fault.Invalid, "access entry")
	requireEqual(t, "the name that was taken", outcomes[0].Cluster.Name, "default/eu-west-1/a")
	requireEqual(t, "the listing's cluster", w.awaitListing(fleet.ListingImported, 3).Items[1].ClusterID, outcomes[1].Cluster.ID)

	w.aws.Deny("eks:ListClusters")
	w.vpcs.Refresh()
	w.await("the denial to show", func() bool { return testkit.Must(w.DB.Surveys(w.ctx()))[0].HostedProblem != "" })
	w.awaitListing("", 5)
}

func TestAnImportByNameSaysWhatIsMissing(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(eksFixture)
		words []string
	}{
		"an access entry": {func(f eksFixture) { f.eks.RevokeAccess(true) }, []string{"no access entry for arn:aws:iam::", "aws eks create-access-entry --region eu-west-1 --cluster-name prod"}},
		"a route":         {func(f eksFixture) { f.eks.SetPrivate(true); f.eks.SetFault(apiserver.Down) }, []string{"the endpoint is private", "a route into vpc-", "proxyUrl", "security group sg-"}},
		"an address":      {func(f eksFixture) { f.eks.SetPublicCIDRs("192.0.2.0/24"); f.eks.SetFault(apiserver.Down) }, []string{"admits only 192.0.2.0/24"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).addEKS(small)
			test.spoil(f)
			_, err := f.tryImport()
			requireError(t, err, fault.Invalid, test.words...)
		})
	}
	t.Run("the cluster", func(t *testing.T) {
		w := newFixture(t).addEKS(small)
		_, err := w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Access: fleet.Access{CloudName: " Prod "}})
		requireError(t, err, fault.Invalid, "no EKS cluster named Prod in default/eu-west-1")
	})
	t.Run("a permission", func(t *testing.T) {
		f := newFixture(t).addEKS(small)
		f.aws.Deny("eks:DescribeCluster")
		_, err := f.tryImport()
		requireError(t, err, fault.Refused, "IAM denies eks:DescribeCluster")
	})
}

func TestAKubeconfigThatTurnsOutToBeOfEKSGainsTheDriverAndKeepsTheRest(t *testing.T) {
	w := newFixture(t)
	f := w.addEKS(small)
	w.aws.Deny("eks:ListClusters", "eks:DescribeCluster")
	claim := testkit.Must(vpc.ParseClaimRequest(w.region.AddVPC(awssim.VPCSpec{Name: "claimed"}).ID, fleet.Scope{}, false, ""))
	secret := fleet.Access{SecretName: "kubeconfig"}
	w.region.PutSecret(secret.SecretName, string(f.eks.Kubeconfig()))
	before := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Access: secret, Claim: &claim}))
	requireEqual(t, "kind", before.Kind, fleet.External)

	w.aws.Deny()
	w.vpcs.Refresh()
	w.awaitListing("", 1)
	w.refresh("prod")
	w.await("it to be recognized", func() bool { return w.named("prod").Kind == ekstypes.Kind })
	was, is := vpc.RecordOf(before), vpc.RecordOf(w.named("prod"))
	was.ProvisionerMetadataExternal.Warnings, is.ProvisionerMetadataExternal.Warnings = nil, nil
	requireEqual(t, "the record, with the ID and the claim", is, was)

	f = f.submit("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)
}

func TestAKubeconfigIsOfEKSByItsEndpointAndNeverByItsName(t *testing.T) {
	w := newFixture(t)
	f, other := w.addEKS(small), w.sandbox.AddStandalone("other", "v1.33.5-eks-113cf36", 1)
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Kubeconfig: w.aws.EKSKubeconfig(f.eks.Server, "prod", "eu-west-1", "")}))
	requireEqual(t, "the kind of prod", c.Kind, ekstypes.Kind)
	c = w.importConfirmed(clusters.Import{Name: "other", Kubeconfig: w.aws.EKSKubeconfig(other, "prod", "eu-west-1", "")})
	requireEqual(t, "the kind of its namesake", c.Kind, fleet.External)
}

func TestTheCAFollowsARotation(t *testing.T) {
	f := newFixture(t, checksByHand).importEKS(small)
	c := f.named("prod")
	check := func() fleet.Cluster {
		f.skew.Add(int64(clusters.DescribeEvery))
		return f.checked(c.ID)
	}
	f.eks.SetStaleCA(true)
	requireEqual(t, "the problem while the stored CA works", check().Problem, "")

	untrusting, _, err := eks.NewDriver(f.options.Cloud, 0).Find(f.ctx(), c.Access)
	testkit.Check(err)
	testkit.Check(f.DB.Update(f.ctx(), func(tx db.Tx) error {
		return tx.SetCredential(f.ctx(), fleet.Credential{ClusterID: c.ID, Encrypted: f.options.Clusters.Key.Encrypt(untrusting, c.ID)})
	}))
	requireWords(t, check().Problem, "not trusted")

	f.eks.SetStaleCA(false)
	requireEqual(t, "the problem once EKS has the new CA", check().Problem, "")
	f.aws.Deny("eks:DescribeCluster")
	requireEqual(t, "the problem with the new CA stored", check().Problem, "")
}

func TestACheckAsksEKSOnlyNowAndThenAndOutlivesItsDenial(t *testing.T) {
	f := newFixture(t, checksByHand).importEKS(small)
	check := func() { testkit.Check(f.clusters.Reconcile(f.ctx(), f.named("prod").ID)) }
	before := f.calls("eks:")
	check()
	requireEqual(t, "calls", f.calls("eks:"), before)

	f.skew.Store(int64(-48 * time.Hour))
	if check(); f.calls("eks:") == before {
		t.Error("a clock that was set back put off the next call")
	}

	f.aws.Deny("eks:DescribeCluster")
	f.skew.Store(int64(clusters.DescribeEvery))
	check()
	f.await("the warning", func() bool {
		_, warned := warningWith(f.named("prod"), "IAM denies eks:DescribeCluster")
		return warned
	})
	requireEqual(t, "state", f.named("prod").State, fleet.Stable)
}

func TestExtendedSupportIsWarnedOfAndAddedUp(t *testing.T) {
	w := newFixture(t, func(w *fixture) { w.Lifecycle.ExtendedRate = ekstypes.DefaultExtendedRate })
	for _, spec := range []awssim.EKSSpec{
		{Name: "oldest", Version: "1.30"}, {Name: "old", Version: "1.31"}, {Name: "soon", Version: "1.32"},
		{Name: "declined", Version: "1.32", SupportType: "STANDARD"}, {Name: "current"},
	} {
		w.importEKS(spec)
	}
	for name, words := range map[string]string{"old": "is in extended support", "soon": "charged for extended support", "declined": "upgrades the control plane by itself"} {
		if _, warned := warningWith(w.named(name), words); !warned {
			t.Errorf("%s has the warnings %q", name, messages(w.named(name)))
		}
	}
	now := time.Now()
	cost := w.Lifecycle.ExtendedSupportCost(testkit.Must(w.DB.PastStandardSupport(w.ctx(), now.Add(fleet.SupportNotice))), now)
	paid, more := cost.Sum()
	requireEqual(t, "dollars a month", []float64{paid, more}, []float64{730, 365})
	requireEqual(t, "the first to have paid", cost.Paying[0].Name, "oldest")
}

func TestAClaimThatNamesNoVPCTakesTheClustersOwn(t *testing.T) {
	w := newFixture(t)
	w.region.AddVPC(awssim.VPCSpec{Name: "a free one"})
	own := w.region.AddVPC(awssim.VPCSpec{Name: "own"})
	w.addEKS(awssim.EKSSpec{VPC: own})
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Access: fleet.Access{CloudName: "prod"}, Claim: &vpc.ClaimRequest{Slot: vpc.Primary}}))
	requireEqual(t, "VPC", c.VPCID, own.ID)
}
