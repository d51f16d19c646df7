package eks

import (
	"testing"
	"time"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestTheDatesOfAMinorAreKeptOnlyForThatMinor(t *testing.T) {
	old := prodAt("v1.33")
	old.Support.StandardEnd = time.Unix(1, 0)
	for version, want := range map[string]fleet.SupportDates{"v1.33": old.Support, "v1.34": {}} {
		fresh := prodAt(version)
		fresh.keep(old.Cluster, false, false, true)
		testkit.WantEqual(t, fresh.Support, want)
	}
}

func TestALaunchTemplateVersionIsANumberAndNeverAnAlias(t *testing.T) {
	parse := func(version string) (ekstypes.Options, error) {
		return ekstypes.ParseOptions(map[string]string{"launchTemplate.general": version})
	}
	for _, version := range []string{"$Latest", "$Default", "0", "-1", "1.5", "99999999999"} {
		_, err := parse(version)
		testkit.WantError(t, err, fault.Invalid, "is not a number such as 7")
	}
	options, err := parse(" v07 ")
	testkit.WantEqual(t, err, nil)
	testkit.WantEqual(t, options.LaunchTemplates, map[string]string{"general": "7"})
}

func TestFalseForcesNothing(t *testing.T) {
	_, err := ekstypes.ParseOptions(map[string]string{"force.general": "false"})
	testkit.WantError(t, err, fault.Invalid, "give true to force that group")
}

func TestEachResourceOfEKSHasAnOwnerOfItsOwn(t *testing.T) {
	type tags = map[string]string
	terraform, stack := tags{"Terraform": "true"}, tags{"aws:cloudformation:stack-name": "nodes"}
	eksctl, capa := tags{"alpha.eksctl.io/cluster-name": "prod"}, tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/prod": "owned"}
	const group = ekstypes.NodeGroupKind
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
		c := fleet.Cluster{Kind: ekstypes.Kind, ManagedBy: test.said, Hosted: fleet.HostedCluster{Tags: test.cluster}}
		if test.git != "" {
			c.ManagementID, c.Source.Tool = "m", test.git
		}
		if got := resourceOwner(c, test.kind, test.own).Tool; got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	testkit.WantEqual(t, fleet.Cluster{Kind: ekstypes.Kind, ManagementID: "m", Drivers: fleet.Drivers{&Driver{}}}.Tool(), fleet.ClusterAPI)
}
