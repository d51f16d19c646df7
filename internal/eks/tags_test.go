package eks

import (
	"testing"

	"slipway/internal/fleet"
)

func TestTagsShowWhoOwnsAnEKSCluster(t *testing.T) {
	type tags = map[string]string
	const stack, eksctl = "aws:cloudformation:stack-name", "alpha.eksctl.io/cluster-name"
	for _, test := range []struct {
		tags tags
		want fleet.Tool
	}{
		{tags{stack: "prod"}, fleet.CloudFormation},
		{tags{stack: "eksctl-prod-cluster", eksctl: "prod"}, fleet.Eksctl},
		{tags{stack: "prod", eksctl: "prod"}, fleet.CloudFormation},
		{tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/prod": "owned"}, fleet.ClusterAPI},
		{tags{"terraform-aws-modules": "eks"}, fleet.Terraform},
		{tags{"Terraform": "true"}, fleet.Terraform},
		{tags{"Terraform": ""}, fleet.Terraform},
		{tags{"ManagedBy": " Terraform "}, fleet.Terraform},
		{tags{"acme:managed_by": "terraform-cloud"}, fleet.Terraform},
		{tags{"provisioner": "OpenTofu"}, fleet.OpenTofu},
		{tags{"ManagedBy": "terraform", stack: "eksctl-prod-cluster"}, fleet.Terraform},
		{tags{"ManagedBy": "none", "Terraform": "yes"}, fleet.Terraform},
		{tags{"crossplane-kind": "cluster.eks.aws.upbound.io"}, fleet.Crossplane},
		{tags{"CreatedWith": "Terraform"}, fleet.Terraform},
		{tags{"Owner": "terraform"}, fleet.Terraform},
		{tags{"ManagedBy": "terragrunt-live"}, fleet.Terraform},
		{tags{"Terraform": "False"}, ""},
		{tags{"ManagedBy": "platform-team", "team": "terraform"}, ""},
		{tags{"ManagedBy": "none"}, ""}, // or whoever can tag could overrule the other marks
	} {
		if got := ownerByTags(test.tags).Tool; got != test.want {
			t.Errorf("%v: got %q, want %q", test.tags, got, test.want)
		}
	}
}
