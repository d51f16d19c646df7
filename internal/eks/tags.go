package eks

import (
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// ownership is the tool that manages a resource's version. The zero value means that none was detected.
type ownership struct {
	Tool fleet.Tool
	Why  string // a clause, as in "it has the tag Terraform=true"
}

const stackTag = "aws:cloudformation:stack-name"

// ownerByTags detects the owner from a resource's tags. Other tools win over CloudFormation, since Terraform can own the stack.
func ownerByTags(tags map[string]string) ownership {
	var found []ownership
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tool := toolOfTag(key, tags[key]); tool != "" {
			found = append(found, ownership{tool, "it has the tag " + display.Sanitize(key+"="+tags[key])})
		}
	}
	order := []fleet.Tool{fleet.ClusterAPI, fleet.Crossplane, fleet.OpenTofu, fleet.Terraform, fleet.Pulumi, fleet.CloudFormation, fleet.Eksctl}
	found = slices.DeleteFunc(found, func(o ownership) bool { return !slices.Contains(order, o.Tool) })
	if len(found) == 0 {
		return ownership{}
	}
	return slices.MinFunc(found, func(a, b ownership) int { return slices.Index(order, a.Tool) - slices.Index(order, b.Tool) })
}

// ownerKeys are the suffixes of tag keys that teams use to name their tool, as in ManagedBy or acme:provisioned-by.
var ownerKeys = []string{"by", "with", "managed", "provisioner", "owner", "creator", "source", "iac", "tool", "automation"}

func toolOfTag(key, value string) fleet.Tool {
	name := input.Alphanumeric(key)
	switch {
	case key == stackTag && strings.HasPrefix(value, "eksctl-"), key == "alpha.eksctl.io/cluster-name", key == "alpha.eksctl.io/nodegroup-name":
		return fleet.Eksctl
	case key == stackTag:
		return fleet.CloudFormation
	case strings.HasPrefix(key, "sigs.k8s.io/cluster-api-provider-aws/cluster/"):
		return fleet.ClusterAPI
	case key == "crossplane-kind":
		return fleet.Crossplane
	case namesTerraform(name):
		if !slices.Contains([]string{"false", "no", "0", "none"}, input.Alphanumeric(value)) {
			return fleet.Terraform
		}
	case slices.ContainsFunc(ownerKeys, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
		if namesTerraform(input.Alphanumeric(value)) { // as in terraform-cloud
			return fleet.Terraform
		}
		tool, _ := fleet.ParseTool(value) // most values name a team, not a tool
		return tool
	}
	return ""
}

func namesTerraform(text string) bool {
	return strings.Contains(text, "terraform") || strings.Contains(text, "terragrunt")
}

// isToolLabel reports whether a label comes from a tag that AWS or a tool has set for its own use.
func isToolLabel(key, value string) bool {
	return fleet.InDomain(key, "eks.amazonaws.com", "eksctl.io", "karpenter.sh") || strings.HasPrefix(key, "kubernetes.io/cluster/") ||
		ownerByTags(map[string]string{key: value}).Tool != ""
}
