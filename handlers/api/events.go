package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Event is a line of the audit trail or of a timeline.
type Event handlers.Event

func eventOf(e fleet.Event) Event { return Event(handlers.EventOf(e)) }

func (a *api) eventRoutes() {
	handle(a, operation{"listAudit", http.MethodGet, "/audit", account.Viewer, "List the audit trail, newest first", 0}, a.listAudit)
	register(a, operation{"exportAudit", http.MethodGet, "/audit/export", account.Viewer, "Export the audit trail, oldest first", 0}, a.exportAudit)
	a.documentAsText("/audit/export", handlers.CSV, handlers.JSONLines)
	handle(a, operation{"listTimeline", http.MethodGet, "/upgrades/{id}/timeline", account.Viewer, "List an upgrade's events, newest first", 0}, a.listTimeline)
	handle(a, operation{"listRolloutTimeline", http.MethodGet, "/rollouts/{id}/timeline", account.Viewer, "List a rollout's own events, newest first", 0}, a.listRolloutTimeline)
}

// TrailFilter holds the parameters that narrow the audit trail.
type TrailFilter struct {
	BySelector
	Kind        string `query:"kind" doc:"The part of an action before its dot."`
	Action      string `query:"action" example:"upgrade.approve" doc:"For any of several, repeat it, or join them with commas."`
	Actor       string `query:"actor"`
	ClusterID   string `query:"clusterId"`
	ClusterName string `query:"clusterName"`
	Since       string `query:"since" doc:"A date in UTC, or a time in RFC 3339."`
	Until       string `query:"until" doc:"A date is included, and a time is not."`
}

// Resolve gathers every action, where huma would keep only the first.
func (f *TrailFilter) Resolve(ctx huma.Context) []error {
	address := ctx.URL()
	f.Action = strings.Join(address.Query()["action"], ",")
	return nil
}

func (f *TrailFilter) narrow(q fleet.Query) (_ fleet.Query, err error) {
	q.Selector = f.Selector
	q.Kind, q.ClusterID, q.Audit = f.Kind, f.ClusterID, fleet.AuditFilter{Actor: f.Actor, ClusterName: f.ClusterName, Action: f.Action}
	q.Audit.Since, q.Audit.Until, err = fleet.ParsePeriod(f.Since, f.Until)
	return q, err
}

func (a *api) listAudit(ctx context.Context, in *struct {
	Paging
	TrailFilter
},
) (List[Event], error) {
	q, err := in.narrow(in.query())
	if err != nil {
		return List[Event]{}, err
	}
	page, err := a.Read(ctx).Audit(ctx, q)
	return listOf(page, eventOf), err
}

func (a *api) exportAudit(ctx context.Context, in *struct {
	Search string `query:"q" doc:"Words to look for, in any order and letter case. One such as env=prod must be a whole label."`
	Format string `query:"format" doc:"csv, the default, or jsonl."`
	TrailFilter
},
) (*huma.StreamResponse, error) {
	q, err := in.narrow(fleet.Query{Search: in.Search})
	return &huma.StreamResponse{Body: func(answer huma.Context) {
		c := humaecho.UnwrapV4(answer)
		if err := a.ExportAudit(ctx, c.Response(), q, in.Format); err != nil {
			c.Error(err)
		}
	}}, err
}

type timelineInput struct {
	ID string `path:"id"`
	Paging
}

func (a *api) listTimeline(ctx context.Context, in *timelineInput) (List[Event], error) {
	if _, err := a.Read(ctx).Upgrade(ctx, in.ID); err != nil {
		return List[Event]{}, err
	}
	page, err := a.Read(ctx).Timeline(ctx, in.ID, in.query())
	return listOf(page, eventOf), err
}

func (a *api) listRolloutTimeline(ctx context.Context, in *timelineInput) (List[Event], error) {
	if _, err := a.Read(ctx).RolloutWithoutMembers(ctx, in.ID); err != nil {
		return List[Event]{}, err
	}
	page, err := a.Read(ctx).RolloutTimeline(ctx, in.ID, in.query())
	return listOf(page, eventOf), err
}
