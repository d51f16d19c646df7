package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
)

// Ownership is the tool that owns a version on EKS. The zero value means that nothing points to one.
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

// EKSOwner returns the owner of an EKS cluster as a whole. That is NoTool only where a person has said so.
func (c Cluster) EKSOwner() Ownership {
	switch {
	case c.ManagedBy != "":
		return Ownership{c.ManagedBy, "the config's managedBy says " + string(c.ManagedBy)}
	case c.VersionTool != "":
		return Ownership{c.VersionTool, "its settings say " + string(c.VersionTool)}
	case c.Discovered():
		return Ownership{cmp.Or(c.Source.Tool, ClusterAPI), c.Source.Object() + " describes it"}
	}
	return ownerByTags(c.EKS.Tags)
}

// OwnerOnEKS returns who changes the version of a node group or an add-on with these tags or, given no kind, of the control plane.
// It has no Tool if Slipway may write. eksctl writes to EKS itself, but for a node group that it made in a stack.
func (c Cluster) OwnerOnEKS(kind string, tags map[string]string) Ownership {
	owner, own := c.EKSOwner(), ownerByTags(tags)
	switch {
	case owner.Tool == NoTool:
		return Ownership{}
	case owner.Tool == "", owner.Tool == Eksctl:
		owner = own
	case c.ManagedBy+c.VersionTool == "" && own.Tool != "" && own.Tool != ClusterAPI && (own.Tool != Eksctl || kind == NodeGroupKind):
		owner = own
	}
	if owner.Tool == Eksctl && kind != NodeGroupKind {
		return Ownership{}
	}
	return owner
}

const stackTag = "aws:cloudformation:stack-name"

// ownerByTags prefers a team's own tag to a stack's, since Terraform can own the stack.
func ownerByTags(tags map[string]string) Ownership {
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

// EKSAPI is the API version of a plan's references to the resources of EKS.
const EKSAPI = "eks.amazonaws.com"

// OnEKS reports whether the step is about a resource of EKS, which has no manifest.
func (s Step) OnEKS() bool { return s.Object.APIVersion == EKSAPI }

// CodeValue is what a field must be in any code that describes its object.
type CodeValue struct {
	Object Ref
	Field  string
	Value  string
}

// ValuesToRecord returns what Slipway writes to EKS, as Terraform would need it: code that keeps an old value asks for a rollback.
// Of an upgrade that has ended, it returns only what may have taken effect.
func (u *Upgrade) ValuesToRecord() (values []CodeValue) {
	for i, step := range u.Plan.Steps {
		p := u.Progress[i]
		written := (p.Write != "" || p.Attempt.Job != "" || p.State == StepDone) && !p.Attempt.JobFailed
		if !step.OnEKS() || step.Tool != "" || len(step.Changes) == 0 || u.State.Final() && !written {
			continue
		}
		value := CodeValue{step.Object, step.Changes[0].Field, step.Changes[0].New}
		if value.Field == "version" { // EKS takes a minor without its v
			value.Value = strings.TrimPrefix(value.Value, "v")
		}
		values = append(slices.DeleteFunc(values, func(earlier CodeValue) bool { return earlier.Object == value.Object }), value)
	}
	return values
}
