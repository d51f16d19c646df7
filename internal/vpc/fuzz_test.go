package vpc_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func FuzzAClaimTakesNoVPCThatTheTagsGiveToAnother(f *testing.F) {
	f.Add("true", "none", "none", "none")
	f.Add(" TRUE ", "None ", "", "someone")
	f.Add("true", "other", "none", "")
	f.Add("false", "none", "<b>\x1b", "none")
	f.Fuzz(func(t *testing.T, available, primary, secondary, owner string) {
		tags := vpc.Tags{"Available": available, "CloudClusterID": primary, "CloudSecondaryClusterID": secondary, "CloudClusterOwner": owner}
		v, c := vpc.VPC{ID: "vpc-1", Tags: maps.Clone(tags)}, fleet.Cluster{ID: fleet.NewID()}
		if err := v.Claim(c, vpc.ClaimRequest{Slot: vpc.Primary}, "slipway", account.User{}, time.Now()); err != nil {
			if !testkit.IsOneLine(err.Error()) {
				t.Errorf("the error is not clear: %q", err)
			}
			return
		}
		word := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
		if word(available) != "true" || !slices.Contains([]string{"none", ""}, word(primary)) {
			t.Fatalf("it claims a VPC with %q", tags)
		}
		write := func() {
			for _, w := range v.Writes(v.Claims[0]) {
				maps.Copy(v.Tags, w.Tags)
			}
		}
		write()
		testkit.WantEqual(t, vpc.VPC{Tags: v.Tags}.Free(), false)
		v.Release(c.ID, account.User{}, time.Now())
		write()
		testkit.WantEqual(t, vpc.VPC{Tags: v.Tags}.Free(), true)
	})
}
