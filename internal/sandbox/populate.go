package sandbox

import (
	"fmt"
	"strings"
)

// Fleet is what the demo needs to know of the clusters that Populate made.
type Fleet struct {
	Imports  []*Server // the management clusters; their workload clusters are found through them
	External []External
	EKS      []FleetEKS // the first four are healthy, at 1.33

	// Drift changes the tags of the first external cluster's VPC, as a careless person would.
	// It is for after that VPC is claimed.
	Drift   func()
	CatchUp func() // makes every tag that was written visible

	// Four healthy clusters for the demo to cast in these parts. Running is the biggest.
	Running, Awaiting, Finished, Silent *Cluster
	// Anywhere is a healthy EKS Anywhere cluster on vSphere and external etcd, at v1.33.5.
	Anywhere *Cluster
	// GitOps is a healthy cluster that Flux owns, at v1.33.5. A small fleet has none.
	GitOps *Cluster

	// Each of these is nil if the fleet is too small for it.
	Blocked *Cluster // healthy at v1.33.5, for the demo to call BlockDrain on once preflight has passed
	Risky   *Cluster // at v1.31.13, with a removed API in use, a dead webhook and a bare pod
	Starved *Cluster // healthy at v1.33.5, but its provider has no capacity for a new machine

	EKSBlocked *EKSCluster // one of EKS, healthy at 1.33, for the demo to call BlockDrain on once preflight has passed
}

const (
	castVersion   = "v1.33.5"
	smallestFleet = 8
)

var (
	fleetEnvs     = []string{"prod", "staging", "dev"}
	fleetRegions  = []string{"eu", "us", "ap"}
	fleetVersions = []string{"v1.32.9", "v1.33.5", "v1.32.9", "v1.33.5", "v1.31.13", "v1.33.5", "v1.34.1"}
	fleetCNIs     = []string{"cilium", "calico", "cilium", "aws-node", "flannel"}
)

// troubles are the clusters that each have one thing for the product to explain.
var troubles = []struct {
	team   string
	spec   func(*ClusterSpec)
	affect func(*Cluster)
	cast   func(*Fleet, *Cluster)
}{
	{team: "checkout", spec: atCastVersion, cast: func(f *Fleet, c *Cluster) { f.Blocked = c }},
	{team: "platform", spec: func(s *ClusterSpec) { s.Flux, s.Version = true, castVersion }, cast: func(f *Fleet, c *Cluster) { f.GitOps = c }},
	{team: "billing", spec: func(s *ClusterSpec) { s.Paused = true }},
	{team: "factory", affect: rollToBrokenImage, spec: func(s *ClusterSpec) {
		s.TemplateKind, s.Image = kindVSphereTemplate, "ubuntu-2404-kube-"+s.Version
	}},
	{team: "search", spec: func(s *ClusterSpec) { s.ClusterClass = true }},
	{team: "ledger", spec: func(s *ClusterSpec) { s.ManagedEtcd = true }},
	{team: "edge", spec: func(s *ClusterSpec) { s.TemplateKind = kindFakeTemplate }},
	{team: "research", spec: func(s *ClusterSpec) { s.CNI = "" }},
	{team: "batch", affect: func(c *Cluster) { c.SetFault(Throttle) }},
	{team: "stores", spec: func(s *ClusterSpec) { s.EKSAnywhere, s.ManagedEtcd, s.CNI = "tinkerbell", true, "cilium" }},
	{team: "media", spec: func(s *ClusterSpec) {
		s.Workers = append(s.Workers, Pool{Name: "spot", Replicas: 3, MachinePool: true})
	}},
	{team: "archive", spec: func(s *ClusterSpec) { s.UnmanagedEtcd = true }, affect: loseWorker},
	{team: "payments", spec: func(s *ClusterSpec) { s.ManagedEtcd = true }, affect: func(c *Cluster) { c.BreakEtcdMember(true) }},
	{team: "sensors", spec: func(s *ClusterSpec) { s.ControlPlaneKind = "TalosControlPlane" }},
	{team: "identity", affect: rollByHand, spec: func(s *ClusterSpec) {
		s.Version, s.Workers = castVersion, []Pool{{Name: "general", Replicas: 3, Version: "v1.32.9"}}
	}},
	{team: "reports", spec: func(s *ClusterSpec) { s.Version = "v1.31.13" }, affect: neglect, cast: func(f *Fleet, c *Cluster) { f.Risky = c }},
	{team: "training", spec: atCastVersion, affect: starve, cast: func(f *Fleet, c *Cluster) { f.Starved = c }},
}

func atCastVersion(s *ClusterSpec) { s.Version = castVersion }

func neglect(c *Cluster) {
	c.UseRemovedAPI("traffic-shaper")
	c.AddDeadWebhook("image-policy")
	c.AddBarePod("reports", "backfill")
}

func starve(c *Cluster) {
	c.FailInfrastructure("failed to create AWSMachine instance: failed to run instance: InsufficientInstanceCapacity: " +
		"We currently do not have sufficient m6i.xlarge capacity in the Availability Zone you requested")
}

// rollByHand begins the roll of the workers as if with kubectl. A blocked drain keeps it in view.
func rollByHand(c *Cluster) {
	c.BlockDrain(true)
	c.mgmt.Edit(kindMachineDeployment, c.namespace, c.Name+"-general", fmt.Sprintf(`{"spec":{"template":{"spec":{"version":%q}}}}`, c.spec.Version))
}

// rollToBrokenImage begins a roll of the workers, as if with kubectl, whose first machine never joins.
func rollToBrokenImage(c *Cluster) {
	image := c.spec.Image + "-rc1"
	c.BreakImage(image)
	machines := c.addTemplate(&c.object(kindCluster, c.Name).object, c.Name+"-general-rc1", image)
	c.mgmt.store.merge(c.pool("general").key(), object{Spec: spec{Template: &template{Spec: templateSpec{InfrastructureRef: machines}}}})
}

func loseWorker(c *Cluster) { c.StopKubelet(c.Nodes("general")[0], true) }

// Populate adds the demo's fleet: n clusters in all, at least 8, or 40 if n is 0.
// The same n always gives the same fleet.
func (s *Sandbox) Populate(n int) Fleet {
	if n == 0 {
		n = 40
	}
	n = max(n, smallestFleet)

	managers := []*Management{s.AddManagement("mgmt-eu", "v1beta2")}
	if n > smallestFleet { // which needs the room for an EKS cluster
		managers = append(managers, s.AddManagement("mgmt-us", "v1beta1"))
	}
	var fleet Fleet
	for _, m := range managers {
		fleet.Imports = append(fleet.Imports, m.Server)
	}
	fleet.External = s.populateAWS(n / 6)
	fleet.Drift, fleet.CatchUp = fleet.External[0].VPC.drift, s.aws.CatchUp

	fleet.Anywhere = managers[0].AddCluster(ClusterSpec{
		Name: "datacenter-prod-eu", Version: castVersion, Labels: map[string]string{"env": "prod", "region": "eu"},
		EKSAnywhere: "vsphere", ManagedEtcd: true, CNI: "cilium", ControlPlane: 3, Workers: []Pool{{Name: "general", Replicas: 2}},
	})

	cast := []**Cluster{&fleet.Running, &fleet.Awaiting, &fleet.Finished, &fleet.Silent}
	workloads := n - len(fleet.Imports) - len(fleet.External) - 1
	healthy := workloads - min(len(troubles), (workloads-len(cast))*2/3)
	onEKS := min(len(eksParts), max(1, (healthy-len(cast))*7/10)) // in place of the last healthy ones
	s.populateEKS(&fleet, onEKS)
	for i := range workloads {
		cs := ordinary(i)
		manager := managers[count(cs.Labels["region"] == "us")%len(managers)]
		switch {
		case i < len(cast):
			*cast[i] = manager.AddCluster(cs)
		case i < healthy-onEKS:
			manager.AddCluster(cs)
		case i >= healthy:
			odd := troubles[i-healthy]
			cs.Name = strings.Join([]string{odd.team, cs.Labels["env"], cs.Labels["region"]}, "-")
			if odd.spec != nil {
				odd.spec(&cs)
			}
			c := manager.AddCluster(cs)
			if odd.affect != nil {
				odd.affect(c)
			}
			if odd.cast != nil {
				odd.cast(&fleet, c)
			}
		}
	}
	return fleet
}

// ordinary describes the i-th healthy cluster.
func ordinary(i int) ClusterSpec {
	envs, regions := len(fleetEnvs), len(fleetRegions)
	env, region := fleetEnvs[i%envs], fleetRegions[(i+i/envs)%regions]
	cs := ClusterSpec{
		Name:         fmt.Sprintf("%s-%s-%d", env, region, i/(envs*regions)+1),
		Version:      fleetVersions[i%len(fleetVersions)],
		Labels:       map[string]string{"env": env, "region": region},
		ControlPlane: 3,
		Workers:      []Pool{{Name: "general", Replicas: 3}},
		CNI:          fleetCNIs[i%len(fleetCNIs)],
	}
	switch {
	case i == 0:
		cs.Workers = []Pool{{Name: "general", Replicas: 5}, {Name: "memory", Replicas: 4}}
	case i%5 == 0:
		cs.Workers = append(cs.Workers, Pool{Name: "memory", Replicas: 2})
	}
	return cs
}
