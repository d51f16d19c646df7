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

// A release stored these keys for any trouble of the Nodes or the CNI.
func TestABaselineThatNamesNoObjectExcusesAllOfItsKind(t *testing.T) {
	cni := fleet.Unhealthy("the CNI", []fleet.HealthIssue{fleet.NodeIssue("a", "is not ready"), {Key: "operator", Message: "it is down"}})
	for baseline, want := range map[[2]string]string{
		{"nodes ", "cni"}: "", {"nodes "}: "the CNI is not healthy: it is down", {"cni"}: "a Node is not ready: a",
	} {
		m := fleet.Member{Baseline: baseline[:]}
		m.Probed(fleet.Ailments(fleet.Report{}, []fleet.Node{{Name: "a"}}, cni), time.Minute, noon)
		wantEqual(t, m.Ailing.Message, want)
	}
}
