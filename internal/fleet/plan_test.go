package fleet_test

import (
	"encoding/json"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// storedPlan uses every field that plans began with. Databases hold plans in this form, and their approvals name its SHA-256.
const (
	storedPlan = `{"clusterId":"c1","from":"v1.33.5","to":"v1.34.1","holdWorkers":true,"steps":[` +
		`{"phase":"control-plane","title":"Copy","version":"v1.34.1",` +
		`"object":{"apiVersion":"i/v1","kind":"T","namespace":"default","name":"new"},` +
		`"copyOf":{"apiVersion":"i/v1","kind":"T","namespace":"default","name":"old","uid":"1"},` +
		`"changes":[{"field":"spec.image","old":"","new":"a\u0026b"}]},` +
		`{"phase":"verify","title":"Verify","version":"v1.34.1"}],"warnings":["é"]}`
	storedHash = "6e6338d0d32beb6ebbca5bed51457ff4eca09059cc8f22c6f5a9cfd338f82ea0"
)

func TestAStoredPlanKeepsItsFormAndItsHash(t *testing.T) {
	var plan fleet.Plan
	if err := json.Unmarshal([]byte(storedPlan), &plan); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	testkit.WantEqual(t, string(again), storedPlan)
	testkit.WantEqual(t, plan.Hash(), storedHash)
}

func TestAChangeShowsAnEmptyValueAsUnset(t *testing.T) {
	testkit.WantEqual(t, fleet.Change{Field: "ami.id", New: "ami-1"}.String(), "ami.id (unset) → ami-1")
	testkit.WantEqual(t, fleet.Change{Field: "ami.id", Old: "ami-1"}.String(), "ami.id ami-1 → (unset)")
}
