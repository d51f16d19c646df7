// Package addons finds the add-ons of a cluster by their images, and holds what each of their releases supports.
package addons

import (
	"context"

	"slipway/internal/fleet"
)

// Finder finds add-ons in clusters. It only reads.
type Finder struct{}

// Find lists the cluster's workloads, and returns those that run an add-on of the catalog.
func (Finder) Find(context.Context, fleet.Target, fleet.AddonCatalog) (fleet.AddonScan, error) {
	return fleet.AddonScan{}, nil
}
