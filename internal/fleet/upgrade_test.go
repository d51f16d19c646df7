package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAPhaseSumsUpItsSteps(t *testing.T) {
	const done, skipped, waiting = fleet.Done, fleet.Skipped, fleet.Waiting
	for _, c := range []struct {
		name   string
		seen   []fleet.Verdict
		failed bool
		want   string
	}{
		{"at first", nil, false, "pending pending pending pending"},
		{"during a roll", []fleet.Verdict{waiting}, false, "running pending pending pending"},
		{"between two pools", []fleet.Verdict{done, skipped, done}, false, "done skipped running pending"},
		{"when the first pool is gone", []fleet.Verdict{done, done, skipped, done}, false, "done done done pending"},
		{"when the last pool is gone", []fleet.Verdict{done, done, done, skipped}, false, "done done done pending"},
		{"when every pool is gone", []fleet.Verdict{done, done, skipped, skipped, done}, false, "done done skipped done"},
		{"after failing in a roll", []fleet.Verdict{waiting}, true, "failed skipped skipped skipped"},
		{"after failing between two pools", []fleet.Verdict{done, done, done}, true, "done done failed skipped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := runningAt(t, samplePlan(), controlPlaneStep)
			for _, verdict := range c.seen {
				see(u, verdict, noon)
			}
			if c.failed {
				u.Fail("the cluster is gone", noon)
				wantState(t, u, fleet.Failed, "the cluster is gone")
			}
			var states, steps []string
			for _, phase := range u.Phases() {
				states, steps = append(states, string(phase.State)), append(steps, fmt.Sprint(phase.Name, phase.Steps))
			}
			testkit.WantEqual(t, strings.Join(states, " "), c.want)
			testkit.WantEqual(t, steps, []string{"control-plane[0]", "cni[1]", "workers[2 3]", "verify[4]"})
		})
	}
}
