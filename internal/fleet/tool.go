package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Tool applies a cluster's manifests, and would revert a change of Slipway's. The zero value is no tool.
type Tool string

// The tools that Slipway detects. The config can name any other.
const (
	Flux         Tool = "Flux"
	ArgoCD       Tool = "Argo CD"
	RancherFleet Tool = "Rancher Fleet"
	Helm         Tool = "Helm"

	// NoTool is the config's word that Slipway may write, whatever it detects.
	NoTool Tool = "none"
)

// spellings gives the usual names of tools, by their letters and digits in lower case.
var spellings = map[string]Tool{
	"none": NoTool, "flux": Flux, "fluxcd": Flux, "argocd": ArgoCD, "argo": ArgoCD, "fleet": RancherFleet, "rancherfleet": RancherFleet,
	"helm": Helm, "terraform": "Terraform", "opentofu": "OpenTofu", "cloudformation": "CloudFormation", "eksctl": "eksctl", "pulumi": "Pulumi",
}

const maxToolName = 40

// ParseTool reads the name of a tool, or "none".
func ParseTool(typed string) (Tool, error) {
	name := strings.Join(strings.Fields(typed), " ")
	key := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	switch {
	case key == "", slices.Contains([]string{"true", "false", "yes", "no", "off", "slipway"}, key):
		return "", Errorf(Invalid, "name the tool that owns the versions, such as Helm or Terraform, or say none to have Slipway write")
	case utf8.RuneCountInString(name) > maxToolName, strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "", Errorf(Invalid, "a tool's name has at most %d printable characters", maxToolName)
	}
	return cmp.Or(spellings[key], Tool(name)), nil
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

// Over returns the tool that counts, where t is what the config says, if anything.
func (t Tool) Over(detected Tool) Tool {
	if t == NoTool {
		return ""
	}
	return cmp.Or(t, detected)
}

// ToolRule is one entry of the config's managedBy.
type ToolRule struct {
	Selector Selector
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
func (c Cluster) Tool() Tool { return c.ManagedBy.Over(c.Source.Git) }

// ToolRefusal explains why the cluster's tool rules an upgrade out, or returns "". Only a change to a manifest can be shown in place of a write.
func (c Cluster) ToolRefusal() string {
	switch tool := c.Tool(); {
	case tool == "" || c.Kind != AmazonEKS:
		return ""
	case c.ManagedBy == "":
		return fmt.Sprintf("%s owns its %s, and that could undo a change of Slipway's: upgrade it with %[1]s, or say none in the config's managedBy", tool, c.Source.Object())
	default:
		return fmt.Sprintf("the config's managedBy says that %s owns its versions, and that could undo a change of Slipway's: upgrade it with %[1]s", tool)
	}
}

// HoldToConfig stops a write that was planned before the config gave the cluster to a tool, whatever its driver.
// The driver of EKS sees no Cluster object, so a tool's marks on that stop it here too.
func (c Cluster) HoldToConfig(plan Plan, seen Observation) Observation {
	if plan.Tool() != "" || seen.Verdict != NotStarted {
		return seen
	}
	const stop = "Slipway may no longer write to this cluster: %s; cancel the upgrade, or change the config and retry"
	if tool := c.ManagedBy.Over(""); tool != "" {
		seen.Verdict, seen.Summary = Drifted, fmt.Sprintf(stop, "the config's managedBy now says that "+string(tool)+" owns its versions")
	} else if c.ToolRefusal() != "" {
		seen.Verdict, seen.Summary = Drifted, fmt.Sprintf(stop, string(c.Tool())+" now owns its "+c.Source.Object()+", and the config's managedBy does not say none")
	}
	return seen
}

// Tool names the tool that applies the plan's changes, or returns "" if Slipway writes them.
func (p Plan) Tool() Tool {
	if i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Git != "" }); i >= 0 {
		return p.Steps[i].Git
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

// Switch is a change from one machine template to another, under a tool. The tool may name the new one as it likes.
type Switch struct {
	Object Ref    `json:"object"` // what refers to the template
	Field  string `json:"field"`  // where it has the template's name
	From   Ref    `json:"from"`   // the old template
	Image  string `json:"image"`  // what the new one must pin
	// InPlace is set if the old template may get the image itself, since the step replaces every machine anyway.
	InPlace bool `json:"inPlace,omitempty"`
}
