package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
)

func (a *app) clusterLabel() *cobra.Command {
	cmd := a.command("label CLUSTER KEY=VALUE...", "Set labels of an imported cluster, or with KEY- remove one", func(ctx context.Context, s *session, args []string) error {
		c, err := s.cluster(ctx, args[0])
		if err != nil {
			return err
		}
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
