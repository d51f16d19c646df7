package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Switch is the fleet-wide pause, which stops every new write of every upgrade.
type Switch struct {
	Paused bool      `json:"paused"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at,omitzero"`
}

// PauseRequest says why all upgrades are to pause.
type PauseRequest struct {
	Reason string `json:"reason,omitempty" doc:"Required."`
}

func switchOf(s fleet.GlobalPause) Switch {
	return Switch{Paused: s.On(), By: s.By, Reason: s.Reason, At: s.At}
}

func (a *api) switchRoutes() {
	handle(a, operation{"getSwitch", http.MethodGet, "/fleet", account.Viewer, "See whether all upgrades are paused", 0}, a.getSwitch)
	handle(a, operation{"pauseFleet", http.MethodPost, "/fleet/pause", account.Operator, "Hold every new write of every upgrade", 0}, a.pauseFleet)
	handle(a, operation{"resumeFleet", http.MethodPost, "/fleet/resume", account.Admin, "Let upgrades write again", 0}, a.resumeFleet)
}

func (a *api) getSwitch(ctx context.Context, _ *struct{}) (Switch, error) {
	stop, err := a.Read(ctx).GlobalPause(ctx)
	return switchOf(stop), err
}

func (a *api) pauseFleet(ctx context.Context, in *struct{ Body *PauseRequest }) (Switch, error) {
	stop, err := a.Upgrades.PauseAll(ctx, caller(ctx), cmp.Or(in.Body, &PauseRequest{}).Reason)
	return switchOf(stop), err
}

func (a *api) resumeFleet(ctx context.Context, _ *struct{}) (Switch, error) {
	return Switch{}, a.Upgrades.ResumeAll(ctx, caller(ctx))
}
