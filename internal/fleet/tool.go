package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/selector"
)

// Tool applies a cluster's manifests or its infrastructure code, and would revert a change of Slipway's. The zero value is no tool.
type Tool string

// The tools.
const (
	Flux           Tool = "Flux"
	ArgoCD         Tool = "Argo CD"
	RancherFleet   Tool = "Rancher Fleet"
	Helm           Tool = "Helm"
	Terraform      Tool = "Terraform"
	OpenTofu       Tool = "OpenTofu"
	CloudFormation Tool = "CloudFormation"
	Eksctl         Tool = "eksctl"
	ClusterAPI     Tool = "Cluster API"
	Pulumi         Tool = "Pulumi"
	Crossplane     Tool = "Crossplane"

	// OtherTool is any that Slipway has no name for.
	OtherTool Tool = "your own tool"
	// NoTool is a person's word that Slipway may write, whatever it detects.
	NoTool Tool = "none"
)

// spellings gives the usual names of tools, by their letters and digits in lower case.
var spellings = map[string]Tool{
	"none": NoTool, "other": OtherTool, "yourowntool": OtherTool,
	"flux": Flux, "fluxcd": Flux, "argocd": ArgoCD, "argo": ArgoCD, "fleet": RancherFleet, "rancherfleet": RancherFleet, "helm": Helm,
	"terraform": Terraform, "terragrunt": Terraform, "tf": Terraform, "opentofu": OpenTofu, "tofu": OpenTofu,
	"cloudformation": CloudFormation, "awscloudformation": CloudFormation, "cdk": CloudFormation, "awscdk": CloudFormation,
	"eksctl": Eksctl, "clusterapi": ClusterAPI, "capi": ClusterAPI, "capa": ClusterAPI, "pulumi": Pulumi, "crossplane": Crossplane,
}

// ParseTool reads the name of a tool, or "none". A name that it does not know may be a misspelt "none", so it is refused.
func ParseTool(typed string) (Tool, error) {
	if tool, known := spellings[squeeze(typed)]; known {
		return tool, nil
	}
	return "", fault.Errorf(fault.Invalid, "%q is no tool that Slipway knows: say Terraform, OpenTofu, CloudFormation, eksctl, Cluster API, Pulumi, Crossplane, "+
		"Helm, Flux, Argo CD, Rancher Fleet or other, or say none to have Slipway write", display.Sanitize(typed))
}

// squeeze keeps the letters and digits of a name, in lower case.
func squeeze(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// GitOps reports whether the tool applies a commit by itself. Any other acts only when a person runs it.
func (t Tool) GitOps() bool { return t == Flux || t == ArgoCD || t == RancherFleet }

// Verb is what a person does with a change that Slipway shows.
func (t Tool) Verb() string {
	if t.GitOps() {
		return "commit"
	}
	return "apply"
}

func (t Tool) participle() string {
	if t.GitOps() {
		return "committed"
	}
	return "applied"
}

// Override returns the tool that counts, where t is what the config says, if anything.
func (t Tool) Override(detected Tool) Tool {
	if t == NoTool {
		return ""
	}
	return cmp.Or(t, detected)
}

// ToolRule is one entry of the config's managedBy.
type ToolRule struct {
	Selector selector.Selector
	Tool     Tool
}

// ManagedBy says which tool owns the versions of which clusters. The first rule that matches decides.
type ManagedBy []ToolRule

// Resolve returns the cluster with its ManagedBy. That is never stored, so it follows the config and the labels at once.
func (rules ManagedBy) Resolve(c Cluster) Cluster {
	if i := slices.IndexFunc(rules, func(r ToolRule) bool { return r.Selector.Matches(c.Labels) }); i >= 0 {
		c.ManagedBy = rules[i].Tool
	}
	return c
}

// Tool returns the tool that owns the cluster's versions, or "" if Slipway may write them.
func (c Cluster) Tool() Tool {
	if inventory := c.UpgradeInventory(nil); inventory.ChecksOwner {
		return inventory.Tool
	}
	return c.DeclaredTool().Override(c.Source.Tool)
}

// DeclaredTool returns the tool that a person has named as the owner of a cluster that Cluster API upgrades.
// The settings of a hosted cluster count too, but only to keep Slipway from writing.
func (c Cluster) DeclaredTool() Tool {
	if c.IsHosted() && c.VersionTool != NoTool && c.VersionTool != ClusterAPI {
		return cmp.Or(c.ManagedBy, c.VersionTool)
	}
	return c.ManagedBy
}

// EnforceManagedBy stops a write that was planned before a person gave the cluster to a tool, unless the driver checks that itself.
func (c Cluster) EnforceManagedBy(plan Plan, seen Observation) Observation {
	if tool := c.DeclaredTool().Override(""); tool != "" && plan.Tool() == "" && seen.Verdict == NotStarted && !c.UpgradeInventory(nil).ChecksOwner {
		source := "the config's managedBy now says"
		if c.ManagedBy == "" {
			source = "its settings now say"
		}
		seen.Verdict, seen.Summary = Drifted, fmt.Sprintf("Slipway may no longer write to this cluster: %s that %s owns its versions; "+
			"cancel the upgrade, or change that and retry", source, tool)
	}
	return seen
}

// Tool names the first tool that applies any of the plan's changes, or returns "" if Slipway writes them all.
func (p Plan) Tool() Tool {
	if i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Tool != "" }); i >= 0 {
		return p.Steps[i].Tool
	}
	return ""
}

// UserOf returns the step that first refers to the template that a tool is asked to copy in step i.
func (p Plan) UserOf(i int) (user Step, found bool) {
	if made := p.Steps[i]; made.Copies() && len(made.Switches) > 0 {
		for _, user := range p.Steps[i+1:] {
			if !user.Copies() && user.Object == made.Switches[0].Object {
				return user, true
			}
		}
	}
	return Step{}, false
}

// TemplateSwitch is a change from one machine template to another, under a tool. The tool may name the new one as it likes.
type TemplateSwitch struct {
	Object Ref    `json:"object"` // what refers to the template
	Field  string `json:"field"`  // where it has the template's name
	From   Ref    `json:"from"`   // the old template
	Image  string `json:"image"`  // what the new one must pin
	// InPlace is set if the old template may get the image itself, since the step replaces every machine anyway.
	InPlace bool `json:"inPlace,omitempty"`
}
