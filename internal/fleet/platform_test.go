package fleet_test

import (
	"testing"

	"slipway/internal/fleet"
)

func TestAClustersPlatformComesFromItsTemplatesAndNodes(t *testing.T) {
	for _, test := range []struct {
		template, provider string
		want               fleet.Platform
	}{
		{"AWSMachineTemplate", "", fleet.PlatformAWS},
		{"", "aws", fleet.PlatformAWS},
		{"ROSAMachinePool", "aws", fleet.PlatformAWS},
		{"VSphereMachineTemplate", "", fleet.PlatformOther},
		{"", "gce", fleet.PlatformOther},
		{"", "k3s", fleet.PlatformUnknown},
		{"", "", fleet.PlatformUnknown},
	} {
		c := fleet.Cluster{Source: fleet.Source{Groups: []fleet.Group{{TemplateKind: test.template}}}}
		if got := c.Platform([]fleet.Node{{Provider: test.provider}}); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestTeamLabelsLeaveOutThoseOfTools(t *testing.T) {
	for label, kept := range map[[2]string]bool{
		{"env", "prod"}: true, {"owner", "payments"}: true, {"owner", "none"}: true, {"topology.kubernetes.io/region", "eu"}: true, {"acme-k8s.io/tier", "1"}: true,
		{"cluster.x-k8s.io/cluster-name", "a"}: false, {"kustomize.toolkit.fluxcd.io/name", "a"}: false, {"app.kubernetes.io/managed-by", "Helm"}: false,
		{"alpha.eksctl.io/cluster-name", "a"}: false, {"kubernetes.io/cluster/a", "owned"}: false, {"ManagedBy", "Terraform"}: false,
	} {
		c := fleet.Cluster{Labels: map[string]string{label[0]: label[1]}, Drivers: drivers}
		if got := len(c.TeamLabels()) == 1; got != kept || len(c.Labels) != 1 {
			t.Errorf("%v is kept: %t, and the cluster has %v", label, got, c.Labels)
		}
	}
}

func TestAWarningsSentenceKeepsTheSpellingOfAName(t *testing.T) {
	for message, want := range map[string]string{
		"Health Check: the credential expired": "The credential expired",
		"Health Check: vpc-0ab has no subnets": "vpc-0ab has no subnets",
		"Health Check: etcd has a member down": "etcd has a member down",
	} {
		if got := (fleet.Finding{Message: message}).Sentence(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
