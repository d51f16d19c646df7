package db

import "context"

// BusyClusters returns the IDs of the clusters that are in an active upgrade or rollout, approved or not.
func (r Reader) BusyClusters(ctx context.Context) (map[string]bool, error) {
	return idSet(ctx, r, `SELECT cluster_id FROM upgrades WHERE ended_at = 0 UNION SELECT cluster_id FROM members WHERE reserved`)
}
