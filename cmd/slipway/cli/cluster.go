package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

// clusterCommand builds a command whose first argument names a cluster, which it looks up for run.
func (a *app) clusterCommand(use, short string, run func(context.Context, *session, result[api.Cluster], []string) error) *cobra.Command {
	return a.command(use, short, func(ctx context.Context, s *session, args []string) error {
		c, err := s.cluster(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, s, c, args)
	})
}

func (a *app) clusterList() *cobra.Command {
	return listing[api.Cluster]{
		path: "/clusters", plural: "clusters", states: "importing, stable, upgrading, unreachable or missing", orders: "name, kind, state, version or seen",
		filters: []filter{
			selectorFilter, minorFilter,
			{"kind", "kind", "only those of this `kind`, such as capi or eks"},
			{"calendar", "calendar", "only those with this `calendar` of support, such as upstream or eks"},
			{"extended-support", "extendedSupport", "only those that pay for extended support on EKS at this `time`: now or soon"},
			{"management-id", "managementId", "only those that the cluster with this `ID` manages"},
			{"accepts-installations", "acceptsInstallations", "only those that accept installations (`true`), or do not (false)"},
		},
		heading: []string{"NAME", "KIND", "STATE", "VERSION", "SUPPORT", "NODES", "WARNINGS", "LABELS"},
		row: func(c api.Cluster) []string {
			return []string{c.Name, c.Kind, clusterState(c), c.Version, c.Support.State, when(c.NodesProblem == "", ratio(c.NodesReady, c.Nodes)), strconv.Itoa(len(c.Warnings)), pairsOf(c.Labels)}
		},
	}.command(a)
}

func (a *app) clusterShow() *cobra.Command {
	return showCommand(a, "CLUSTER", "Show a cluster, with its groups and warnings", (*client).wholeCluster, describeCluster)
}

func describeCluster(p *printer, c api.Cluster) {
	p.field("Name", c.Name)
	p.field("ID", c.ID)
	p.field("Kind", c.Kind)
	p.field("State", joined(": ", clusterState(c), c.Problem))
	p.field("Latest check", when(c.Failing.Why != "", "failed, and is being tried again: "+c.Failing.Why))
	p.field("Version", c.Version)
	p.field("Support", c.Support.State+when(!c.Support.EndsAt.IsZero(), " (end: "+c.Support.EndsAt.Format("2006-01-02")+")"))
	p.field("Endpoint", c.Endpoint)
	p.field("Proxy", c.ProxyURL)
	p.field("Nodes", joined(": ", nodesReady(c), c.NodesProblem))
	p.field("Labels", pairsOf(c.Labels))
	p.field("VPC", c.VPCID)
	p.field("Installations", when(c.AllowInstallations, "allowed"))
	p.field("Secret", c.SecretName)
	if c.EKS != nil {
		p.field("EKS", joined("/", c.EKS.Account, c.EKS.Region, c.EKS.Name))
	}
	p.field("Owner", c.Owner)
	p.field("Managed by", c.GitOps)
	p.field("etcd", joined(", ", c.Etcd.Mode, c.Etcd.Version, c.Etcd.Problem))
	p.field("Rolling", c.Rolling)
	p.field("Upgrade", c.UpgradeID)
	p.field("Rollout", c.RolloutID)
	p.field("Not upgradable", c.WhyNotUpgradable)
	p.field("Last seen", ago(c.LastSeenAt))

	p.section(len(c.Groups), "GROUP", "KIND", "VERSION", "READY", "ROLLING", "IMAGE", "SYSTEM")
	for _, g := range c.Groups {
		p.row(g.Name, g.Kind, g.Version, ratio(g.Ready, g.Replicas), when(g.Rolling, "yes"), g.Image, systems(g.Systems))
	}
	if c.EKS != nil {
		p.section(len(c.EKS.NodeGroups), "NODE GROUP", "VERSION", "SIZE", "AMI TYPE", "RELEASE", "RECOMMENDED", "SYSTEM")
		for _, g := range c.EKS.NodeGroups {
			p.row(g.Name, g.Version, strconv.Itoa(g.Size), g.AMIType, cmp.Or(g.AMIName, g.Release), g.Recommended, systems(g.Systems))
		}
	}
	p.section(len(c.Copies), "COPY", "UID", "MANAGEMENT CLUSTER", "PAUSED")
	for _, other := range c.Copies {
		p.row(other.Namespace+"/"+other.Name, other.UID, other.ManagementID, when(other.Paused, "yes"))
	}
	p.section(len(c.Warnings), "WARNING", "MESSAGE")
	for _, w := range c.Warnings {
		p.row(w.Check, w.Message+when(w.Snooze != nil, " (snoozed)"))
	}
	describeRepair(p, c.ID, c.Repair)
}

// nodesReady formats the count of ready Nodes, with its age if the latest check could not read them.
func nodesReady(c api.Cluster) string {
	if c.NodesSeenAt.IsZero() {
		return "unknown"
	}
	return ratio(c.NodesReady, c.Nodes) + " ready" + when(c.NodesProblem != "", " "+ago(c.NodesSeenAt))
}

// clusterState never calls a cluster with an unfinished roll stable.
func clusterState(c api.Cluster) string {
	if c.State == string(fleet.Stable) && slices.ContainsFunc(c.Warnings, func(w api.Warning) bool { return w.Check == string(fleet.CheckRoll) }) {
		return string(fleet.CheckRoll)
	}
	return c.State + when(c.AwaitsCommit, needsChange)
}

func (a *app) clusterLabel() *cobra.Command {
	cmd := a.clusterCommand("label CLUSTER KEY=VALUE...", "Set labels of an imported cluster, or with KEY- remove one", func(ctx context.Context, s *session, c result[api.Cluster], args []string) (err error) {
		labels := c.value.ImportLabels
		if labels == nil {
			labels = c.value.Labels
		}
		if err := editLabels(labels, args[1:]); err != nil {
			return err
		}
		if c, err = call[api.Cluster](ctx, s.client, http.MethodPatch, pathOf("/clusters", c.value.ID), api.SettingsChange{Labels: labels}); err != nil {
			return err
		}
		return show(s, c, func(p *printer, c api.Cluster) { p.line("%s has %s", c.Name, cmp.Or(pairsOf(c.Labels), "no labels")) })
	})
	cmd.Args = cobra.MinimumNArgs(2)
	return cmd
}

// editLabels applies edits in the syntax of kubectl label.
func editLabels(labels map[string]string, edits []string) error {
	for _, edit := range edits {
		key, value, sets := strings.Cut(edit, "=")
		gone, removes := strings.CutSuffix(strings.TrimSpace(edit), "-")
		switch _, has := labels[gone]; {
		case sets:
			labels[strings.TrimSpace(key)] = value
		case !removes:
			return fmt.Errorf("%q is neither KEY=VALUE nor KEY-", edit)
		case !has:
			return fmt.Errorf("the cluster's import has no label %q", gone)
		default:
			delete(labels, gone)
		}
	}
	return nil
}

func (a *app) clusterAdopt() *cobra.Command {
	return a.clusterCommand("adopt CLUSTER UID", "Have a cluster follow the copy of its Cluster object that has this UID", func(ctx context.Context, s *session, c result[api.Cluster], args []string) (err error) {
		if c, err = post[api.Cluster](ctx, s.client, pathOf("/clusters", c.value.ID)+"/adopt", api.Adoption{UID: args[1]}); err != nil {
			return err
		}
		return show(s, c, func(p *printer, c api.Cluster) { p.line("%s follows %s", c.Name, args[1]) })
	})
}

func (a *app) clusterRemove() *cobra.Command {
	var yes bool
	cmd := a.clusterCommand("remove CLUSTER", "Forget an imported or a missing cluster, and release its VPC", func(ctx context.Context, s *session, c result[api.Cluster], _ []string) error {
		what := removal(c.value)
		if !yes {
			if err := s.confirm(ctx, func(p *printer) { describeCluster(p, c.value) }, "Remove "+what+"?", "add --yes"); err != nil {
				return err
			}
		}
		if _, err := s.do(ctx, http.MethodDelete, pathOf("/clusters", c.value.ID), nil); err != nil {
			return err
		}
		s.warnIfHeld(ctx, c.value)
		return show(s, c, func(p *printer, _ api.Cluster) { p.line("Removed %s", what) })
	})
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask first")
	return cmd
}

// removal describes what will be removed. A cluster that a management cluster also reports loses only its import.
func removal(c api.Cluster) string {
	if c.Imported && c.ManagementID != "" && c.ManagementID != c.ID {
		return "the import of " + c.Name
	}
	return c.Name + when(c.VPCID != "", " and its claim of "+c.VPCID)
}
