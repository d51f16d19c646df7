package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Finding is a problem that a check found, or something that it could not check.
type Finding struct {
	Check   string `json:"check"`
	Message string `json:"message"`
}

// Warning is a finding that has not cleared yet. It never blocks anything.
type Warning struct {
	ID string `json:"id"`
	Finding
	ClusterID   string    `json:"clusterId"`
	ClusterName string    `json:"clusterName"`
	FirstSeenAt time.Time `json:"firstSeenAt"`
	LastSeenAt  time.Time `json:"lastSeenAt"`
	Snooze      *Snooze   `json:"snooze,omitempty" doc:"Present only while it lasts."`
}

// Snooze keeps a warning off the front page.
type Snooze struct {
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
}

// SnoozeRequest asks for a snooze. The maximum also keeps the hours from overflowing a duration.
type SnoozeRequest struct {
	Reason string `json:"reason"`
	Hours  int    `json:"hours,omitempty" minimum:"1" maximum:"2160" default:"168"`
}

func findingOf(w fleet.Warning) Finding { return Finding{Check: string(w.Check), Message: w.Message} }

func (a *api) warningOf(w fleet.Warning) Warning {
	out := Warning{ID: w.ID, Finding: findingOf(w), ClusterID: w.ClusterID, ClusterName: w.ClusterName, FirstSeenAt: w.FirstSeenAt, LastSeenAt: w.SeenAt}
	if w.Snooze.Active(a.Now()) {
		out.Snooze = new(Snooze(w.Snooze))
	}
	return out
}

func (a *api) warningRoutes() {
	handle(a, operation{"listWarnings", http.MethodGet, "/warnings", account.Viewer, "List warnings", 0}, a.listWarnings)
	handle(a, operation{"snoozeWarning", http.MethodPost, "/warnings/{id}/snooze", account.Operator, "Snooze a warning", 0}, a.snoozeWarning)
	register(a, operation{"wakeWarning", http.MethodDelete, "/warnings/{id}/snooze", account.Operator, "End a warning's snooze", 0}, a.wakeWarning)
}

func (a *api) listWarnings(ctx context.Context, in *struct {
	Paging
	ByCluster
	Check     string `query:"check"`
	ClusterID string `query:"clusterId"`
	State     string `query:"state" doc:"active or snoozed."`
},
) (List[Warning], error) {
	q := in.narrow(in.query())
	q.Kind, q.ClusterID, q.State = in.Check, in.ClusterID, in.State
	page, err := a.Read(ctx).Warnings(ctx, q, a.Now())
	return listOf(page, a.warningOf), err
}

func (a *api) snoozeWarning(ctx context.Context, in *withBody[SnoozeRequest]) (Warning, error) {
	w, err := a.Clusters.Snooze(ctx, caller(ctx), in.ID, in.Body.Reason, time.Duration(in.Body.Hours)*time.Hour)
	return a.warningOf(w), err
}

func (a *api) wakeWarning(ctx context.Context, in *byID) (*struct{}, error) {
	_, err := a.Clusters.Unsnooze(ctx, caller(ctx), in.ID)
	return nil, err
}
