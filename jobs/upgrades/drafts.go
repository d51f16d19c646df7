package upgrades

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// draftEvery is how often the schedules are compared with the clock.
const draftEvery = time.Minute

// SchedulePattern has a pattern draft patch rollouts by itself, or stops that.
func (s *Rollouts) SchedulePattern(ctx context.Context, by account.User, name string, request fleet.ScheduleRequest) (p fleet.Pattern, err error) {
	if !by.Clusters(account.Operator).MatchesAll() {
		return p, errSharedPatterns
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if p, err = tx.Pattern(ctx, name); err != nil {
			return err
		}
		if err := p.Schedule.Set(request, by, s.Now()); err != nil {
			return err
		}
		message := "Removed the schedule of the wave pattern " + p.Name
		if p.Schedule.On() {
			message = fmt.Sprintf("Scheduled the wave pattern %s %s, next at %s", p.Name, p.Schedule.Every, p.Schedule.Next.Format("Mon 2006-01-02 15:04 UTC"))
		}
		return tx.SavePattern(ctx, p, fleet.Event{At: s.Now(), Actor: by.Name, Action: "rollout.schedule-pattern", Message: message})
	})
	if err == nil {
		s.drafts.Trigger(0)
	}
	return p, err
}

// DraftScheduled drafts a patch rollout for each pattern whose time has come, if there is something new. It approves nothing.
func (s *Rollouts) DraftScheduled(ctx context.Context) error {
	s.drafts.Trigger(draftEvery)
	patterns, err := s.DB.Patterns(ctx)
	for _, p := range patterns {
		if !p.Schedule.Due(s.Now()) {
			continue
		}
		var drafted string
		err = errors.Join(err, s.DB.Update(ctx, func(tx db.Tx) (err error) {
			drafted, err = s.draftScheduled(ctx, tx, p.Name)
			return err
		}))
		if drafted != "" {
			s.queue.Add(drafted)
		}
	}
	return err
}

// draftScheduled stores the draft with the schedule's next time, so that no restart drafts twice. It returns the draft's ID, if any.
func (s *Rollouts) draftScheduled(ctx context.Context, tx db.Tx, name string) (string, error) {
	now := s.Now()
	p, err := tx.Pattern(ctx, name)
	if err != nil || !p.Schedule.Due(now) {
		return "", fault.IgnoreNotFound(err)
	}
	schedule := &p.Schedule
	last, err := tx.Rollout(ctx, schedule.RolloutID)
	if fault.IgnoreNotFound(err) != nil {
		return "", err
	}
	active := last.ID != "" && !last.State.Final()
	if active && !last.StartedAt.IsZero() { // the schedule stays due
		schedule.LastAt, schedule.LastResult = now, "Waiting for its last rollout to end"
		return "", tx.SavePattern(ctx, p)
	}

	request := fleet.RolloutRequest{Name: p.DraftName(now), Patch: true, Waves: p.Waves, Tolerance: schedule.Tolerance}
	r, clusters, err := s.draft(ctx, tx.Reader, schedule.Requester(), request)
	switch {
	case fault.CodeOf(err) == fault.Internal:
		return "", err
	case err != nil:
		schedule.Record("It could not draft a rollout: "+fault.MessageOf(err), now)
		return "", tx.SavePattern(ctx, p, fleet.Event{At: now, Actor: fleet.System, Action: "rollout.draft-fail", Message: "The wave pattern " + p.Name + " could not draft a rollout: " + fault.MessageOf(err)})
	case !r.HasNews(&last, s.Rules().Catalog, clusters):
		schedule.Record("There was nothing new", now)
		return "", tx.SavePattern(ctx, p)
	case active:
		if _, err := s.cancel(ctx, tx, last.ID, system, "replaced by the newer draft "+r.ID); err != nil {
			return "", err
		}
	}
	r.Events[0].Actor = fleet.System
	r.Events[0].Message += fmt.Sprintf(", on the schedule that %s has set for the wave pattern %s", schedule.RequesterName, p.Name)
	schedule.RolloutID = r.ID
	schedule.Record("It drafted a rollout", now)
	return r.ID, errors.Join(tx.AddRollout(ctx, &r), tx.SavePattern(ctx, p))
}
