package cli

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

func (k resource[T]) revertCommand(a *app, short string, find func(*client, context.Context, string) (result[T], error)) *cobra.Command {
	var d api.Decision
	var w watchOptions
	cmd := a.command("revert "+k.argument(), short, func(ctx context.Context, s *session, args []string) error {
		if err := w.check(); err != nil {
			return err
		}
		found, err := find(s.client, ctx, args[0])
		if err != nil {
			return err
		}
		draft, err := post[T](ctx, s.client, pathOf(k.collection, k.status(found.value).id)+"/"+string(fleet.Revert), d)
		if err != nil {
			return err
		}
		return k.requested(ctx, s, w, draft)
	})
	cmd.Flags().StringVar(&d.Reason, "reason", "", "the `text` that the audit trail gives as the reason")
	w.addOptionalFlags(cmd.Flags())
	return cmd
}

// startedUpgrade is like upgrade, but a cluster stands for the upgrade that started last. One that only waits has nothing to undo.
func (c *client) startedUpgrade(ctx context.Context, name string) (result[api.Upgrade], error) {
	found, err := c.upgrade(ctx, name)
	if err != nil || strings.TrimSpace(name) == found.value.ID {
		return found, err
	}
	recent, err := list[api.Upgrade](ctx, c, "/upgrades", url.Values{"clusterId": {found.value.ClusterID}}, fleet.DefaultPageSize)
	return slices.MaxFunc(append([]result[api.Upgrade]{found}, recent.Items...), func(a, b result[api.Upgrade]) int {
		return a.value.StartedAt.Compare(b.value.StartedAt)
	}), err
}
