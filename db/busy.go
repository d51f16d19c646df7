package db

import "context"

// BusyClusters returns the IDs of the clusters that are in an active upgrade or rollout, approved or not.
func (r Reader) BusyClusters(ctx context.Context) (map[string]bool, error) {
	ids, err := all(ctx, r, itself[string], `SELECT cluster_id FROM upgrades WHERE ended_at = 0 UNION SELECT cluster_id FROM members WHERE reserved`)
	busy := make(map[string]bool, len(ids))
	for _, id := range ids {
		busy[id] = true
	}
	return busy, err
}
