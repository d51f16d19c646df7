package clusters

import (
	"context"

	"slipway/internal/fleet"
)

// AddonFinder finds the catalog's add-ons in a cluster. A denied list is a gap in the scan, and not an error.
type AddonFinder interface {
	Find(context.Context, fleet.Target, fleet.AddonCatalog) (fleet.AddonScan, error)
}

// Addons scans a cluster for add-ons, and stores nothing. What it cannot list is filled in from the stored scan.
func (s *Service) Addons(ctx context.Context, c fleet.Cluster) (fleet.AddonScan, error) {
	stored, err := s.DB.ClusterReadiness(ctx, c.ID)
	if err != nil {
		return fleet.AddonScan{}, err
	}
	t, err := s.WorkloadTarget(ctx, c)
	if err != nil {
		return fleet.AddonScan{}, err
	}
	catalog, began := s.Rules().Addons, s.Now()
	scan, err := s.options.Addons.Find(ctx, t, catalog)
	scan.At, scan.Catalog = began, catalog.Digest()
	return scan.After(stored.Addons), err
}

// WorkloadTarget returns the credentials for a cluster's own API server. It prefers those that an upgrade would use.
func (s *Service) WorkloadTarget(ctx context.Context, c fleet.Cluster) (fleet.Target, error) {
	if c.Missing() {
		return fleet.Target{}, errMissing(c)
	}
	if c.UpgradedByClusterAPI() || !c.Imported() {
		if kubeconfig, _, err := s.discoveredKubeconfig(ctx, c); err == nil || !c.Imported() {
			return c.SecretTarget(kubeconfig), err
		}
	}
	return s.targetVia(ctx, c, c)
}
