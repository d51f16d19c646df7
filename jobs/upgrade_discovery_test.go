package jobs_test

import (
	"slices"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func TestAnUnknownControlPlaneIsListedWithWhyItCannotBeUpgraded(t *testing.T) {
	const why = "its control plane is a K0sControlPlane"
	v := newFixture(t).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.ControlPlaneKind = "K0sControlPlane" }))
	requireWords(t, v.named("prod").WhyNotUpgradable(), why)
	_, err := v.try(fleet.Request{})
	requireError(t, err, fault.Conflict, why)
}

// kubernetes-sigs/cluster-api#7547 and #7533: workers that had yet to join could not, once the control plane had moved.
func TestARollBegunElsewhereShowsItsMachinesAndBlocksARequest(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).discover(apiVersion, prod(func(s *capisim.ClusterSpec) { s.Workers[0].Version = "v1.33.4" }))
		v.cluster.BlockDrain(true)
		v.set("MachineDeployment", "prod-a", "spec.template.spec.version", oldVersion)
		source := v.awaitSource("a machine that drains", func(s fleet.Source) bool {
			return slices.ContainsFunc(s.Groups[1].Machines, func(m fleet.Machine) bool { return m.State == fleet.MachineDraining })
		})
		requireWords(t, source.Rolling, "prod-a is already rolling")
		_, err := v.try(fleet.Request{})
		requireError(t, err, fault.Conflict, "prod-a is already rolling")

		v.cluster.BlockDrain(false)
		v.awaitSource("the end of the roll", func(s fleet.Source) bool { return s.Rolling == "" && s.Groups[1].Machines == nil })
		v.submit(fleet.Request{})
	})
}

func TestAChangeThatAnOwnerHasYetToPassOnBlocksARequest(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind, field, value string
		trait              func(*capisim.ClusterSpec)
	}{
		{"Cluster", "spec.topology.version", "v1.33.6", fromClass},
		{kindAnywhere, pinField("a"), "1.33", onVSphere},
	} {
		t.Run(c.kind, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(c.trait))
			v.cluster.Freeze(true)
			v.set(c.kind, "prod", c.field, c.value)
			v.awaitSource("the change", func(s fleet.Source) bool { return s.Rolling != "" })
			_, err := v.try(fleet.Request{})
			requireError(t, err, fault.Conflict, "a change is under way")
		})
	}
}

func TestWithoutTheRightToListEtcdPlainClustersStillUpgrade(t *testing.T) {
	w := newFixture(t)
	v := upgradeFixture{fixture: w, management: w.sandbox.AddManagement("mgmt", "v1beta2")}
	v.management.Forbid("etcdadmclusters")
	v.cluster = v.management.AddCluster(prod())
	v.management.AddCluster(prod(managedEtcd, func(s *capisim.ClusterSpec) { s.Name = "external" }))
	w.imported(v.management.Server)
	requireWords(t, w.awaitCluster("external", fleet.Stable).WhyNotUpgradable(), "EtcdadmCluster external-etcd cannot be read", "403")

	w.awaitCluster("prod", fleet.Stable)
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireSuccess([]string{patchControlPlane, patchWorkers, patchWorkers})
}

func TestARightThatIsGivenOrTakenAfterTheImportCountsFromTheNextCheck(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(managedEtcd))
	for _, forbidden := range [][]string{{"etcdadmclusters"}, nil} {
		v.management.Forbid(forbidden...)
		testkit.Must(v.clusters.Refresh(v.ctx(), v.named(v.management.Name).ID))
		v.awaitSource("the change of rights", func(s fleet.Source) bool { return (s.Refusal != "") == (forbidden != nil) })
	}
}
