package cli

import (
	"github.com/spf13/cobra"

	"slipway/handlers/api"
)

func (a *app) warningList() *cobra.Command {
	return listing[api.Warning]{
		path: "/warnings", plural: "warnings", states: "active or snoozed", orders: "check, cluster or since", byCluster: true,
		filters: []filter{selectorFilter, minorFilter, {"check", "check", "only those of this `check`, such as nodes"}},
		heading: []string{"ID", "CLUSTER", "CHECK", "SINCE", "MESSAGE"},
		row: func(w api.Warning) []string {
			return []string{w.ID, w.ClusterName, w.Check, ago(w.FirstSeenAt), w.Message + when(w.Snooze != nil, " (snoozed)")}
		},
	}.command(a)
}

func (a *app) warningShow() *cobra.Command {
	return showCommand(a, "WARNING", "Show a warning", (*client).warning, func(p *printer, w api.Warning) {
		p.field("ID", w.ID)
		p.field("Cluster", w.ClusterName)
		p.field("Check", w.Check)
		p.field("Message", w.Message)
		p.field("First seen", formatTime(w.FirstSeenAt))
		p.field("Last seen", formatTime(w.LastSeenAt))
		if z := w.Snooze; z != nil {
			p.field("Snoozed", "by "+z.By+" until "+formatTime(z.Until)+": "+z.Reason)
		}
	})
}
