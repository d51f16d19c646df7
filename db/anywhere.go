package db

import (
	"context"

	"slipway/internal/fleet"
)

// VersionsOnAnywhere counts the clusters of each version that EKS Anywhere owns.
func (r Reader) VersionsOnAnywhere(ctx context.Context) (map[string]int, error) {
	rows, err := all(ctx, r, func(v *fleet.VersionCount) []any { return []any{&v.Version, &v.Clusters} },
		`SELECT version, count(*) FROM clusters WHERE kind = ? GROUP BY version`, fleet.EKSAnywhere)
	counts := map[string]int{}
	for _, row := range rows {
		counts[row.Version] = row.Clusters
	}
	return counts, err
}
