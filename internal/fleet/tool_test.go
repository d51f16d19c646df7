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

func TestAToolInAHostedClustersSettingsStopsAWriteThroughClusterAPI(t *testing.T) {
	for tool, want := range map[fleet.Tool]fleet.Verdict{fleet.Terraform: fleet.Drifted, fleet.ClusterAPI: fleet.NotStarted, fleet.NoTool: fleet.NotStarted} {
		c := fleet.Cluster{Kind: fleet.CAPI, Hosted: fleet.HostedCluster{Name: "prod"}, Settings: fleet.Settings{VersionTool: tool}, Drivers: drivers}
		testkit.WantEqual(t, c.EnforceManagedBy(fleet.Plan{}, fleet.Observation{Verdict: fleet.NotStarted}).Verdict, want)
	}
}
