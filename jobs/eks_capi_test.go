package jobs_test

import (
	"fmt"
	"slices"
	"testing"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

const managedControlPlane = "AWSManagedControlPlane"

// describeInClusterAPI adds a Cluster object with an AWSManagedControlPlane, whose kubeconfig Secret leads to the EKS cluster.
// It then imports the management cluster.
func (f eksFixture) describeInClusterAPI() eksFixture {
	f.management = f.sandbox.AddManagement("mgmt", "v1beta2")
	f.cluster = f.management.AddCluster(capisim.ClusterSpec{Name: f.eks.Name, Version: oldVersion, ControlPlaneKind: managedControlPlane})
	f.management.Delete("KubeadmControlPlane", "default", "prod-cp")
	f.management.Put(managedControlPlane, "default", "prod-cp", `{"spec": {"version": "v1.33"},
		"status": {"version": "1.33.0", "conditions": [{"type": "EKSControlPlaneReady", "status": "True"}]}}`)
	giveSecret(f.management, f.eks.Kubeconfig())
	f.imported(f.management.Server)
	f.await("one entry that follows the Cluster object", func() bool {
		c := f.named(f.eks.Name)
		return c.Discovered() && !c.SeenAt.IsZero() && testkit.Must(f.DB.Clusters(f.ctx(), fleet.Query{})).Total == 2
	})
	return f
}

func TestAnEKSClusterThatClusterAPIOwnsIsOneEntryWrittenThroughClusterAPI(t *testing.T) {
	t.Parallel()
	for name, find := range map[string]func(eksFixture) eksFixture{
		"imported and then discovered": func(f eksFixture) eksFixture {
			testkit.Must(f.tryImport())
			return f.describeInClusterAPI()
		},
		"discovered and then imported": func(f eksFixture) eksFixture {
			f = f.describeInClusterAPI()
			testkit.Must(f.tryImport())
			return f
		},
		"discovered and listed in its account": func(f eksFixture) eksFixture {
			f.vpcs.EnableInventory()
			f.await("the listing", func() bool { return testkit.Must(f.DB.HostedClusters(f.ctx(), fleet.Query{})).Total == 1 })
			return f.describeInClusterAPI()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := find(newFixture(t).addEKS(small))
			c := f.named("prod")
			requireEqual(t, "entries", testkit.Must(f.DB.Clusters(f.ctx(), fleet.Query{})).Total, 2)
			requireEqual(t, "its kind", c.Kind, fleet.CAPI)
			requireEqual(t, "its calendar", c.SupportCalendar().Name, "EKS")
			requireEqual(t, "its dates are known", f.Lifecycle.SupportOf(c, f.Now()).End.IsZero(), false)
			requireWords(t, fmt.Sprint(c.Inventory(nil).Facts), f.eks.VPC.ID, "upgrades go through Cluster API")
			requireEqual(t, "its listing", c.Hosted.Name, "prod")

			if f = f.submit(newVersion, fleet.Options{}); len(f.upgrade().Preflight.Blockers()) > 0 { // no Machine or MachinePool has its Nodes
				f.override()
			}
			f.decide(fleet.Approve)
			f.awaitUpgrade("the first write", func(u fleet.Upgrade) bool {
				return slices.ContainsFunc(u.Progress, func(p fleet.Progress) bool { return p.Write == fleet.WriteAccepted })
			})
			requireEqual(t, "the writes", f.writes(), []string{"patch awsmanagedcontrolplanes"})
			requireEqual(t, "the version that was written", f.field(managedControlPlane, "prod-cp", "spec.version"), "v1.34")
			requireEqual(t, "calls that update EKS", f.calls("eks:Update"), 0)
		})
	}
}

func TestAnUpgradeStaysWithTheDriverThatPlannedIt(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.configure(f.named("prod").ID, func(s *fleet.Settings) { s.VersionTool = fleet.NoTool })
	f = f.submit("1.34", fleet.Options{}).describeInClusterAPI()
	requireEqual(t, "the cluster's kind", f.named("prod").Kind, fleet.CAPI)
	f.decide(fleet.Approve)
	f.requireSuccess(bothUpdates...)
	requireEqual(t, "writes to the management cluster", f.writes(), nil)
}

func TestTheToolInAnEKSClustersSettingsKeepsClusterAPIFromBeingWrittenTo(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.configure(f.named("prod").ID, func(s *fleet.Settings) { s.VersionTool = fleet.Terraform })
	f = f.describeInClusterAPI().submit(newVersion, fleet.Options{})
	requireEqual(t, "who applies the plan", f.upgrade().Plan.Tool(), fleet.Terraform)
}

func TestClusterAPIRefusesTheRequestFieldsOfEKSUnlessTheyAreBlank(t *testing.T) {
	f := newFixture(t).importEKS(small).describeInClusterAPI()
	for field, options := range map[string]ekstypes.Options{
		"force":          {Force: []string{"general"}},
		"launchTemplate": {LaunchTemplates: map[string]string{"general": "2"}},
		"addonVersion":   {AddonVersions: map[string]string{"coredns": "keep"}},
	} {
		_, err := f.try(newVersion, fleet.Options{Fields: options.Fields()})
		requireError(t, err, fault.Invalid, "Cluster API, which takes no "+field)
	}
	blank := ekstypes.Options{Force: []string{" "}, LaunchTemplates: map[string]string{"general": ""}, AddonVersions: map[string]string{"coredns": " "}}
	requireEqual(t, "the state of a request with blank values", f.submit(newVersion, fleet.Options{Fields: blank.Fields()}).upgrade().State, fleet.AwaitingApproval)
}

func TestAMissingEKSClusterCostsNothingAndIsOfferedForImport(t *testing.T) {
	f := newFixture(t).addEKS(small)
	f.vpcs.EnableInventory()
	f.awaitListing("", 1)
	f = f.describeInClusterAPI().submit(newVersion, fleet.Options{}) // with a history, its entry is kept
	counts := func() []int {
		paying := testkit.Must(f.DB.PastStandardSupport(f.ctx(), f.Now().AddDate(10, 0, 0)))
		return []int{len(paying), testkit.Must(f.DB.HostedClusters(f.ctx(), fleet.Query{State: fleet.ListingImported})).Total}
	}
	requireEqual(t, "clusters that will pay, and listed clusters that Slipway has", counts(), []int{1, 1})
	f.cluster.Orphan()
	f.awaitCluster("prod", fleet.Missing)
	requireEqual(t, "the same, once it is missing", counts(), []int{0, 0})
}
