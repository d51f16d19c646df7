package cli

import (
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
)

var auditFilters = []filter{
	selectorFilter,
	{"action", "action", "only this `action`, such as upgrade.approve; repeat it, or join several with commas"},
	{"kind", "kind", "only actions of this `kind`: cluster, fleet, rollout, upgrade, user, vpc or warning"},
	{"actor", "actor", "only what this `person` did"},
	{"since", "since", "only from this `time`: a date in UTC, or RFC 3339"},
	{"until", "until", "only up to this `time`, of which a date is included"},
}

func (a *app) auditList() *cobra.Command {
	return listing[api.Event]{
		path: "/audit", plural: "audit rows", orders: "time, actor, action or cluster", filters: auditFilters, byCluster: true,
		heading: []string{"TIME", "WHO", "ACTION", "CLUSTER", "WHAT"},
		row: func(e api.Event) []string {
			return []string{moment(e.At), e.Actor, e.Action, e.ClusterName, e.Message}
		},
	}.command(a)
}

// historyID returns the ID of a cluster, or else of the last one of that name or ID that the audit trail knows.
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
