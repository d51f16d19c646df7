package vpcs

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func TestAVPCThatTwoAccountsSeeStaysWithTheOneThatSeesItsTags(t *testing.T) {
	owner := scopeResult{scope: fleet.Scope{Account: "owner"}, now: time.Now}
	guest := scopeResult{scope: fleet.Scope{Account: "guest"}, now: time.Now}
	owner.found = map[string]vpc.VPC{"vpc-1": {ID: "vpc-1", Scope: owner.scope, Tags: map[string]string{"Available": "true", "CloudClusterID": "none"}}}
	guest.found = map[string]vpc.VPC{"vpc-1": {ID: "vpc-1", Scope: guest.scope}}
	for _, order := range [][]scopeResult{{owner, guest}, {guest, owner}} {
		v := vpc.VPC{ID: "vpc-1", Gone: true}
		for _, r := range slices.Repeat(order, 2) {
			r.apply(&v)
		}
		testkit.WantEqual(t, v.Scope, owner.scope)
	}
}

func TestAReadingThatWasOvertakenIsDropped(t *testing.T) {
	v := vpc.VPC{ID: "vpc-1", ReadAt: time.Unix(2, 0)}
	scopeResult{at: time.Unix(1, 0), now: time.Now}.apply(&v)
	testkit.WantEqual(t, v.Gone, false)
}
