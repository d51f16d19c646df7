package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
)

// halfWay returns a cluster whose control plane is at v1.34.1, with those workers.
func halfWay(workers ...fleet.Group) fleet.Cluster {
	c := fleet.Cluster{ID: "c1", Kind: fleet.CAPI, State: fleet.Stable}
	c.Source.Groups = append([]fleet.Group{{Kind: "KubeadmControlPlane", Name: "prod-cp", ControlPlane: true, Version: "v1.34.1"}}, workers...)
	return c
}

func workers(name, version string) fleet.Group {
	return fleet.Group{Kind: "MachineDeployment", Name: name, Version: version}
}

func unfinishedRolls(c fleet.Cluster, nodes ...fleet.Node) (messages []string) {
	for _, f := range c.Findings(nodes, fleet.VPC{}, noon) {
		if f.Check == fleet.CheckRoll {
			messages = append(messages, f.Message)
		}
	}
	return messages
}

func TestARollWithNoUpgradeBehindItIsAWarningThatNamesTheGroup(t *testing.T) {
	const prefix = "Health Check: no upgrade is under way, and "
	stuck, late, young := workers("a", "v1.34.1"), workers("a", "v1.34.1"), workers("a", "v1.34.1")
	stuck.Unfinished, late.JoiningSince, young.JoiningSince = "a-1 has no Node", noon.Add(-fleet.JoinGrace), noon.Add(-time.Minute)
	pool := fleet.Group{Kind: "MachinePool", Name: "spot", Version: "v1.34.1", Nodes: []string{"n1", "n2", "gone"}}
	nodes := []fleet.Node{{Name: "n1", Version: "v1.33.5"}, {Name: "n2", Version: "v1.34.1-eks-036c24b"}}

	for want, g := range map[string]fleet.Group{
		"MachineDeployment a is at v1.33.5, behind the control plane's v1.34.1":          workers("a", "v1.33.5"),
		"MachineDeployment a is at v1.34.0, behind the control plane's v1.34.1":          workers("a", "v1.34.0"),
		"MachineDeployment a has not finished its roll to v1.34.1: a-1 has no Node":      stuck,
		"MachineDeployment a has a machine that has not joined in 10 min":                late,
		"MachinePool spot has not finished its roll to v1.34.1: 1 Node still older (n1)": pool,
	} {
		c := halfWay(g)
		wantEqual(t, unfinishedRolls(c, nodes...), []string{prefix + want})
		c.UpgradeID = "awaiting-approval"
		wantEqual(t, len(unfinishedRolls(c, nodes...)), 1)
		c.State = fleet.Upgrading
		wantEqual(t, unfinishedRolls(c, nodes...), nil)
	}
	wantEqual(t, unfinishedRolls(halfWay(young)), nil)

	anywhere := halfWay(workers("a", "v1.34.0"))
	anywhere.Kind = fleet.EKSAnywhere
	wantEqual(t, unfinishedRolls(anywhere), nil)
}

func TestTheWayOutKeepsTheImagesThatAreNotInDoubt(t *testing.T) {
	stuck := workers("prod-a", "v1.34.1")
	stuck.Unfinished = "a-1 has no Node"
	c, u := halfWay(stuck, workers("prod-b", "v1.33.5"), workers("prod-gpu", "v1.33.5")), rolling(t)
	c.UpgradeID, u.Plan.Images = u.ID, []fleet.Image{{Of: "prod-a", Name: "bad"}, {Of: "prod-b", Name: "bad"}, {Of: "prod-gpu", Name: "gpu"}}
	_, offered := u.Repair(c, noon)
	wantEqual(t, offered, false) // any healthy roll looks like this

	u.Watchdog(time.Hour, noon.Add(time.Hour))
	r, offered := u.Repair(c, noon)
	wantEqual(t, []any{offered, r.Mends(), r.Version, r.Supersedes}, []any{true, true, "v1.34.1", u.ID})
	wantEqual(t, r.Images.Workers, map[string]string{"prod-gpu": "gpu"})

	act(t, u, fleet.Cancel, noon)
	c.UpgradeID = ""
	r, offered = u.Repair(c, noon)
	wantEqual(t, []any{offered, r.Supersedes}, []any{true, ""})
	_, offered = u.Repair(halfWay(workers("prod-a", "v1.34.1")), noon)
	wantEqual(t, offered, false)
}
