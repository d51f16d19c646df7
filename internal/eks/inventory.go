package eks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

// distroSuffix marks the versions of Amazon's Kubernetes builds, both on EKS and elsewhere.
const distroSuffix = "-eks-"

var info = fleet.KindInfo{
	Kind: ekstypes.Kind, Name: "EKS", Hosted: true, OwnCalendar: true, RollbackWindow: 7 * 24 * time.Hour,
	Distribution: fleet.Distribution{
		Suffix: distroSuffix, Calendar: fleet.SupportCalendar{ID: "eks-d", Name: "EKS-D"},
		Unrecognized: "Slipway has found no EKS cluster with its endpoint; if it is on EKS, add its account and region to the config file",
	},
	RequestFields: map[string]int{ekstypes.LaunchTemplateField: 1000, ekstypes.ReleaseVersionField: 1000, ekstypes.ForceField: 1000, ekstypes.AddonVersionField: 200},
	ObjectNames:   map[string]string{apiVersion + "/" + clusterKind: "EKS cluster"},
	ManagerOf:     managerOf,
	IsToolLabel:   isToolLabel,
	CodeAdvice: "If Terraform, an eksctl config or any other code describes this cluster, set each value there once its step is done, and before the next apply. " +
		"EKS takes an older version as a rollback.",
	CodeValue: func(c fleet.Change) string {
		if c.Field == versionField {
			return strings.TrimPrefix(c.New, "v")
		}
		return c.New
	},
}

// Info describes the kind.
func (*Driver) Info() fleet.KindInfo { return info }

// Describe builds the inventory from the stored description.
func (d *Driver) Describe(c fleet.Cluster, nodes []fleet.Node) fleet.Inventory {
	e := ekstypes.Decode(c.Hosted)
	inventory := fleet.Inventory{
		Title: "Amazon EKS", Facts: d.facts(c, e), Addons: e.Addons, Findings: oldNodeFindings(c, nodes), NodeManagers: managerNames, Support: supportTerms(e.Support),
		GroupsTitle: "Managed node groups", TemplateTitle: "Launch template",
		PatchPicker: "EKS", CatchUpFirst: true, ChecksOwner: true, Tool: resourceOwner(c, "", nil).Tool,
	}
	var behind []string
	for _, g := range e.Groups {
		group := fleet.NodeGroup{
			Kind: ekstypes.NodeGroupKind, Name: g.Name, Version: g.Version, Image: g.AMIType, Size: g.Size,
			Template: g.LaunchTemplate, TemplateVersion: g.LaunchTemplateVersion, OwnImage: g.Custom(),
			Arch: g.Arch, Systems: systemsOf(nodesOf(g.Name, nodes)), Release: cmp.Or(g.AMIName, g.Release),
			Recommended: g.Recommended, RecommendedAt: g.RecommendedAt, ReleaseProblem: g.ReleaseProblem,
		}
		if g.Recommended+g.ReleaseProblem == "" { // an earlier version of Slipway stored it
			group.ReleaseProblem = "its release has not been read yet"
		}
		if g.Arch == "" && len(group.Systems) > 0 {
			group.Arch = group.Systems[0].Arch
		}
		if g.Custom() {
			group.Image = "Custom AMI"
		}
		// With a custom AMI, only the Nodes show the version.
		oldNode := func(n fleet.Node) bool { return !fleet.MatchesTarget(n.Version, e.Version) }
		if group.Behind = !g.Custom() && g.Version != e.Version || slices.ContainsFunc(nodesOf(g.Name, nodes), oldNode); group.Behind {
			behind = append(behind, g.Name)
		}
		inventory.Groups = append(inventory.Groups, group)
	}
	inventory.Form = requestForm(e, behind)
	return inventory
}

// systemsOf returns what the Nodes run, each once and sorted.
func systemsOf(nodes []fleet.Node) []fleet.NodeInfo {
	reported := make([]fleet.NodeInfo, len(nodes))
	for i, n := range nodes {
		reported[i] = n.NodeInfo
	}
	return fleet.DistinctSystems(reported)
}

func (d *Driver) facts(c fleet.Cluster, e ekstypes.Cluster) []fleet.Fact {
	status := fleet.Fact{Name: "Status", Value: display.Capitalize(strings.ToLower(e.Status))}
	if e.AutoMode {
		status.Tag = "Auto Mode"
	}
	access := fleet.Fact{Name: "API access", Value: "Public"}
	if e.EndpointAccess.Private {
		access.Value = "Private only"
	} else if cidrs := e.EndpointAccess.PublicCIDRs; len(cidrs) > 0 {
		access.Value += ", from " + display.ListNames(cidrs)
	}
	facts := []fleet.Fact{
		{Name: "Name", Value: e.Name, Code: true},
		{Name: "Account", Value: e.Scope.Account},
		{Name: "Region", Value: e.Scope.Region},
		{Name: "Lives in", Value: e.VPCID, Code: true, Link: "/vpcs?q=" + e.VPCID},
		ownerFact(c), status, access,
	}
	if e.Support.StandardEnd.IsZero() {
		return facts
	}
	extended := fleet.Fact{Name: "Extended support", Value: "until " + e.Support.ExtendedEnd.Format(time.DateOnly), Note: "It adds " + display.Dollars(d.ExtendedRate) + " an hour."}
	if e.Support.Declined {
		extended.Value, extended.Note = "Declined", "EKS upgrades the control plane by itself when standard support ends."
	}
	return append(facts, fleet.Fact{Name: "Standard support", Value: "until " + e.Support.StandardEnd.Format(time.DateOnly)}, extended)
}

// ownerFact says who changes the cluster's version, and how Slipway knows.
func ownerFact(c fleet.Cluster) fleet.Fact {
	owner := clusterOwner(c)
	fact := fleet.Fact{Name: "Managed by", Value: string(owner.Tool), Note: display.Capitalize(owner.Why)}
	switch {
	case c.Discovered():
		fact.Value, fact.Note = string(fleet.ClusterAPI), c.Source.Object()+" describes it, so upgrades go through Cluster API and never through the EKS API."
	case owner.Tool == "":
		fact.Value = "Slipway"
		fact.Note = "No tag names a tool. If Terraform or another has this cluster in its code, say so in the settings: its next apply would ask for a rollback."
	case owner.Tool == fleet.NoTool:
		fact.Value = "Slipway"
		fact.Note += ", so tags are ignored."
	case owner.Tool == fleet.Eksctl:
		fact.Note += ". Slipway updates the control plane and the add-ons, as eksctl does. For a node group in a stack, it shows the command."
	default:
		fact.Note += ". Slipway writes nothing: each step shows the values to change, and waits for them."
	}
	return fact
}

func supportTerms(dates fleet.SupportDates) fleet.SupportTerms {
	then := "after that it is charged for extended support"
	if dates.Declined {
		then = "EKS then upgrades the control plane by itself"
	}
	return fleet.SupportTerms{SupportDates: dates, Charged: !dates.Declined, Warnings: map[fleet.SupportState]string{
		fleet.SupportEnding:   "standard support for EKS %s ends on %s: " + then,
		fleet.SupportExtended: "EKS %s is in extended support, which is charged for and ends on %s",
		fleet.SupportEnded:    "support for EKS %s ended on %s: EKS may upgrade the control plane at any time",
	}}
}

// oldNodeFindings warns of Nodes that are one minor behind. The general skew check allows that, but on EKS they may never be replaced.
func oldNodeFindings(c fleet.Cluster, nodes []fleet.Node) []fleet.Finding {
	control, err := fleet.ParseVersion(c.Report.Version)
	var behind []string
	for _, n := range nodes {
		if kubelet, err := fleet.ParseVersion(n.Version); err == nil && kubelet.Minor == control.Minor-1 {
			behind = append(behind, n.Name)
		}
	}
	f := fleet.Findings{At: c.NodesSeenAt()}
	if err == nil && c.State != fleet.Upgrading && len(behind) > 0 {
		f.Add(fleet.CheckSkew, "unfinished", "%s not yet at the control plane's %s: %s", display.Count(len(behind), "Node"), control.Series(), display.ListNames(behind)).
			WithSeverity(fleet.Severity{"nodes": len(behind)})
	}
	return f.List
}

func requestForm(e ekstypes.Cluster, behind []string) fleet.RequestForm {
	v, _, _ := fleet.ParseTarget(e.Version)
	v.Minor++
	present, next := strings.TrimPrefix(e.Version, "v"), strings.TrimPrefix(v.Series(), "v")
	hint := "It runs " + present + ". Give the next minor, " + next + ": EKS picks the patch. With " + present + ", only outdated add-ons and node groups are upgraded."
	if len(behind) > 0 {
		hint = "It runs " + present + ", with " + display.ListNames(behind) + " behind. Give " + present + " to upgrade those groups before you go on to " + next + "."
	}

	var templates fleet.FormSection
	releases := fleet.FormSection{
		ID: "releases", Title: "AMI releases",
		Hint: "Name a release to move a group to exactly that one. Otherwise a patch takes the recommended release, and a new minor the latest.",
	}
	force := fleet.FormSection{
		ID: "force", Title: "Force the drain",
		Warning: "EKS terminates the pods of a forced group even if a PodDisruptionBudget forbids it. This can take a service down.",
	}
	for _, g := range e.Groups {
		force.Fields = append(force.Fields, fleet.FormField{Name: ekstypes.ForceField + "." + g.Name, Label: "Force " + g.Name, Checkbox: true})
		if g.Custom() {
			templates.Fields = append(templates.Fields, fleet.FormField{
				Name: ekstypes.LaunchTemplateField + "." + g.Name, Label: "Launch template version for " + g.Name,
				Hint: "It has a custom AMI, from version " + g.LaunchTemplateVersion + " of " + g.LaunchTemplate + ". Give the number of a version with an AMI for the target.",
			})
			continue
		}
		field := fleet.FormField{Name: ekstypes.ReleaseVersionField + "." + g.Name, Label: "Release for " + g.Name}
		if g.Release != "" {
			field.Hint = "It runs " + g.Release + "."
		}
		if g.Recommended != "" {
			field.Hint += " AWS recommends " + g.Recommended + " for " + g.Version + "."
		}
		releases.Fields = append(releases.Fields, field)
	}
	addons := fleet.FormSection{
		ID: "addons", Title: "Versions of add-ons",
		Hint: "Give a version to pin an add-on, or “" + ekstypes.KeepAddon + "” to leave it as it is. The others move to EKS's default, within their major.",
	}
	for _, name := range e.Addons {
		addons.Fields = append(addons.Fields, fleet.FormField{Name: ekstypes.AddonVersionField + "." + name, Label: name})
	}
	return fleet.RequestForm{Versions: []string{next, present}, VersionHint: hint, Sections: []fleet.FormSection{templates, releases, force, addons}}
}
