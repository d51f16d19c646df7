package demo

import (
	"crypto/sha256"
	"fmt"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/anywhere"
)

// The team has built each version's images twice. The catalog has the second build.
const (
	oldBuild = 1
	newBuild = 2
)

func catalogAt(now time.Time) (catalog fleet.Catalog) {
	for _, release := range []struct {
		version fleet.Version
		daysAgo int
	}{
		{fleet.Version{Major: 1, Minor: 31, Patch: 13}, 72},
		{fleet.Version{Major: 1, Minor: 32, Patch: 9}, 44},
		{fleet.Version{Major: 1, Minor: 33, Patch: 5}, 16},
		{fleet.Version{Major: 1, Minor: 34, Patch: 1}, 16},
		{fleet.Version{Major: 1, Minor: 35}, 5},
	} {
		v := release.version.String()
		catalog = append(catalog, fleet.CatalogEntry{
			Version: release.version, Released: now.UTC().Truncate(day).AddDate(0, 0, -release.daysAgo),
			Images: map[string]string{"aws": ami(v, newBuild), "vsphere": vmTemplate(v, newBuild), "tinkerbell": anywhere.Provider("tinkerbell").Image(v)},
		})
	}
	return catalog
}

func ami(version string, build int) string {
	return fmt.Sprintf("ami-0%.8x", sha256.Sum256(fmt.Append(nil, version, build)))
}

func vmTemplate(version string, build int) string {
	return fmt.Sprintf("ubuntu-2404-build%d-kube-%s", build, version)
}
