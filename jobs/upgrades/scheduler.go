package upgrades

import (
	"context"

	"slipway/internal/fleet"
)

func (s *Service) wakeScheduler() { s.scheduler.Trigger(0) }

// StartScheduled starts the scheduled upgrades that are no longer held back, the oldest first.
func (s *Service) StartScheduled(ctx context.Context) error {
	scheduled, err := s.DB.ScheduledUpgrades(ctx)
	if err != nil || len(scheduled) == 0 {
		return err
	}
	s.scheduler.Trigger(s.options.Resync)
	for _, u := range scheduled {
		// Try the start in memory first, since even an empty commit renders every open page again.
		policy := u.Scheduling.Policy
		if err := s.loadConstraints(ctx, s.DB.Reader, &u, false); err != nil {
			return err
		} else if !u.TryStart(s.Now()) && u.Scheduling.Policy == policy {
			continue
		}
		if err := s.record(ctx, u.ID, func(u *fleet.Upgrade) { u.TryStart(s.Now()) }); err != nil {
			return err
		}
		s.queue.Add(u.ID)
	}
	return nil
}
