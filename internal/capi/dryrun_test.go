package capi

import (
	"net/http"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func TestACopyIsTriedAtTheRequestUnlessGitOwnsIt(t *testing.T) {
	t.Parallel()
	for _, inGit := range []bool{false, true} {
		s := simulate(t, "v1beta2", small, pinned, func(c *capisim.ClusterSpec) { c.Flux = inGit })
		s.intercept(func(r *http.Request) int {
			if r.URL.Query().Has("dryRun") {
				return http.StatusUnprocessableEntity
			}
			return 0
		})
		_, err := Driver{}.Plan(t.Context(), s.target, fleet.Request{Version: version(t, newVersion), Images: fleet.Images{Default: newImage}})
		if inGit {
			check(t, err)
		} else {
			expectError(t, err, fault.Invalid, "a dry run of VSphereMachineTemplate prod-cp-v1-34-1")
		}
	}
}
