package capi

import (
	"testing"

	"slipway/internal/fleet"
)

func TestAPlanKeepsAMetal3ImageAsARepairMustNameIt(t *testing.T) {
	t.Parallel()
	for image, want := range map[string]fleet.Outcome{
		"http://i/new.raw http://i/v1.34.1/SHA256SUMS":     fleet.Unchecked,
		"http://i/v1.33.5.raw http://i/v1.34.1/SHA256SUMS": fleet.Blocker,
		"http://i/v1.34.1.raw http://i/v1.33/SHA256SUMS":   fleet.Pass,
	} {
		p := newPlanner(t)
		p.provide(t, "Metal3MachineTemplate", "image: {url: 'http://i/old.raw', checksum: 'http://i/SHA256SUMS'}")
		p.Request.Images.Default = image
		plan := p.mustPlan(t)
		if got := plan.Images[1].Name; got != image {
			t.Errorf("got %q, want %q", got, image)
		}
		expectImageCheck(t, plan, want)
	}
}
