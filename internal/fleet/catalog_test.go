package fleet_test

import (
	"testing"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestNoPathLeadsToAnEarlierVersion(t *testing.T) {
	catalog := fleet.Catalog{{Version: version(t, "v1.34.1")}}
	for _, c := range []fleet.Cluster{
		{Kind: ekstypes.Kind, Version: "v1.35.0"}, {Kind: fleet.CAPI, Version: "v1.35.0"}, {Kind: fleet.CAPI, Version: "v1.34.2"},
	} {
		_, err := catalog.Path(c, "1.34")
		testkit.WantError(t, err, fault.Conflict, "which is past")
	}
}
