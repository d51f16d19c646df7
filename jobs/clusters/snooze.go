package clusters

import (
	"context"
	"fmt"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Snooze hides a warning from the front page for a while.
func (s *Service) Snooze(ctx context.Context, by account.User, warningID, reason string, length time.Duration) (fleet.Warning, error) {
	snooze, err := fleet.NewSnooze(by, reason, length, s.Now())
	if err != nil {
		return fleet.Warning{}, err
	}
	return s.setSnooze(ctx, by, warningID, snooze, "warning.snooze", fmt.Sprintf("Snoozed for %s (%s)", display.Duration(length), snooze.Reason))
}

// Unsnooze ends a warning's snooze.
func (s *Service) Unsnooze(ctx context.Context, by account.User, warningID string) (fleet.Warning, error) {
	return s.setSnooze(ctx, by, warningID, fleet.Snooze{}, "warning.wake", "Ended the snooze")
}

func (s *Service) setSnooze(ctx context.Context, by account.User, id string, snooze fleet.Snooze, action, message string) (w fleet.Warning, err error) {
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if w, err = tx.Warning(ctx, id); err != nil || w.Snooze == snooze {
			return err
		}
		w.SetSnooze(snooze)
		return tx.SaveWarning(ctx, w, w.Event(s.Now(), by.Name, action, message))
	})
	return w, err
}
