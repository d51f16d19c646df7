package fleet

import (
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
)

// Ownership is the tool that owns the version of a cloud resource. The zero value means that nothing points to one.
type Ownership struct {
	Tool Tool
	Why  string // a clause, as in "it has the tag Terraform=true"
}

// VersionTools are what a form offers for a cluster's VersionTool.
var VersionTools = []Tool{NoTool, Terraform, OpenTofu, CloudFormation, Eksctl, ClusterAPI, Pulumi, Crossplane, OtherTool}

// ParseVersionTool is ParseTool for a setting, which may be left empty.
func ParseVersionTool(typed string) (Tool, error) {
	if strings.TrimSpace(typed) == "" {
		return "", nil
	}
	return ParseTool(typed)
}

const stackTag = "aws:cloudformation:stack-name"

// OwnerByTags reads the tags of a cloud resource. It prefers a team's own tag to a stack's, since Terraform can own the stack.
func OwnerByTags(tags map[string]string) Ownership {
	var found []Ownership
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tool := toolOfTag(key, tags[key]); tool != "" {
			found = append(found, Ownership{tool, "it has the tag " + display.Sanitize(key+"="+tags[key])})
		}
	}
	order := []Tool{ClusterAPI, Crossplane, OpenTofu, Terraform, Pulumi, CloudFormation, Eksctl}
	found = slices.DeleteFunc(found, func(o Ownership) bool { return !slices.Contains(order, o.Tool) })
	if len(found) == 0 {
		return Ownership{}
	}
	return slices.MinFunc(found, func(a, b Ownership) int { return slices.Index(order, a.Tool) - slices.Index(order, b.Tool) })
}

// ownerKeys end the keys under which teams name their tool, as in ManagedBy or acme:provisioned-by.
var ownerKeys = []string{"by", "with", "managed", "provisioner", "owner", "creator", "source", "iac", "tool", "automation"}

func toolOfTag(key, value string) Tool {
	name := squeeze(key)
	switch {
	case key == stackTag && strings.HasPrefix(value, "eksctl-"), key == "alpha.eksctl.io/cluster-name", key == "alpha.eksctl.io/nodegroup-name":
		return Eksctl
	case key == stackTag:
		return CloudFormation
	case strings.HasPrefix(key, "sigs.k8s.io/cluster-api-provider-aws/cluster/"):
		return ClusterAPI
	case key == "crossplane-kind":
		return Crossplane
	case namesTerraform(name):
		if !slices.Contains([]string{"false", "no", "0", "none"}, squeeze(value)) {
			return Terraform
		}
	case slices.ContainsFunc(ownerKeys, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
		if namesTerraform(squeeze(value)) { // as in terraform-cloud
			return Terraform
		}
		return spellings[squeeze(value)]
	}
	return ""
}

func namesTerraform(text string) bool {
	return strings.Contains(text, "terraform") || strings.Contains(text, "terragrunt")
}
