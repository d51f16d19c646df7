package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
	"slipway/internal/selector"
)

// Tool is a GitOps or infrastructure-as-code tool that manages a cluster, and would revert Slipway's writes. The zero value means none.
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

	// OtherTool is any tool that is not listed here.
	OtherTool Tool = "your own tool"
	// NoTool declares that Slipway may write, even if it detects a tool.
	NoTool Tool = "none"
)

// toolsByName maps the usual names of tools, after input.Alphanumeric, to the tools.
var toolsByName = map[string]Tool{
	"none": NoTool, "other": OtherTool, "yourowntool": OtherTool,
	"flux": Flux, "fluxcd": Flux, "argocd": ArgoCD, "argo": ArgoCD, "fleet": RancherFleet, "rancherfleet": RancherFleet, "helm": Helm,
	"terraform": Terraform, "terragrunt": Terraform, "tf": Terraform, "opentofu": OpenTofu, "tofu": OpenTofu,
	"cloudformation": CloudFormation, "awscloudformation": CloudFormation, "cdk": CloudFormation, "awscdk": CloudFormation,
	"eksctl": Eksctl, "clusterapi": ClusterAPI, "capi": ClusterAPI, "capa": ClusterAPI, "pulumi": Pulumi, "crossplane": Crossplane,
}

// ParseTool reads the name of a tool, or "none". A name that it does not know may be a misspelt "none", so it is refused.
func ParseTool(typed string) (Tool, error) {
	if tool, known := toolsByName[input.Alphanumeric(typed)]; known {
		return tool, nil
	}
	return "", fault.Errorf(fault.Invalid, "%q is not a tool that Slipway knows: say Terraform, OpenTofu, CloudFormation, eksctl, Cluster API, Pulumi, Crossplane, "+
		"Helm, Flux, Argo CD, Rancher Fleet or other, or say none to have Slipway write", display.Sanitize(typed))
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

// Override returns the effective tool: t if one is configured, and otherwise the detected one.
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

// Resolve returns the cluster with ManagedBy set. The field is never stored, so changes to the config or labels apply at once.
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

// DeclaredTool returns the tool that a user has declared for a cluster that Cluster API upgrades.
// A hosted cluster's settings count too, but can only forbid writes, never allow them.
func (c Cluster) DeclaredTool() Tool {
	if c.IsHosted() && c.VersionTool != NoTool && c.VersionTool != ClusterAPI {
		return cmp.Or(c.ManagedBy, c.VersionTool)
	}
	return c.ManagedBy
}

// EnforceManagedBy blocks a write that was planned before a tool was declared for the cluster, unless the driver checks owners itself.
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

// UserOf returns the first step that refers to the template copy that step i asks a tool to create.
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

// TemplateSwitch is a change of machine template that a tool applies. The new template may have any name.
type TemplateSwitch struct {
	Object Ref    `json:"object"` // the object that refers to the template
	Field  string `json:"field"`  // the field that holds the template's name
	From   Ref    `json:"from"`   // the old template
	Image  string `json:"image"`  // the image that the new template must have
	// InPlace is set if the old template may be edited instead, since the step replaces every machine anyway.
	InPlace bool `json:"inPlace,omitempty"`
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

// remindEvery is the time between two reminders of one change.
const remindEvery = day

// AwaitsCommit reports whether the upgrade is waiting for a user to make the current step's change.
func (u *Upgrade) AwaitsCommit() bool {
	return u.State == Running && u.UnobservedSince.IsZero() && u.Progress[u.Current()].AwaitsCommit
}

// AwaitsMerge reports whether that change is a pull request, which the user has yet to merge or mend.
func (u *Upgrade) AwaitsMerge() bool {
	p := u.Progress[u.Current()]
	return u.AwaitsCommit() && p.PullRequest() != nil && !p.AwaitsTool
}

// remind logs a reminder of a change that a user has yet to make: once after first, and then daily. This wait never counts as a stall.
func (u *Upgrade) remind(first time.Duration, now time.Time) {
	if !u.AwaitsCommit() {
		return
	}
	p := &u.Progress[u.Current()]
	if p.AskedAt.IsZero() || p.AskedAt.After(now) { // the clock may have been set back
		p.AskedAt = now
	}
	if p.RemindedAt.After(now) {
		p.RemindedAt = now
	}
	if waited := now.Sub(p.AskedAt); waited >= first && now.Sub(p.RemindedAt) >= remindEvery {
		p.RemindedAt = now
		u.log(now, System, "upgrade.remind", fmt.Sprintf("Asked %s ago. %s", display.Duration(waited), u.Status))
	}
}
