package demo

import (
	"context"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
)

// backdateVerdicts gives the fleet a past quarter, in which most of the clusters that are ready today were mended.
// It is the one scene that writes to the database itself, since no service can change the past.
func (s scene) backdateVerdicts(ctx context.Context, _ Fleet) error {
	all, err := s.DB.FleetReadiness(ctx, fleet.Query{})
	if err != nil {
		return err
	}
	return s.DB.Update(ctx, func(tx db.Tx) error {
		for _, c := range all {
			if err := tx.ChangeReadiness(ctx, c.ID, func(c *fleet.ClusterReadiness) { c.History = append(pastOf(c, s.Now()), c.History...) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// mendedDaysAgo are the days on which a fix reached a batch of clusters. Zero is for those that never needed one.
var mendedDaysAgo = []int{0, 74, 61, 60, 47, 39, 33, 26, 18, 12, 5, 0}

// pastOf makes up a history that ends in the cluster's present verdict. One that has yet to be checked is taken to be ready.
func pastOf(c *fleet.ClusterReadiness, now time.Time) (past []fleet.VerdictChange) {
	row := c.Row(fleet.NextMinor, now)
	if row.Verdict == fleet.VerdictUnknown && (!row.At.IsZero() || c.Upgrading || c.Problem != "" || c.Minor == 0) {
		return nil
	}
	add := func(ago time.Duration, verdict fleet.ReadinessVerdict) {
		for _, minor := range []int{fleet.NextMinor, row.Minor} {
			past = append(past, fleet.VerdictChange{Minor: minor, At: now.Add(-ago), Verdict: verdict})
		}
	}
	const first = fleet.ReadinessHistory - day
	switch mended := time.Duration(mendedDaysAgo[pick(c.Name, len(mendedDaysAgo))]) * day; {
	case row.Verdict == fleet.VerdictBlocked:
		add(first, fleet.VerdictBlocked)
	case mended == 0:
		add(first, fleet.VerdictReady)
	default:
		add(first, fleet.VerdictBlocked)
		add(mended, fleet.VerdictReady)
	}
	return past
}
