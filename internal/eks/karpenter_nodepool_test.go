package eks

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"slipway/internal/testkit"
)

func TestANodePoolsBudgetsSayWhenADriftedNodeMayGo(t *testing.T) {
	now := time.Date(2026, time.June, 5, 10, 0, 0, 0, time.UTC) // a Friday
	const never = -1
	for name, test := range map[string]struct {
		budgets string
		unready int
		after   time.Duration
	}{
		"none":                             {`[]`, 0, 0},
		"a percentage, rounded up":         {`[{nodes: 10%}]`, 0, 0},
		"one that an unready Node uses up": {`[{nodes: 10%}]`, 1, never},
		"the strictest of two":             {`[{nodes: "5"}, {nodes: 0%}]`, 0, never},
		"zero for drift":                   {`[{nodes: "0", reasons: [Drifted]}]`, 0, never},
		"zero for other reasons":           {`[{nodes: "0", reasons: [Empty, Underutilized]}]`, 0, 0},
		"office hours":                     {`[{nodes: "0", schedule: "0 9 * * mon-fri", duration: 8h}]`, 0, 7 * time.Hour},
		"a window that has just ended":     {`[{nodes: "0", schedule: "0 9 * * *", duration: 1h}]`, 0, 0},
		"two windows that touch": {
			`[{nodes: "0", schedule: "0 17 * * fri", duration: 48h}, {nodes: "0", schedule: "0 9 * * *", duration: 8h}]`, 0, 55 * time.Hour,
		},
		"a window that never ends":                {`[{nodes: "0", schedule: "@daily", duration: 24h}]`, 0, never},
		"a date that never comes":                 {`[{nodes: "0", schedule: "0 0 30 2 *", duration: 1h}]`, 0, never},
		"a broken schedule, whatever its reasons": {`[{nodes: "5", reasons: [Empty], schedule: "a b c d e", duration: 1h}]`, 0, never},
	} {
		var pool nodePool
		testkit.Check(yaml.Unmarshal([]byte(test.budgets), &pool.Spec.Disruption.Budgets))
		want := now.Add(test.after)
		if test.after == never {
			want = time.Time{}
		}
		if got := pool.NextDrift(3, test.unready, now); !got.Equal(want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
