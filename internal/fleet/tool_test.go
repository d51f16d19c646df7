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
	for typed, cause := range map[string]string{" ": "or say none", "false": "or say none", "nome": `"nome" is not a tool`, "terrafrom": `"terrafrom" is not a tool`} {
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
		if got := fleet.OwnerByTags(test.tags).Tool; got != test.want {
			t.Errorf("%v: got %q, want %q", test.tags, got, test.want)
		}
	}
}

func TestAToolInAHostedClustersSettingsStopsAWriteThroughClusterAPI(t *testing.T) {
	for tool, want := range map[fleet.Tool]fleet.Verdict{fleet.Terraform: fleet.Drifted, fleet.ClusterAPI: fleet.NotStarted, fleet.NoTool: fleet.NotStarted} {
		c := fleet.Cluster{Kind: fleet.CAPI, Hosted: fleet.HostedCluster{Name: "prod"}, Settings: fleet.Settings{VersionTool: tool}, Drivers: drivers}
		testkit.WantEqual(t, c.EnforceManagedBy(fleet.Plan{}, fleet.Observation{Verdict: fleet.NotStarted}).Verdict, want)
	}
}
