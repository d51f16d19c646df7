package aws

import (
	"context"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestCallsToEKSShareOneLimitInEachAccountAndRegion(t *testing.T) {
	w, config := newWorld(t), testConfig()
	config.EKSRate = 1e-6 // the next token comes after the deadline, so a call past the burst fails at once
	w.cloud = NewAt(w.URL, config)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	passes := func(scope fleet.Scope) bool {
		_, err := testkit.Must(w.cloud.Region(ctx, scope)).EKS.ListClusters(ctx, nil)
		return err == nil
	}
	for range eksBurst {
		equal(t, "a call within the burst", passes(home), true)
	}
	equal(t, "a call past it", passes(home), false)
	equal(t, "calls that reached AWS", w.newCalls()["eks:ListClusters"], eksBurst)
	equal(t, "a call in another region", passes(fleet.Scope{Account: home.Account, Region: prod.Region}), true)
	equal(t, "a call in another account", passes(fleet.Scope{Account: prod.Account, Region: home.Region}), true)
}

func TestBackgroundCallsLeaveTheRestOfTheLimitToUpgrades(t *testing.T) {
	w, config := newWorld(t), testConfig()
	config.EKSRate = 1e-6 // no token comes before the deadline
	w.cloud = NewAt(w.URL, config)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	region := testkit.Must(w.cloud.Region(ctx, home))
	passes := func(r Region) bool {
		_, err := r.EKS.ListClusters(ctx, nil)
		return err == nil
	}
	equal(t, "a background call", passes(region.InBackground()), true)
	equal(t, "a second one", passes(region.InBackground()), false)
	equal(t, "an upgrade's call", passes(region), true)
	equal(t, "a call past the burst that both share", passes(region), false)
}
