package fleet_test

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

// warningInputs holds everything that a cluster's warnings are computed from.
type warningInputs struct {
	fleet.Cluster
	nodes []fleet.Node
	vpc   vpc.VPC
	now   time.Time
}

func newWarningInputs() *warningInputs {
	clean := cleanCheckup()
	p := &warningInputs{Cluster: fleet.Cluster{ID: "c1", Version: "v1.33.5", Report: clean.Report, SeenAt: noon}, vpc: clean.vpc, now: noon}
	for _, name := range []string{"a", "b", "c"} {
		p.nodes = append(p.nodes, fleet.Node{Name: name, Version: "v1.33.5", Ready: true, ControlPlane: name == "c"})
	}
	return p
}

func (p *warningInputs) finding(t *testing.T, check fleet.Check) fleet.Finding {
	t.Helper()
	calendar := fleet.Lifecycle{Releases: []fleet.Release{{Series: "v1.33", End: noon.AddDate(0, 0, 30)}}}
	all := slices.Concat(p.HealthFindings(p.nodes, p.now), p.vpc.Findings(p.Cluster, p.nodes), p.DiscoveryFindings(), calendar.Findings(p.Cluster, p.now))
	if all = slices.DeleteFunc(all, func(f fleet.Finding) bool { return f.Check != check }); len(all) != 1 {
		t.Fatalf("want one finding of %s, got %+v", check, all)
	}
	return all[0]
}

func TestASnoozeEndsWhenItsProblemGrowsAndNotOtherwise(t *testing.T) {
	type state = func(*warningInputs)
	down := func(names ...string) state {
		return func(p *warningInputs) {
			for i, n := range p.nodes {
				p.nodes[i].Ready = !slices.Contains(names, n.Name)
			}
		}
	}
	kubelets := func(versions ...string) state {
		return func(p *warningInputs) {
			for i, version := range versions {
				p.nodes[i].Version = version
			}
		}
	}
	onEKS := func(then state) state {
		return func(p *warningInputs) {
			p.Hosted, p.Drivers = fleet.HostedCluster{Kind: ekstypes.Kind, Name: "prod"}, drivers
			then(p)
		}
	}
	utility := func(u fleet.Utility) state {
		u.Namespace = "bifrost"
		return func(p *warningInputs) { p.Report.Utilities = []fleet.Utility{u} }
	}
	short := func(lacking, down int, names ...string) state {
		return utility(fleet.Utility{Deployments: 2, NotReady: names, Lacking: lacking, Down: down})
	}
	day := func(n int) state {
		return func(p *warningInputs) {
			p.Report.CredentialExpires, p.now = noon.AddDate(0, 0, 20), noon.AddDate(0, 0, n)
		}
	}
	etcd := func(healthy int) state {
		members := slices.Repeat([]fleet.Machine{{State: fleet.MachineReady}}, healthy)
		return func(p *warningInputs) {
			p.Source.Etcd = fleet.Etcd{Replicas: 3, Members: members, Problem: "e1 is not a healthy member of etcd"}
		}
	}
	roll := func(ready int, unfinished, controlPlane string) state {
		return func(p *warningInputs) {
			p.Source.Groups = []fleet.Group{{Name: "cp", ControlPlane: true, Version: controlPlane}, {Name: "md", Version: "v1.32.9", Replicas: 3, Ready: ready, Unfinished: unfinished}}
		}
	}
	tags := func(changed vpc.Tags) state {
		return func(p *warningInputs) { p.vpc.Tags, p.vpc.Claims[0].Confirmed = changed, true }
	}
	groups := func(n int) state { return func(p *warningInputs) { p.vpc.SecurityGroups = p.vpc.SecurityGroups[:n] } }
	copied := func(paused bool) state {
		return func(p *warningInputs) { p.Discovery.Copies = []fleet.Copy{{Source: fleet.Source{Paused: paused}}} }
	}

	for name, c := range map[string]struct {
		check         fleet.Check
		small, larger state
	}{
		"1 of 3 Nodes, then 3 of 3":           {fleet.CheckNodes, down("a"), down("a", "b", "c")},
		"1 of 3 Nodes, then 2":                {fleet.CheckNodes, down("a"), down("a", "b")},
		"a worker, then a control plane Node": {fleet.CheckNodes, down("a"), down("c")},
		"1 of 3 Nodes, then 1 of 1":           {fleet.CheckNodes, down("a"), func(p *warningInputs) { p.nodes = []fleet.Node{{Name: "a"}} }},
		"more old kubelets":                   {fleet.CheckSkew, kubelets("v1.31.0"), kubelets("v1.31.0", "v1.31.0")},
		"an older kubelet":                    {fleet.CheckSkew, kubelets("v1.31.0"), kubelets("v1.30.0")},
		"more new kubelets":                   {fleet.CheckSkew, kubelets("v1.34.0"), kubelets("v1.34.0", "v1.34.0")},
		"more Nodes left behind on EKS":       {fleet.CheckSkew, onEKS(kubelets("v1.32.0")), onEKS(kubelets("v1.32.0", "v1.32.0"))},
		"another deployment":                  {fleet.CheckUtility, short(2, 0, "x"), short(2, 0, "x", "y")},
		"more pods":                           {fleet.CheckUtility, short(1, 0, "x"), short(2, 0, "x")},
		"the last pod":                        {fleet.CheckUtility, short(1, 0, "x"), short(1, 1, "x")},
		"all deployments gone":                {fleet.CheckUtility, short(1, 1, "x"), utility(fleet.Utility{})},
		"a credential's last week":            {fleet.CheckCredential, day(0), day(14)},
		"a credential's end":                  {fleet.CheckCredential, day(14), day(20)},
		"the end of support":                  {fleet.CheckSupport, day(0), day(30)},
		"another member of etcd":              {fleet.CheckEtcd, etcd(2), etcd(1)},
		"fewer ready machines":                {fleet.CheckRoll, roll(2, "stuck", "v1.32.9"), roll(0, "stuck", "v1.32.9")},
		"a group further behind":              {fleet.CheckRoll, roll(3, "", "v1.33.5"), roll(3, "", "v1.34.1")},
		"another part of the VPC":             {fleet.CheckVPC, groups(2), groups(1)},
		"another tag":                         {fleet.CheckDrift, tags(vpc.Tags{"Available": "true", "CloudClusterID": "c1"}), tags(vpc.Tags{"Available": "true"})},
		"a copy that is no longer paused":     {fleet.CheckDiscovery, copied(true), copied(false)},
	} {
		t.Run(name, func(t *testing.T) {
			in := func(s state) fleet.Finding { p := newWarningInputs(); s(p); return p.finding(t, c.check) }
			w := fleet.Warning{Finding: in(c.small)}
			testkit.WantEqual(t, in(c.larger).Subject, w.Subject)
			w.SetSnooze(fleet.Snooze{Until: noon.Add(time.Hour)})
			testkit.WantEqual(t, len(w.Update(in(c.small), noon)), 0)
			testkit.WantEqual(t, len(w.Update(in(c.larger), noon)), 1)
			testkit.WantEqual(t, w.Snooze.Active(noon), false)
		})
	}

	t.Run("it shrinks, moves and comes back", func(t *testing.T) {
		in := func(s state) fleet.Finding { p := newWarningInputs(); s(p); return p.finding(t, fleet.CheckNodes) }
		w := fleet.Warning{Finding: in(down("a", "c"))}
		w.SetSnooze(fleet.Snooze{Until: noon.Add(time.Hour)})
		for _, s := range []state{down("a"), down("b"), down("b", "c")} {
			w.Update(in(s), noon)
			testkit.WantEqual(t, w.Snooze.Active(noon), true)
		}
	})
}

func TestASnoozeThatWasStoredWithoutAnExtentHoldsOnlyForTheSameWords(t *testing.T) {
	one, three := fleet.Finding{Message: "1 of 3", Severity: fleet.Severity{"nodes": 1}}, fleet.Finding{Message: "3 of 3", Severity: fleet.Severity{"nodes": 3}}
	for _, checks := range [][]fleet.Finding{{three}, {one, one, three}} {
		w := fleet.Warning{Finding: fleet.Finding{Message: "1 of 3"}, Snooze: fleet.Snooze{Until: noon.Add(time.Hour)}}
		for _, f := range checks {
			w.Update(f, noon)
			testkit.WantEqual(t, w.Snooze.Active(noon), f.Message == one.Message)
		}
	}
}
