package eks

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

func TestAnEditSpellsEachValueAsCodeDoesAndNamesItsMark(t *testing.T) {
	t.Parallel()
	var p planner
	p.groups, p.addons = make([]group, 3), make([]addon, 2)
	p.groups[0].Name, p.groups[1].Name, p.groups[2].Name, p.addons[0].name, p.addons[1].name = "general", "CoreDNS", "control-plane", "vpc-cni", "coredns"
	version := fleet.Change{Field: versionField, Old: "v1.33", New: "v1.34"}
	release, force := fleet.Change{Field: releaseField, Old: "1.33.5-1", New: "1.34.1-2"}, fleet.Change{Field: fleet.ForceField, Old: "false", New: "true"}
	for _, c := range []struct {
		tool       fleet.Tool
		kind, name string
		changes    []fleet.Change
		want       string
	}{
		{fleet.Terraform, clusterKind, "prod", []fleet.Change{version}, "1.33 1.34 [control-plane version]"},
		{fleet.ClusterAPI, clusterKind, "prod", []fleet.Change{version}, "v1.33.0 v1.34.0 [control-plane version]"},
		{fleet.OpenTofu, addonKind, "vpc-cni", []fleet.Change{{Field: addonField, Old: "v1.19.0-eksbuild.1", New: "v1.20.0-eksbuild.1"}}, "v1.19.0-eksbuild.1 v1.20.0-eksbuild.1 [vpc-cni version]"},
		{fleet.Terraform, ekstypes.NodeGroupKind, "general", []fleet.Change{version, release, force}, "1.33 1.34 [general version], 1.33.5-1 1.34.1-2 [general release], false true [general force]"},
		{fleet.Terraform, ekstypes.NodeGroupKind, "general", []fleet.Change{{Field: templateField, Old: "3", New: "4"}}, "3 4 [general launch-template]"},
		{fleet.Terraform, ekstypes.NodeGroupKind, "general", []fleet.Change{{Field: templateField, Old: "3", New: laterTemplate}}, ""},
		{fleet.Eksctl, ekstypes.NodeGroupKind, "general", []fleet.Change{version}, ""},
		{fleet.Terraform, ekstypes.NodeGroupKind, "CoreDNS", []fleet.Change{version}, ""},
		{fleet.Terraform, ekstypes.NodeGroupKind, "control-plane", []fleet.Change{version}, ""},
	} {
		edit := p.editOf(fleet.Step{Tool: c.tool, Object: fleet.Ref{Kind: c.kind, Name: c.name, UID: "1"}, Changes: c.changes})
		var values []string
		for _, v := range edit.Values {
			values = append(values, fmt.Sprint(v.Old, " ", v.New, " ", v.Marks))
		}
		if got := strings.Join(values, ", "); got != c.want || edit.MarkedOnly != (c.want != "") || edit.Object.UID != "" {
			t.Errorf("%s, %s: got %+v, want %q", c.tool, c.name, edit, c.want)
		}
	}
}
