package fleet_test

import (
	"strings"
	"testing"

	"slipway/internal/fleet"
)

func TestAToolIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]fleet.Tool{
		" None\r\n": fleet.NoTool, "argo-cd": fleet.ArgoCD, "ArgoCD": fleet.ArgoCD, "FLUX": fleet.Flux, "fleet": fleet.RancherFleet,
		"terraform": "Terraform", "our  pipeline": "our pipeline",
	} {
		if got, err := fleet.ParseTool(typed); got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
		}
	}
	for typed, cause := range map[string]string{" ": "or say none", "false": "or say none", "a\x1b[2J": "printable", strings.Repeat("a", 41): "at most 40"} {
		_, err := fleet.ParseTool(typed)
		wantError(t, err, fleet.Invalid, cause)
	}
}

func TestTheFirstRuleThatMatchesWinsOverDetection(t *testing.T) {
	rules := fleet.ManagedBy{{Selector: "env=lab", Tool: fleet.NoTool}, {Selector: "env", Tool: "Terraform"}}
	for env, want := range map[string]fleet.Tool{"lab": "", "prod": "Terraform", "": fleet.Helm} {
		c := fleet.Cluster{Kind: fleet.CAPI, Source: fleet.Source{Git: fleet.Helm}}
		if env != "" {
			c.Labels = map[string]string{"env": env}
		}
		wantEqual(t, rules.Resolve(c).Tool(), want)
		wantEqual(t, rules.Resolve(c).WhyNotUpgradable(), "")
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
		plan := fleet.Plan{Steps: []fleet.Step{{Git: c.asked}, {Title: "Mark a Machine, which is in no manifest"}}}
		wantEqual(t, fleet.Cluster{ManagedBy: c.config}.HoldToConfig(plan, fleet.Observation{Verdict: c.seen}).Verdict, c.want)
	}
}

func TestAnEKSClusterWhoseClusterObjectAToolOwnsIsNotWritten(t *testing.T) {
	c := fleet.Cluster{Kind: fleet.AmazonEKS, ManagementID: "m", AlsoImported: true, Source: fleet.Source{Namespace: "default", Name: "prod", Git: fleet.Flux}}
	due := fleet.Observation{Verdict: fleet.NotStarted}
	if why := c.WhyNotUpgradable(); !strings.Contains(why, "Flux owns its Cluster default/prod") {
		t.Errorf("got the refusal %q", why)
	}
	wantEqual(t, c.HoldToConfig(fleet.Plan{}, due).Verdict, fleet.Drifted)

	c.ManagedBy = fleet.NoTool
	wantEqual(t, c.WhyNotUpgradable(), "")
	wantEqual(t, c.HoldToConfig(fleet.Plan{}, due).Verdict, fleet.NotStarted)
}
