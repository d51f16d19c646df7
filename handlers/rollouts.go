package handlers

import (
	"context"

	"slipway/internal/fleet"
)

// UpgradesOf returns every upgrade that a rollout has made, by its ID.
func (s Services) UpgradesOf(ctx context.Context, rolloutID string) (map[string]*fleet.Upgrade, error) {
	upgrades, err := s.Read().RolloutUpgrades(ctx, rolloutID)
	byID := make(map[string]*fleet.Upgrade, len(upgrades))
	for i, u := range upgrades {
		byID[u.ID] = &upgrades[i]
	}
	return byID, err
}

// NamedPattern returns a pattern that a request names. One that is missing is a fault of the request, and not of its address.
func (s Services) NamedPattern(ctx context.Context, name string) (fleet.Pattern, error) {
	p, err := s.Read().Pattern(ctx, name)
	if fleet.CodeOf(err) == fleet.NotFound {
		err = fleet.Errorf(fleet.Invalid, "there is no wave pattern named %q", fleet.Quote(name))
	}
	return p, err
}
