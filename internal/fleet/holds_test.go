package fleet_test

import (
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// pinningPlan sets a pin, raises it and removes it. Its copy clears a field of the same name, which is not a hold.
func pinningPlan() fleet.Plan {
	change := func(from, to string) fleet.Step {
		return fleet.Step{Object: fleet.Ref{Kind: "Cluster", Name: "prod"}, Changes: []fleet.Change{{Field: "pin", Old: from, New: to}}}
	}
	copied := change("id", "")
	copied.Object.Name, copied.CopyOf.Name = "copy", "original"
	return fleet.Plan{Steps: []fleet.Step{change("", "1.33"), change("1.33", "1.34"), copied, change("1.34", ""), {}}}
}

func unreleasedValues(u *fleet.Upgrade) (values string) {
	for _, l := range u.UnreleasedHolds() {
		values += l.Value
	}
	return values
}

func TestAnUnreleasedHoldHasTheLastValueThatMayHaveBeenWritten(t *testing.T) {
	for step, want := range [][3]string{{"", "1.33", "1.33"}, {"1.33", "1.34", "1.34"}, {"1.34", "1.34", "1.34"}, {"1.34", "1.34", ""}, {}} {
		u := runningAt(t, pinningPlan(), step)
		before := unreleasedValues(u)
		see(u, fleet.NotStarted, noon)
		intended := unreleasedValues(u)
		u.RecordWrite(step, "", nil, noon)
		testkit.WantEqual(t, [3]string{before, intended, unreleasedValues(u)}, want)
	}
}

func TestAMarkFromAnEarlierUpgradeIsAnUnreleasedHoldFromTheStart(t *testing.T) {
	testkit.WantEqual(t, unreleasedValues(requested(fleet.Plan{Steps: pinningPlan().Steps[1:]}, operator)), "1.33")
}

func TestEveryWayToEndEarlyNamesWhatIsLeft(t *testing.T) {
	for _, end := range []func(*fleet.Upgrade){
		func(u *fleet.Upgrade) { act(t, u, fleet.Cancel, noon) },
		func(u *fleet.Upgrade) { u.Fail("it is gone", noon) },
		func(u *fleet.Upgrade) {
			see(u, fleet.NotStarted, noon.Add(fleet.ApprovalLifetime))
			act(t, u, fleet.Reject, noon)
		},
	} {
		u := runningAt(t, pinningPlan(), 1)
		end(u)
		for _, text := range []string{u.Status, lastEvent(u).Message} {
			if !strings.HasSuffix(text, "finish with a new upgrade: pin of Cluster prod is 1.33") {
				t.Errorf("%q does not name the pin", text)
			}
		}
	}
}
