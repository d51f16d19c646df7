package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/fleet"
)

// Event is a line of the audit trail or of a timeline.
type Event struct {
	At          time.Time `json:"at"`
	Actor       string    `json:"actor"`
	Action      string    `json:"action,omitempty" doc:"As in upgrade.approve. Mere progress has none."`
	Message     string    `json:"message"`
	ClusterID   string    `json:"clusterId,omitempty"`
	ClusterName string    `json:"clusterName,omitempty"`
	UpgradeID   string    `json:"upgradeId,omitempty"`
	RolloutID   string    `json:"rolloutId,omitempty"`
}

func eventOf(e fleet.Event) Event { return Event(e) }

func (a *api) eventRoutes() {
	handle(a, operation{"listAudit", http.MethodGet, "/audit", fleet.Viewer, "List the audit trail, newest first", 0}, a.listAudit)
	handle(a, operation{"listTimeline", http.MethodGet, "/upgrades/{id}/timeline", fleet.Viewer, "List an upgrade's events, newest first", 0}, a.listTimeline)
	handle(a, operation{"listRolloutTimeline", http.MethodGet, "/rollouts/{id}/timeline", fleet.Viewer, "List a rollout's own events, newest first", 0}, a.listRolloutTimeline)
}

func (a *api) listAudit(ctx context.Context, in *struct {
	Paging
	Kind      string `query:"kind" doc:"The part of an action before its dot."`
	ClusterID string `query:"clusterId"`
},
) (List[Event], error) {
	q := in.query()
	q.Kind, q.ClusterID = in.Kind, in.ClusterID
	page, err := a.Read().Audit(ctx, q)
	return listOf(page, eventOf), err
}

func (a *api) listTimeline(ctx context.Context, in *struct {
	ID string `path:"id"`
	Paging
},
) (List[Event], error) {
	if _, err := a.Read().Upgrade(ctx, in.ID); err != nil {
		return List[Event]{}, err
	}
	page, err := a.Read().Timeline(ctx, in.ID, in.query())
	return listOf(page, eventOf), err
}

func (a *api) listRolloutTimeline(ctx context.Context, in *struct {
	ID string `path:"id"`
	Paging
},
) (List[Event], error) {
	if _, err := a.Read().RolloutHead(ctx, in.ID); err != nil {
		return List[Event]{}, err
	}
	page, err := a.Read().RolloutTimeline(ctx, in.ID, in.query())
	return listOf(page, eventOf), err
}
