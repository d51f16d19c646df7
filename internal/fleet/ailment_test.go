package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
)

func TestANodeThatWasDownBeforeExcusesNoOtherInASoak(t *testing.T) {
	var m fleet.Member
	ailments := func(nodes ...fleet.Node) []fleet.HealthIssue {
		return fleet.Ailments(fleet.Report{}, nodes, fleet.Observation{Verdict: fleet.Done})
	}
	m.SetBaseline(ailments(fleet.Node{Name: "old"}))
	m.Probed(ailments(fleet.Node{Name: "old"}, fleet.Node{Name: "scaled-down", Leaving: true}), time.Minute, noon)
	wantEqual(t, m.Ailing.Message, "")
	m.Probed(ailments(fleet.Node{Name: "old"}, fleet.Node{Name: "new"}), time.Minute, noon)
	wantEqual(t, m.Ailing.Message, "a Node is not ready: new")
}
