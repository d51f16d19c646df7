package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
)

func (a *app) clusterAdopt() *cobra.Command {
	return a.command("adopt CLUSTER UID", "Have a cluster follow the copy of its Cluster object that has this UID", func(ctx context.Context, s *session, args []string) error {
		c, err := s.cluster(ctx, args[0])
		if err != nil {
			return err
		}
		if c, err = post[api.Cluster](ctx, s.client, pathOf("/clusters", c.value.ID)+"/adopt", api.Adoption{UID: args[1]}); err != nil {
			return err
		}
		return show(s, c, func(p *printer, c api.Cluster) { p.line("%s follows %s", c.Name, args[1]) })
	})
}

func (a *app) clusterRemove() *cobra.Command {
	var yes bool
	cmd := a.command("remove CLUSTER", "Forget an imported or a missing cluster, and release its VPC", func(ctx context.Context, s *session, args []string) error {
		c, err := s.cluster(ctx, args[0])
		if err != nil {
			return err
		}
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
