package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
)

var auditFilters = []filter{
	selectorFilter,
	{"action", "action", "only this `action`, such as upgrade.approve; repeat it, or join several with commas"},
	{"kind", "kind", "only actions of this `kind`: cluster, config, fleet, rollout, upgrade, user, vpc or warning"},
	{"actor", "actor", "only what this `person` did"},
	{"since", "since", "only from this `time`: a date in UTC, or RFC 3339"},
	{"until", "until", "only up to this `time`; a date includes that whole day"},
}

func (a *app) auditList() *cobra.Command {
	return listing[api.Event]{
		path: "/audit", plural: "audit rows", orders: "time, actor, action or cluster", filters: auditFilters, byCluster: true,
		heading: []string{"TIME", "WHO", "ACTION", "CLUSTER", "WHAT"},
		row: func(e api.Event) []string {
			return []string{formatTime(e.At), e.Actor, e.Action, e.ClusterName, e.Message}
		},
	}.command(a)
}

func (a *app) auditExport() *cobra.Command {
	var flags filterFlags
	cmd := a.command("export FILE", "Save the audit trail to a new file, oldest first", func(ctx context.Context, s *session, args []string) error {
		query, err := flags.query(ctx, s.client)
		if err != nil {
			return err
		}
		// Download everything before creating the file, so that a partial export cannot pass for a complete one.
		trail, err := s.do(ctx, http.MethodGet, "/audit/export?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(trail)
		if err = cmp.Or(err, file.Close()); err != nil {
			_ = os.Remove(args[0]) // report the first error
			return err
		}
		s.note("Saved %s", args[0])
		return nil
	})
	flags.register(a, cmd, append([]filter{searchFilter, {"format", "format", "the file's `format`: csv, the default, or jsonl"}}, auditFilters...), true)
	return cmd
}

// historyID returns a cluster's ID. For a removed cluster, it searches the audit trail by ID and by name.
func (c *client) historyID(ctx context.Context, name string) (string, error) {
	found, notFound := c.cluster(ctx, name)
	if !failedWith(notFound, exitNotFound) {
		return found.value.ID, notFound
	}
	for _, parameter := range []string{"clusterId", "clusterName"} {
		rows, err := list[api.Event](ctx, c, "/audit", url.Values{parameter: {name}}, 1)
		if err != nil {
			return "", err
		}
		if len(rows.Items) > 0 && rows.Items[0].value.ClusterID != "" {
			return rows.Items[0].value.ClusterID, nil
		}
	}
	return "", notFound
}
