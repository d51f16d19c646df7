package aws

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
)

func TestAnInstancesTagsTellItsCluster(t *testing.T) {
	const common = "kubernetes.io/cluster/a"
	for _, c := range []struct {
		tags fleet.Tags
		kind fleet.ClusterType
		name string
	}{
		{fleet.Tags{"aws:eks:cluster-name": "a", "KubernetesCluster": "b"}, fleet.EKS, "a"},
		{fleet.Tags{"eks:cluster-name": "a"}, fleet.EKS, "a"},
		{fleet.Tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/a": "owned", common: "owned"}, fleet.CAPA, "a"},
		{fleet.Tags{"KubernetesCluster": "a"}, fleet.Kops, "a"},
		{fleet.Tags{"kops.k8s.io/instancegroup": "nodes", common: "owned"}, fleet.Kops, "a"},
		{fleet.Tags{"k8s.io/role/node": "1"}, fleet.Kops, "unnamed"},
		{fleet.Tags{common: "shared"}, fleet.OtherType, "a"},
	} {
		if got, ok := clusterOf(c.tags); !ok || got != (fleet.Occupant{Type: c.kind, Name: c.name}) {
			t.Errorf("%v gives %v, %t", c.tags, got, ok)
		}
	}
	if got, ok := clusterOf(fleet.Tags{"Name": "bastion"}); ok {
		t.Errorf("a bastion belongs to %v", got)
	}
}

func TestAClusterIsListedOnceAndAsEKSIfAnythingSaysSo(t *testing.T) {
	w := newWorld(t)
	vpc := w.home.AddVPC(sandbox.VPCSpec{})
	vpc.AddKops("blue")
	vpc.AddSharedEKS("blue")
	vpc.AddKops("green")
	w.home.SetTags(vpc.CallsGroup, map[string]string{"aws:eks:cluster-name": "green"})
	equal(t, "occupants", w.survey("")[0].Occupants, []fleet.Occupant{{Type: fleet.EKS, Name: "blue"}, {Type: fleet.EKS, Name: "green"}})
}

func TestTheMarksOfAClaimAreNoOccupant(t *testing.T) {
	w := newWorld(t)
	vpc := w.home.AddVPC(sandbox.VPCSpec{})
	for _, id := range []string{vpc.ID, vpc.PublicSubnets[0], vpc.CallsGroup} {
		w.home.SetTags(id, map[string]string{"KubernetesCluster": "a", "kubernetes.io/cluster/a": "shared"})
	}
	equal(t, "occupants", w.survey("")[0].Occupants, nil)
}
