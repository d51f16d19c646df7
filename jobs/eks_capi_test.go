package jobs_test

import (
	"fmt"
	"slices"
	"testing"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// describeInClusterAPI adds a Cluster object whose kubeconfig Secret leads to the EKS cluster, and imports its management cluster.
func (f eksFixture) describeInClusterAPI() eksFixture {
	f.management = f.sandbox.AddManagement("mgmt", "v1beta2")
	f.cluster = f.management.AddCluster(smallCluster(f.eks.Name))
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

			_, err := f.try(newVersion, fleet.Options{Fields: ekstypes.Options{Force: []string{"general"}}.Fields()})
			requireWords(t, fmt.Sprint(err), "Cluster API, which takes no force")
			if f = f.submit(newVersion, fleet.Options{}); len(f.upgrade().Preflight.Blockers()) > 0 { // no Machine has the Nodes of EKS
				f.override()
			}
			f.decide(fleet.Approve)
			f.awaitUpgrade("the first write", func(u fleet.Upgrade) bool {
				return slices.ContainsFunc(u.Progress, func(p fleet.Progress) bool { return p.Write == fleet.WriteAccepted })
			})
			requireEqual(t, "the first write", f.writes()[0], "patch kubeadmcontrolplanes")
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
