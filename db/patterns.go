package db

import (
	"context"

	"slipway/internal/fleet"
)

const patterns = `SELECT name, waves, saved_by, saved_at, schedule FROM patterns `

func patternFields(p *fleet.Pattern) []any {
	return []any{&p.Name, asJSON(&p.Waves), &p.SavedBy, millis{&p.SavedAt}, asJSON(&p.Schedule)}
}

// Patterns returns every saved pattern of waves, by name.
func (r Reader) Patterns(ctx context.Context) ([]fleet.Pattern, error) {
	return all(ctx, r, patternFields, patterns+`ORDER BY name_key`)
}

// Pattern returns the pattern of that name, in any letter case.
func (r Reader) Pattern(ctx context.Context, name string) (fleet.Pattern, error) {
	return one(ctx, r, "wave pattern", patternFields, patterns+`WHERE name_key = ?`, Fold(name))
}

// SavePattern stores a pattern, in place of any of the same name.
func (t Tx) SavePattern(ctx context.Context, p fleet.Pattern, why ...fleet.Event) error {
	return t.audited(ctx, why, `INSERT OR REPLACE INTO patterns (name, waves, saved_by, saved_at, schedule, name_key) VALUES (?, ?, ?, ?, ?, ?)`,
		append(patternFields(&p), Fold(p.Name))...)
}

// DeletePattern deletes a pattern.
func (t Tx) DeletePattern(ctx context.Context, name string, why fleet.Event) error {
	return t.audited(ctx, []fleet.Event{why}, `DELETE FROM patterns WHERE name_key = ?`, Fold(name))
}
