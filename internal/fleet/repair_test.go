package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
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
	for _, f := range c.HealthFindings(nodes, noon) {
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
		"MachinePool spot has none of its Nodes left":                                    {Kind: "MachinePool", Name: "spot", Version: "v1.34.1", Nodes: []string{"gone"}},
		"MachinePool spot has not finished its roll to v1.34.1: 1 Node still older (n1)": pool,
	} {
		c := halfWay(g)
		testkit.WantEqual(t, unfinishedRolls(c, nodes...), []string{prefix + want})
		c.UpgradeID = "awaiting-approval"
		testkit.WantEqual(t, len(unfinishedRolls(c, nodes...)), 1)
		c.State = fleet.Upgrading
		testkit.WantEqual(t, unfinishedRolls(c, nodes...), nil)
	}
	testkit.WantEqual(t, unfinishedRolls(halfWay(young)), nil)

	anywhere := halfWay(workers("a", "v1.34.0"))
	anywhere.Kind, anywhere.Drivers = eksa.Kind, drivers
	testkit.WantEqual(t, unfinishedRolls(anywhere), nil)
}

func TestTheWayOutKeepsTheImagesThatAreNotInDoubt(t *testing.T) {
	stuck := workers("prod-a", "v1.34.1")
	stuck.Unfinished = "a-1 has no Node"
	c, u := halfWay(stuck, workers("prod-b", "v1.33.5"), workers("prod-gpu", "v1.33.5")), rolling(t)
	c.UpgradeID, u.Plan.Images = u.ID, []fleet.Image{{Of: "prod-a", Name: "bad"}, {Of: "prod-b", Name: "bad"}, {Of: "prod-gpu", Name: "gpu"}}
	_, offered := u.Repair(c, noon)
	testkit.WantEqual(t, offered, false) // any healthy roll looks like this

	u.CheckStall(time.Hour, noon.Add(time.Hour))
	r, offered := u.Repair(c, noon)
	testkit.WantEqual(t, []any{offered, r.HasStuckGroup(), r.Version, r.Supersedes}, []any{true, true, "v1.34.1", u.ID})
	testkit.WantEqual(t, r.Images.Workers, map[string]string{"prod-gpu": "gpu"})

	act(t, u, fleet.Cancel, noon)
	c.UpgradeID = ""
	r, offered = u.Repair(c, noon)
	testkit.WantEqual(t, []any{offered, r.Supersedes}, []any{true, ""})
	_, offered = u.Repair(halfWay(workers("prod-a", "v1.34.1")), noon)
	testkit.WantEqual(t, offered, false)
}

func TestWorkersTwoMinorsBehindAreAnObstacleUnlessAPlanMayLeaveThemOut(t *testing.T) {
	c := halfWay(workers("a", "v1.32.9"))
	testkit.WantEqual(t, c.WhyNotRepairable() != "", true)
	c.Source.Owner, c.Drivers = "ClusterClass standard", drivers
	testkit.WantEqual(t, c.WhyNotRepairable(), "")
	testkit.WantEqual(t, halfWay(fleet.Group{Kind: "MachinePool", Version: "v1.32.9"}, workers("b", "v1.33.5")).WhyNotRepairable(), "")
}

func TestAGroupWithNoReadyMachineIsAWarning(t *testing.T) {
	described := func(c *fleet.Cluster, g fleet.Group, at time.Time) {
		c.Source = c.Source.Merge(halfWay(g).Source, fleet.Staleness{}, at)
	}
	empty := workers("a", "v1.34.1")
	empty.Replicas = 2

	c := halfWay()
	described(&c, empty, noon.Add(-time.Minute))
	testkit.WantEqual(t, unfinishedRolls(c), nil) // it may be scaling up from zero

	c = halfWay()
	described(&c, empty, noon.Add(-fleet.JoinGrace))
	empty.JoiningSince = noon // a MachineHealthCheck keeps making new ones
	described(&c, empty, noon)
	testkit.WantEqual(t, unfinishedRolls(c), []string{"Health Check: no upgrade is under way, and MachineDeployment a has had no ready machine for 10 min"})

	rolling := empty
	rolling.Unfinished = "a-1 is being drained"
	c = halfWay(rolling)
	described(&c, empty, noon)
	testkit.WantEqual(t, len(unfinishedRolls(c)), 1)
	empty.Ready = 1
	described(&c, empty, noon)
	testkit.WantEqual(t, unfinishedRolls(c), nil)
}

func TestARollOfEtcdWithNoUpgradeBehindItIsAWarning(t *testing.T) {
	c := halfWay()
	c.Source.Etcd = fleet.Etcd{Name: "prod-etcd", Rolling: "prod-etcd-4 is not a healthy member of etcd"}
	testkit.WantEqual(t, unfinishedRolls(c), []string{
		"Health Check: no upgrade is under way, and EtcdadmCluster prod-etcd has not finished its roll: prod-etcd-4 is not a healthy member of etcd",
	})
}

// Discovery sees no roll in a pool, nor in a group whose new machines all run the wrong patch or are unwell.
func TestAStalledRollOffersTheWayOutWhateverDiscoverySees(t *testing.T) {
	c, u := halfWay(workers("prod-a", "v1.34.1")), beforeWorkers(t)
	see(u, fleet.NotStarted, noon)
	u.RecordWrite(firstPoolStep, "", nil, noon)
	u.Advance(firstPoolStep, fleet.Observation{Want: 1, Machines: []fleet.Machine{{Name: "a-1", State: fleet.MachineJoining}}}, noon)
	u.CheckStall(time.Hour, noon.Add(time.Hour))
	c.UpgradeID = u.ID
	r, offered := u.Repair(c, noon)
	testkit.WantEqual(t, offered && r.HasStuckGroup() && r.Groups[0].Name == "prod-a", true)
}
