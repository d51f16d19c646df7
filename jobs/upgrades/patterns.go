package upgrades

import (
	"context"
	"slices"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

var errSharedPatterns = fault.Errorf(fault.Forbidden, "all teams share the wave patterns, so changing one takes the operator role for the whole fleet")

// maxPatterns bounds a list that is always read whole.
const maxPatterns = 200

// SavePattern saves waves under a name, replacing those of any pattern of that name. Its schedule stays.
func (s *Rollouts) SavePattern(ctx context.Context, by account.User, name string, waves []fleet.WaveSpec) (p fleet.Pattern, err error) {
	if !by.Clusters(account.Operator).MatchesAll() {
		return p, errSharedPatterns
	}
	p = fleet.Pattern{SavedBy: by.Name, SavedAt: s.Now()}
	if p.Name, err = input.CleanName(name); err != nil {
		return p, err
	}
	if p.Waves, err = fleet.CleanWaves(waves); err != nil {
		return p, err
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		saved, err := tx.Patterns(ctx)
		if err != nil {
			return err
		}
		switch i := slices.IndexFunc(saved, func(old fleet.Pattern) bool { return db.Fold(old.Name) == db.Fold(p.Name) }); {
		case i < 0 && len(saved) >= maxPatterns:
			return fault.Errorf(fault.Conflict, "%d wave patterns are the limit: delete one first", maxPatterns)
		case i >= 0 && saved[i].Schedule.On():
			p.Schedule = saved[i].Schedule
			p.Schedule.RequesterID, p.Schedule.RequesterName = by.ID, by.Name
		}
		return tx.SavePattern(ctx, p, fleet.Event{At: p.SavedAt, Actor: by.Name, Action: "rollout.save-pattern", Message: "Saved the wave pattern " + p.Name})
	})
	return p, err
}

// DeletePattern deletes a pattern. Rollouts that were made from it keep their waves.
func (s *Rollouts) DeletePattern(ctx context.Context, by account.User, name string) error {
	if !by.Clusters(account.Operator).MatchesAll() {
		return errSharedPatterns
	}
	return s.DB.Update(ctx, func(tx db.Tx) error {
		p, err := tx.Pattern(ctx, name)
		if err != nil {
			return err
		}
		return tx.DeletePattern(ctx, name, fleet.Event{At: s.Now(), Actor: by.Name, Action: "rollout.delete-pattern", Message: "Deleted the wave pattern " + p.Name})
	})
}
