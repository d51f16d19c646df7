package jobs_test

import (
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestARolloutKeepsTheFreezeAndTheApproversOfTheLabelsOfItsRequest(t *testing.T) {
	c := newFixture(t, hasCatalog, func(w *fixture) {
		w.Rules.Calendar.Freezes = []fleet.Freeze{{Name: "sale", Selector: "wave=prod", Until: time.Now().Add(time.Hour)}}
	}).gather(in("prod", "cart"))
	c.preview(fleet.RolloutRequest{Waves: waves(1, "prod")})
	c.upgradeOf("cart").set("Cluster", "cart", "metadata.labels.wave", "dev")
	c.await("the new label", func() bool { return c.named("cart").Labels["wave"] == "dev" })

	ofDev := approver.With([]account.Grant{{Role: account.Approver, Selector: "wave=dev"}})
	requireError(t, c.try(fleet.Decision{Action: fleet.Approve, By: ofDev}), fault.Forbidden, "did not cover cart")

	// The member's next upgrade is made after the change.
	first := c.member("cart").UpgradeID
	testkit.Must(c.upgrades.Decide(c.ctx(), first, fleet.Decision{Action: fleet.Cancel, By: operator}))
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.NeedsAttention, "cart")
	c.decide(fleet.Retry)
	c.awaitRollout(fleet.Running, "cart: Waiting for the end of the freeze “sale”")
	requireEqual(t, "a new upgrade", c.member("cart").UpgradeID != first, true)
	c.requireWritten()
}
