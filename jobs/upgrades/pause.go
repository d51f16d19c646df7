package upgrades

import (
	"context"
	"strings"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// PauseAll stops every upgrade from making a new write. Writes that were already sent run to their end.
func (s *Service) PauseAll(ctx context.Context, by account.User, reason string) (fleet.GlobalPause, error) {
	if reason = strings.TrimSpace(reason); reason == "" || len([]rune(reason)) > fleet.MaxReason {
		return fleet.GlobalPause{}, fault.Errorf(fault.Invalid, "pausing all upgrades needs a reason, of at most %d characters", fleet.MaxReason)
	}
	pause := fleet.GlobalPause{By: by.Name, Reason: reason, At: s.Now()}
	return pause, s.setFleetPause(ctx, pause, fleet.Event{At: pause.At, Actor: by.Name, Action: "fleet.pause", Message: "Paused all upgrades: " + reason})
}

// ResumeAll undoes PauseAll.
func (s *Service) ResumeAll(ctx context.Context, by account.User) error {
	return s.setFleetPause(ctx, fleet.GlobalPause{}, fleet.Event{At: s.Now(), Actor: by.Name, Action: "fleet.resume", Message: "Resumed all upgrades"})
}

func (s *Service) setFleetPause(ctx context.Context, pause fleet.GlobalPause, why fleet.Event) error {
	defer s.wakeScheduler()
	return s.DB.Update(ctx, func(tx db.Tx) error {
		if old, err := tx.GlobalPause(ctx); err != nil || !old.On() && !pause.On() {
			return err
		}
		return tx.SetGlobalPause(ctx, pause, why)
	})
}
