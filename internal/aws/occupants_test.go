package aws

import (
	"testing"

	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/vpc"
)

func TestAnInstancesTagsTellItsCluster(t *testing.T) {
	const common = "kubernetes.io/cluster/a"
	for _, c := range []struct {
		tags vpc.Tags
		kind vpc.ClusterType
		name string
	}{
		{vpc.Tags{"aws:eks:cluster-name": "a", "KubernetesCluster": "b"}, vpc.EKS, "a"},
		{vpc.Tags{"eks:cluster-name": "a"}, vpc.EKS, "a"},
		{vpc.Tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/a": "owned", common: "owned"}, vpc.CAPA, "a"},
		{vpc.Tags{"KubernetesCluster": "a"}, vpc.Kops, "a"},
		{vpc.Tags{"kops.k8s.io/instancegroup": "nodes", common: "owned"}, vpc.Kops, "a"},
		{vpc.Tags{"k8s.io/role/node": "1"}, vpc.Kops, "unnamed"},
		{vpc.Tags{common: "shared"}, vpc.OtherType, "a"},
	} {
		if got, ok := clusterOf(c.tags); !ok || got != (vpc.Occupant{Type: c.kind, Name: c.name}) {
			t.Errorf("%v gives %v, %t", c.tags, got, ok)
		}
	}
	if got, ok := clusterOf(vpc.Tags{"Name": "bastion"}); ok {
		t.Errorf("a bastion belongs to %v", got)
	}
}

func TestAClusterIsListedOnceAndAsEKSIfAnythingSaysSo(t *testing.T) {
	w := newWorld(t)
	network := w.home.AddVPC(awssim.VPCSpec{})
	network.AddKops("blue")
	network.AddSharedEKS("blue")
	network.AddKops("green")
	w.home.SetTags(network.CallsGroup, map[string]string{"aws:eks:cluster-name": "green"})
	equal(t, "occupants", w.survey("")[0].Occupants, []vpc.Occupant{{Type: vpc.EKS, Name: "blue"}, {Type: vpc.EKS, Name: "green"}})
}

func TestTheMarksOfAClaimAreNoOccupant(t *testing.T) {
	w := newWorld(t)
	vpc := w.home.AddVPC(awssim.VPCSpec{})
	for _, id := range []string{vpc.ID, vpc.PublicSubnets[0], vpc.CallsGroup} {
		w.home.SetTags(id, map[string]string{"KubernetesCluster": "a", "kubernetes.io/cluster/a": "shared"})
	}
	equal(t, "occupants", w.survey("")[0].Occupants, nil)
}
