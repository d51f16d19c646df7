package eks

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

// laterTemplate is the new version of a launch template that a tool has not created yet, so its number is unknown.
const laterTemplate = "a later one"

// syntax is how one tool writes the changes of a plan.
type syntax struct {
	places map[string]string    // where a change belongs, by kind; each format takes the resource's name
	values map[[2]string]string // by kind and field; each format takes the new value
}

var hcl = syntax{
	places: map[string]string{
		clusterKind:            "In the aws_eks_cluster named %s. The module terraform-aws-eks calls it kubernetes_version, or cluster_version before v21",
		addonKind:              "In the aws_eks_addon whose addon_name is %s",
		ekstypes.NodeGroupKind: "In the aws_eks_node_group named %s. A release_version that is pinned must move with it",
	},
	values: map[[2]string]string{
		{clusterKind, versionField}:                "version = %q",
		{addonKind, addonField}:                    "addon_version = %q",
		{ekstypes.NodeGroupKind, versionField}:     "version = %q",
		{ekstypes.NodeGroupKind, releaseField}:     "release_version = %q",
		{ekstypes.NodeGroupKind, templateField}:    "launch_template {\n  version = %q\n}",
		{ekstypes.NodeGroupKind, fleet.ForceField}: "force_update_version = %s",
	},
}

var cloudFormation = syntax{
	places: map[string]string{
		clusterKind:            "In the Properties of the AWS::EKS::Cluster named %s, or in the CDK code that makes it",
		addonKind:              "In the Properties of the AWS::EKS::Addon whose AddonName is %s",
		ekstypes.NodeGroupKind: "In the Properties of the AWS::EKS::Nodegroup named %s. A ReleaseVersion that is pinned must move with it",
	},
	values: map[[2]string]string{
		{clusterKind, versionField}:                "Version: %q",
		{addonKind, addonField}:                    "AddonVersion: %q",
		{ekstypes.NodeGroupKind, versionField}:     "Version: %q",
		{ekstypes.NodeGroupKind, releaseField}:     "ReleaseVersion: %q",
		{ekstypes.NodeGroupKind, templateField}:    "LaunchTemplate:\n  Version: %q",
		{ekstypes.NodeGroupKind, fleet.ForceField}: "ForceUpdateEnabled: %s",
	},
}

// clusterAPI adds a patch version, which a MachinePool requires and EKS ignores. The provider cannot force an update.
var clusterAPI = syntax{
	places: map[string]string{
		clusterKind:            "In the AWSManagedControlPlane of %s. Under a ClusterClass, set spec.topology.version of the Cluster instead",
		addonKind:              "In the AWSManagedControlPlane, in the item of spec.addons that is named %s",
		ekstypes.NodeGroupKind: "In the MachinePool of the node group %s",
	},
	values: map[[2]string]string{
		{clusterKind, versionField}:            "spec:\n  version: v%s.0",
		{addonKind, addonField}:                "version: %s",
		{ekstypes.NodeGroupKind, versionField}: "spec:\n  template:\n    spec:\n      version: v%s.0",
		{ekstypes.NodeGroupKind, releaseField}: "# In the AWSManagedMachinePool\nspec:\n  amiVersion: %s",
	},
}

// syntaxes has the tools whose syntax Slipway knows.
var syntaxes = map[fleet.Tool]syntax{fleet.Terraform: hcl, fleet.OpenTofu: hcl, fleet.CloudFormation: cloudFormation, fleet.ClusterAPI: clusterAPI}

// inCode returns a step's changes in its tool's syntax, and a sentence on where they belong.
func (p *planner) inCode(step fleet.Step) (where, code string) {
	change, d := changeOf(step), syntaxes[step.Tool]
	if step.Tool == fleet.Eksctl {
		return p.asCommand(step)
	}
	for _, c := range step.Changes {
		value := info.CodeValue(c)
		switch format := d.values[[2]string{step.Object.Kind, c.Field}]; {
		case c.New == laterTemplate:
			code += "# An AMI that was built for " + p.to + ", in a new version of its launch template\n"
		case format == "":
			code += fmt.Sprintf("%s: %q\n", c.Field, value)
		default:
			code += fmt.Sprintf(format+"\n", value)
		}
	}
	if place := d.places[step.Object.Kind]; place != "" && change.Field != templateField && change.Field != releaseField {
		return fmt.Sprintf(place, step.Object.Name), code
	}
	return "Where your code describes " + step.Object.String(), code
}

// asCommand returns the eksctl command for a node group in a stack. The stack would revert a direct update.
func (p *planner) asCommand(step fleet.Step) (where, command string) {
	args := []string{"upgrade", "nodegroup", "--region", p.api.Scope.Region, "--cluster", p.cluster.Name, "--name", step.Object.Name}
	where = "Run this, which updates the group's stack"
	release := slices.IndexFunc(step.Changes, func(c fleet.Change) bool { return c.Field == releaseField })
	switch change := changeOf(step); {
	case release >= 0: // eksctl refuses it together with a version of Kubernetes
		args = append(args, "--release-version", step.Changes[release].New)
	case change.New == laterTemplate:
		args = append(args, "--launch-template-version", "NUMBER")
		where += ", with a version that has an AMI for " + p.to + ". If eksctl made the launch template, replace the group instead"
	case change.Field == templateField:
		args = append(args, "--launch-template-version", change.New)
	default:
		args = append(args, "--kubernetes-version", strings.TrimPrefix(change.New, "v"))
	}
	if step.Forced() {
		args = append(args, "--force-upgrade")
	}
	return where, fleet.Command("eksctl", args...) + "\n"
}
