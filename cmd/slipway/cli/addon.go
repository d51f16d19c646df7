package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/display"
)

func (a *app) clusterAddons() *cobra.Command {
	return a.command("addons CLUSTER", "List a cluster's add-ons, and the minors that they support", func(ctx context.Context, s *session, args []string) error {
		c, err := s.cluster(ctx, args[0])
		if err != nil {
			return err
		}
		scan, err := get[api.ClusterAddons](ctx, s.client, pathOf("/clusters", c.value.ID)+"/addons")
		if err != nil {
			return err
		}
		return show(s, scan, describeScan)
	})
}

func describeScan(p *printer, scan api.ClusterAddons) {
	p.field("Problem", scan.Problem)
	if scan.ScannedAt.IsZero() {
		p.line("The cluster has not been scanned, so its add-ons are unknown")
		return
	}
	p.field("Scanned", ago(scan.ScannedAt))
	for _, gap := range scan.Gaps {
		p.field("Not searched", gap.Kind+"s: "+gap.Why)
	}
	if len(scan.Items) == 0 {
		p.line("Found none of the add-ons that Slipway knows")
	}
	p.section(len(scan.Items), "NAME", "VERSION", "SUPPORTS", "TESTED ON", "THIS MINOR", "NEXT MINOR", "WORKLOAD", "NOTE")
	for _, a := range scan.Items {
		note := joined(", ", when(a.Retired != "", "retired"), when(!a.KeptFrom.IsZero(), "last seen "+ago(a.KeptFrom)))
		p.row(a.Name, a.Version, a.Supports, a.Tested, a.OnCurrent, a.OnNext, a.Kind+" "+a.Workload, note)
	}
}

func (a *app) addonList() *cobra.Command {
	var flags filterFlags
	cmd := a.command("list", "List each add-on's versions, and where they run", func(ctx context.Context, s *session, _ []string) error {
		query, err := flags.query(ctx, s.client)
		if err != nil {
			return err
		}
		addons, err := get[api.FleetAddons](ctx, s.client, "/addons?"+query.Encode())
		if err != nil {
			return err
		}
		if n := addons.value.NeverScanned + addons.value.PartlyScanned; n > 0 {
			s.note("Add-ons may be missing for %s, whose scan has not run or has gaps", display.Count(n, "cluster"))
		}
		if len(addons.value.Items) == 0 && !s.json {
			s.note("No add-ons were found")
			return nil
		}
		return show(s, addons, describeAddons)
	})
	cmd.Aliases = []string{"ls"}
	flags.register(a, cmd, []filter{
		selectorFilter,
		{"search", "q", "only the clusters that these `words` find"},
		{"name", "name", "only the add-on with this `name`, and all its clusters"},
	}, false)
	return cmd
}

func describeAddons(p *printer, addons api.FleetAddons) {
	p.row("NAME", "VERSION", "SUPPORTS", "TESTED ON", "NOTE", "CLUSTERS", "RUNS IN")
	for _, a := range addons.Items {
		for _, v := range a.Versions {
			runsIn := commas(v.RunsIn, func(c api.AddonCluster) string { return c.Name }) + when(v.Clusters > len(v.RunsIn), ",…")
			p.row(a.Name, v.Version, v.Supports, v.Tested, when(a.Retired != "", "retired"), strconv.Itoa(v.Clusters), runsIn)
		}
	}
}
