package fleet_test

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func checksOf(list []fleet.Checked) (checks []fleet.Check) {
	for _, each := range list {
		checks = append(checks, each.Check)
	}
	return checks
}

func TestACheckThatHadNothingToLookAtHasNotPassed(t *testing.T) {
	passed, skipped := fleet.Cluster{}.Checked(fleet.Support{State: fleet.SupportUnknown})
	testkit.WantEqual(t, checksOf(passed), nil)
	testkit.WantEqual(t, checksOf(skipped), []fleet.Check{fleet.CheckNodes, fleet.CheckUtility, fleet.CheckEtcd, fleet.CheckCredential, fleet.CheckSupport})
}

func TestEveryCheckSaysWhatItsPassMeans(t *testing.T) {
	c := fleet.Cluster{
		ManagementID: "m", VPCID: "vpc-1", Hosted: fleet.HostedCluster{Name: "prod"},
		Source: fleet.Source{Groups: []fleet.Group{{}}, Etcd: fleet.Etcd{Mode: fleet.EtcdManaged}},
		Report: fleet.Report{Nodes: 1, CredentialExpires: noon, Utilities: []fleet.Utility{{Namespace: "bifrost"}}},
	}
	passed, skipped := c.Checked(fleet.Support{State: fleet.Supported})
	testkit.WantEqual(t, len(passed), len(drivers.Checks()))
	testkit.WantEqual(t, skipped, nil)
}
