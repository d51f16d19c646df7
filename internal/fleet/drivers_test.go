package fleet_test

import (
	"slipway/internal/capi"
	"slipway/internal/eks"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
)

// drivers only describe clusters here.
var drivers = fleet.Drivers{capi.Driver{}, &eks.Driver{}, eksa.Driver{}}

func parseOptions(typed fleet.Options) (fleet.Options, error) {
	return fleet.ParseOptions(typed, drivers)
}
