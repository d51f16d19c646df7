package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestANodeThatWasDownBeforeExcusesNoOtherInASoak(t *testing.T) {
	var m fleet.Member
	issues := func(nodes ...fleet.Node) []fleet.HealthIssue {
		return fleet.SoakIssues(fleet.Report{}, nodes, fleet.Observation{Verdict: fleet.Done})
	}
	m.SetBaseline(issues(fleet.Node{Name: "old"}))
	m.RecordProbe(issues(fleet.Node{Name: "old"}, fleet.Node{Name: "scaled-down", Leaving: true}), time.Minute, noon)
	testkit.WantEqual(t, m.Unhealthy.Message, "")
	m.RecordProbe(issues(fleet.Node{Name: "old"}, fleet.Node{Name: "new"}), time.Minute, noon)
	testkit.WantEqual(t, m.Unhealthy.Message, "a Node is not ready: new")
}

func TestASoakComparesObjectByObject(t *testing.T) {
	utility := func(u fleet.Utility) []fleet.HealthIssue {
		u.Namespace = "ingress"
		return fleet.SoakIssues(fleet.Report{Utilities: []fleet.Utility{u}}, nil, fleet.Observation{Verdict: fleet.Done})
	}
	lacking := func(deployments ...string) []fleet.HealthIssue {
		return utility(fleet.Utility{Deployments: 2, NotReady: deployments})
	}
	cni := func(seen fleet.Observation) []fleet.HealthIssue { return fleet.SoakIssues(fleet.Report{}, nil, seen) }
	agentOn := func(node string) []fleet.HealthIssue {
		return cni(fleet.Unhealthy("the CNI", []fleet.HealthIssue{{Key: fleet.CNIKey(node), Message: "its pod on " + node}}))
	}
	unreadCNI := cni(fleet.Observation{Verdict: fleet.Waiting, Summary: "denied"})
	unreadNodes := fleet.SoakIssues(fleet.Report{NodesProblem: "too slow"}, nil, fleet.Observation{Verdict: fleet.Done})
	nodeDown := fleet.SoakIssues(fleet.Report{}, []fleet.Node{{Name: "a"}}, fleet.Observation{Verdict: fleet.Done})

	for name, test := range map[string]struct {
		probes [][]fleet.HealthIssue // the baseline first
		want   string
	}{
		"the same Deployment is excused":        {[][]fleet.HealthIssue{lacking("a (1 of 3 pods)"), lacking("a (2 of 3 pods)")}, ""},
		"another Deployment is not":             {[][]fleet.HealthIssue{lacking("a (1 of 3 pods)"), lacking("a (1 of 3 pods)", "b (1 of 2 pods)")}, "a Deployment is not ready in namespace ingress: b (1 of 2 pods)"},
		"nor one that has lost its last pod":    {[][]fleet.HealthIssue{lacking("a (1 of 3 pods)"), lacking("a (0 of 3 pods)")}, "a Deployment is down in namespace ingress: a (0 of 3 pods)"},
		"nor a namespace that has been emptied": {[][]fleet.HealthIssue{utility(fleet.Utility{Problem: "denied"}), utility(fleet.Utility{})}, "there is no Deployment in namespace ingress"},
		"nor the CNI on another Node":           {[][]fleet.HealthIssue{agentOn("a"), agentOn("b")}, "the CNI is not healthy: its pod on b"},
		"an unread CNI excuses itself":          {[][]fleet.HealthIssue{unreadCNI, unreadCNI}, ""},
		"and none of its pods":                  {[][]fleet.HealthIssue{unreadCNI, agentOn("a")}, "the CNI is not healthy: its pod on a"},
		"unread Nodes excuse no Node":           {[][]fleet.HealthIssue{unreadNodes, nodeDown}, "a Node is not ready: a"},
		"and never themselves":                  {[][]fleet.HealthIssue{unreadNodes, unreadNodes}, "the Nodes cannot be read: too slow"},
		"a Node that has joined has no excuse":  {[][]fleet.HealthIssue{nodeDown, nil, nodeDown}, "a Node is not ready: a"},
		"a look that fails takes none away":     {[][]fleet.HealthIssue{nodeDown, unreadNodes, nodeDown}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var m fleet.Member
			m.SetBaseline(test.probes[0])
			for _, found := range test.probes[1:] {
				m.RecordProbe(found, time.Minute, noon)
			}
			testkit.WantEqual(t, m.Unhealthy.Message, test.want)
		})
	}
}

func TestEachObjectHasItsOwnGracePeriodInASoak(t *testing.T) {
	down := func(name string) []fleet.HealthIssue {
		return fleet.SoakIssues(fleet.Report{}, []fleet.Node{{Name: name}}, fleet.Observation{Verdict: fleet.Done})
	}
	lasted := func(probes ...[]fleet.HealthIssue) bool {
		var m fleet.Member
		for i, found := range probes {
			m.RecordProbe(found, time.Minute, noon.Add(time.Duration(i)*30*time.Second))
		}
		return m.Unhealthy.PastGrace
	}
	silence := fleet.UnreachableIssues(fault.Errorf(fault.Unavailable, "timeout"))
	testkit.WantEqual(t, lasted(down("a"), down("b"), down("c"), down("d")), false)
	testkit.WantEqual(t, lasted(down("b"), down("b"), append(down("a"), down("b")...)), true)
	testkit.WantEqual(t, lasted(down("a"), silence, down("a")), true)
	testkit.WantEqual(t, lasted(down("a"), nil, down("a")), false)
}
