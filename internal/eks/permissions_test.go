package eks

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAStepThatAToolAppliesNeedsNoPermission(t *testing.T) {
	s, step := survey{cluster: prodAt("v1.33")}, controlPlaneStep
	if needed := s.permissions(fleet.Plan{Steps: []fleet.Step{step}}); len(needed) != 1 {
		t.Errorf("a write needs %+v", needed)
	}
	step.Tool = "Terraform"
	// The survey has no way to AWS, so a simulation would fail.
	if results := testkit.Must(s.checkPermissions(t.Context(), fleet.Plan{Steps: []fleet.Step{step}})); len(results) != 1 || results[0].Outcome != fleet.Pass {
		t.Errorf("got %+v", results)
	}
}
