package fleet_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAToolIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]fleet.Tool{
		" None\r\n": fleet.NoTool, "argo-cd": fleet.ArgoCD, "ArgoCD": fleet.ArgoCD, "FLUX": fleet.Flux, "fleet": fleet.RancherFleet,
		"terraform": "Terraform", " Other": fleet.OtherTool, string(fleet.OtherTool): fleet.OtherTool, "cluster-api": fleet.ClusterAPI,
	} {
		if got, err := fleet.ParseTool(typed); got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
		}
	}
	for typed, cause := range map[string]string{" ": "or say none", "false": "or say none", "nome": `"nome" is no tool`, "terrafrom": `"terrafrom" is no tool`} {
		_, err := fleet.ParseTool(typed)
		testkit.WantError(t, err, fault.Invalid, cause)
	}
}

func TestTheFirstRuleThatMatchesWinsOverDetection(t *testing.T) {
	rules := fleet.ManagedBy{{Selector: "env=lab", Tool: fleet.NoTool}, {Selector: "env", Tool: "Terraform"}}
	for env, want := range map[string]fleet.Tool{"lab": "", "prod": "Terraform", "": fleet.Helm} {
		c := fleet.Cluster{Kind: fleet.CAPI, Source: fleet.Source{Tool: fleet.Helm}}
		if env != "" {
			c.Labels = map[string]string{"env": env}
		}
		testkit.WantEqual(t, rules.Resolve(c).Tool(), want)
		testkit.WantEqual(t, rules.Resolve(c).WhyNotUpgradable(), "")
	}
}

func TestTheConfigStopsOnlyAWriteThatIsDue(t *testing.T) {
	for _, c := range []struct {
		config, asked fleet.Tool
		seen, want    fleet.Verdict
	}{
		{"Terraform", "", fleet.NotStarted, fleet.Drifted},
		{"Terraform", "", fleet.Waiting, fleet.Waiting},
		{"Terraform", "Terraform", fleet.NotStarted, fleet.NotStarted},
		{fleet.NoTool, "", fleet.NotStarted, fleet.NotStarted},
	} {
		plan := fleet.Plan{Steps: []fleet.Step{{Tool: c.asked}, {Title: "Mark a Machine, which is in no manifest"}}}
		testkit.WantEqual(t, fleet.Cluster{ManagedBy: c.config}.EnforceManagedBy(plan, fleet.Observation{Verdict: c.seen}).Verdict, c.want)
	}
}

type tags = map[string]string

func TestTagsShowWhoOwnsAnEKSCluster(t *testing.T) {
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
		if got := (fleet.Cluster{EKS: fleet.EKSCluster{Tags: test.tags}}).EKSOwner().Tool; got != test.want {
			t.Errorf("%v: got %q, want %q", test.tags, got, test.want)
		}
	}
}

func TestEachResourceOfEKSHasAnOwnerOfItsOwn(t *testing.T) {
	terraform, stack := tags{"Terraform": "true"}, tags{"aws:cloudformation:stack-name": "nodes"}
	eksctl, capa := tags{"alpha.eksctl.io/cluster-name": "prod"}, tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/prod": "owned"}
	const group = fleet.NodeGroupKind
	for name, test := range map[string]struct {
		said, git    fleet.Tool
		cluster, own tags
		kind         string
		want         fleet.Tool
	}{
		"an untagged group is its cluster's":            {cluster: terraform, kind: group, want: fleet.Terraform},
		"a group in a stack of its own":                 {own: stack, kind: group, want: fleet.CloudFormation},
		"a group of eksctl's in Terraform's cluster":    {cluster: terraform, own: eksctl, kind: group, want: fleet.Eksctl},
		"an add-on of eksctl's in Terraform's cluster":  {cluster: terraform, own: eksctl, kind: "Addon", want: fleet.Terraform},
		"eksctl's control plane":                        {cluster: eksctl},
		"eksctl's add-on":                               {cluster: eksctl, own: eksctl, kind: "Addon"},
		"eksctl's group":                                {cluster: eksctl, own: eksctl, kind: group, want: fleet.Eksctl},
		"a group that eksctl did not make":              {cluster: eksctl, kind: group},
		"the config wins":                               {said: fleet.Pulumi, own: stack, kind: group, want: fleet.Pulumi},
		"none wins":                                     {said: fleet.NoTool, cluster: terraform, own: stack, kind: group},
		"the config's eksctl leaves the control plane":  {said: fleet.Eksctl, cluster: stack},
		"Flux applies what Cluster API then passes on":  {git: fleet.Flux, own: capa, kind: group, want: fleet.Flux},
		"none wins over the tool of its Cluster object": {said: fleet.NoTool, git: fleet.Flux},
	} {
		c := fleet.Cluster{Kind: fleet.AmazonEKS, ManagedBy: test.said, EKS: fleet.EKSCluster{Tags: test.cluster}}
		if test.git != "" {
			c.ManagementID, c.Source.Tool = "m", test.git
		}
		if got := c.OwnerOnEKS(test.kind, test.own).Tool; got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	testkit.WantEqual(t, fleet.Cluster{Kind: fleet.AmazonEKS, ManagementID: "m"}.Tool(), fleet.ClusterAPI)
}
