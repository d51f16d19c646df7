package demo

import (
	"fmt"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
	"slipway/jobs/clusters"
)

// Fleet holds the simulated clusters that the demo's scenes use.
type Fleet struct {
	Imports  []*kubesim.Server // the management clusters; their workload clusters are found through them
	External []clusters.Import // built by other tools, with their kubeconfigs in Secrets Manager
	EKS      []fleet.Access    // the first four are healthy, at 1.33

	// Drift edits the tags of the first external cluster's VPC by hand. Call it after that VPC is claimed.
	Drift   func()
	CatchUp func() // makes every tag that was written visible

	// Four healthy clusters, each named for its state in the demo. Running is the biggest.
	Running, Awaiting, Finished, Unreachable *capisim.Cluster
	// Anywhere is a healthy EKS Anywhere cluster on vSphere and external etcd, at v1.33.5.
	Anywhere *capisim.Cluster
	// GitOps is a healthy cluster that Flux owns, at v1.33.5. A small fleet has none.
	GitOps *capisim.Cluster
	// Forge holds the manifests of GitOps. The scenes need Repositories, which names it, among the rules.
	Forge        *forgesim.Forge
	Repositories fleet.Repositories

	// Each of these is nil if the fleet is too small for it.
	Blocked    *capisim.Cluster // healthy at v1.33.5, for the demo to call BlockDrain on once preflight has passed
	Risky      *capisim.Cluster // at v1.31.13, with a removed API in use, a dead webhook and a bare pod
	NoCapacity *capisim.Cluster // healthy at v1.33.5, but its provider has no capacity for a new machine
	// Canary and BehindCanary are healthy at v1.33.5, on vSphere, with an older image than the catalog's.
	Canary, BehindCanary *capisim.Cluster

	EKSBlocked *awssim.EKSCluster // a healthy EKS cluster at 1.33, used like Blocked

	// Checks ask the fleet's Prometheus and Alertmanager. The scenes need them among the rules.
	Checks  []fleet.TeamCheck
	traffic *traffic
}

const (
	sceneVersion  = "v1.33.5"
	smallestFleet = 8
	canaryIndex   = 5 // among the healthy clusters
)

var (
	fleetEnvs     = []string{"prod", "staging", "dev"}
	fleetTeams    = []string{"web", "commerce", "data", "platform"}
	fleetRegions  = []string{"eu", "us", "ap"}
	fleetVersions = []string{"v1.32.9", "v1.33.5", "v1.32.9", "v1.33.5", "v1.31.13", "v1.33.5", "v1.34.1"}
	fleetCNIs     = []string{"cilium", "calico", "cilium", "aws-node", "flannel"}
)

// problemClusters each have one problem for Slipway to explain. Those that a visitor can upgrade at once pin no AMI, so that none need be typed.
var problemClusters = []struct {
	app, team string
	build     int // of the AMI that it pins, if any
	spec      func(*capisim.ClusterSpec)
	setUp     func(*capisim.Cluster)
	assign    func(*Fleet, *capisim.Cluster)
}{
	{app: "checkout", team: "commerce", build: newBuild, spec: atSceneVersion, assign: func(f *Fleet, c *capisim.Cluster) { f.Blocked = c }},
	{app: "platform", team: "platform", build: newBuild, spec: underFlux, assign: func(f *Fleet, c *capisim.Cluster) { f.GitOps = c }},
	{app: "billing", team: "commerce", build: oldBuild, spec: func(s *capisim.ClusterSpec) { s.Paused = true }},
	{app: "factory", team: "devices", spec: onVSphere, setUp: rollToBrokenImage},
	{app: "search", team: "data", build: newBuild, spec: func(s *capisim.ClusterSpec) { s.ClusterClass = true }},
	{app: "ledger", team: "commerce", spec: func(s *capisim.ClusterSpec) { s.ManagedEtcd = true }},
	{app: "edge", team: "devices", spec: func(s *capisim.ClusterSpec) { s.TemplateKind = "FakeMachineTemplate" }},
	{app: "research", team: "data", build: newBuild, spec: func(s *capisim.ClusterSpec) { s.CNI = "" }},
	{app: "batch", team: "data", setUp: func(c *capisim.Cluster) { c.SetFault(apiserver.Throttle) }},
	{app: "stores", team: "commerce", spec: func(s *capisim.ClusterSpec) { s.EKSAnywhere, s.ManagedEtcd, s.CNI = "tinkerbell", true, "cilium" }},
	{app: "media", team: "web", spec: func(s *capisim.ClusterSpec) {
		s.Workers = append(s.Workers, capisim.Pool{Name: "spot", Replicas: 3, MachinePool: true})
	}},
	{app: "archive", team: "data", build: newBuild, spec: func(s *capisim.ClusterSpec) { s.UnmanagedEtcd = true }, setUp: loseWorker},
	{app: "payments", team: "commerce", build: newBuild, spec: func(s *capisim.ClusterSpec) { s.ManagedEtcd = true }, setUp: func(c *capisim.Cluster) { c.BreakEtcdMember(true) }},
	{app: "sensors", team: "devices", build: newBuild, spec: func(s *capisim.ClusterSpec) { s.ControlPlaneKind = "K0sControlPlane" }},
	{app: "identity", team: "platform", build: newBuild, setUp: rollByHand, spec: func(s *capisim.ClusterSpec) {
		s.Version, s.Workers = sceneVersion, []capisim.Pool{{Name: "general", Replicas: 3, Version: "v1.32.9"}}
	}},
	{app: "reports", team: "data", build: newBuild, spec: func(s *capisim.ClusterSpec) { s.Version = "v1.31.13" }, setUp: addUpgradeRisks, assign: func(f *Fleet, c *capisim.Cluster) { f.Risky = c }},
	{app: "training", team: "data", build: newBuild, spec: atSceneVersion, setUp: exhaustCapacity, assign: func(f *Fleet, c *capisim.Cluster) { f.NoCapacity = c }},
}

func atSceneVersion(s *capisim.ClusterSpec) { s.Version = sceneVersion }

func onVSphere(s *capisim.ClusterSpec) {
	s.TemplateKind, s.Image = "VSphereMachineTemplate", vmTemplate(s.Version, oldBuild)
}

func addUpgradeRisks(c *capisim.Cluster) {
	c.UseRemovedAPI("traffic-shaper")
	c.AddDeadWebhook("image-policy")
	c.AddBarePod("reports", "backfill")
}

func exhaustCapacity(c *capisim.Cluster) {
	c.FailInfrastructure("failed to create AWSMachine instance: failed to run instance: InsufficientInstanceCapacity: " +
		"We currently do not have sufficient m6i.xlarge capacity in the Availability Zone you requested")
}

// rollByHand starts a worker roll as kubectl would. A blocked drain keeps the roll from finishing.
func rollByHand(c *capisim.Cluster) {
	c.BlockDrain(true)
	editWorkers(c, fmt.Sprintf(`{"version":%q}`, c.Spec.Version))
}

// rollToBrokenImage starts a worker roll as kubectl would. The first new machine never joins.
func rollToBrokenImage(c *capisim.Cluster) {
	image := c.Spec.Image + "-rc1"
	c.BreakImage(image)
	c.AddTemplate(c.Name+"-general-rc1", image)
	editWorkers(c, fmt.Sprintf(`{"infrastructureRef":{"name":%q}}`, c.Name+"-general-rc1"))
}

func editWorkers(c *capisim.Cluster, machineSpec string) {
	c.Management.Edit("MachineDeployment", c.Spec.Namespace, c.Name+"-general", `{"spec":{"template":{"spec":`+machineSpec+`}}}`)
}

func loseWorker(c *capisim.Cluster) { c.StopKubelet(c.Nodes("general")[0], true) }

// Populate adds the demo's fleet: n clusters in all, at least 8, or 40 if n is 0.
// The same n always gives the same fleet.
func Populate(s *sandbox.Sandbox, n int) Fleet {
	if n == 0 {
		n = 40
	}
	n = max(n, smallestFleet)

	managers := []*capisim.Management{s.AddManagement("mgmt-eu", "v1beta2")}
	if n > smallestFleet { // the smallest fleet has an EKS cluster instead
		managers = append(managers, s.AddManagement("mgmt-us", "v1beta1"))
	}
	var f Fleet
	for _, m := range managers {
		f.Imports = append(f.Imports, m.Server)
		installAddons(m.Server, nil)
	}
	oldRelease := s.AWS().RecommendedRelease("AL2023_x86_64_STANDARD", "1.33")
	s.AWS().PublishRelease("1.33", 23*day)
	populateAWS(s, &f, n/6)
	f.CatchUp = s.AWS().CatchUp

	f.Anywhere = addCluster(managers[0], capisim.ClusterSpec{
		Name: "datacenter-prod-eu", Version: sceneVersion, Labels: map[string]string{"team": "platform", "env": "prod", "region": "eu"},
		EKSAnywhere: "vsphere", ManagedEtcd: true, CNI: "cilium", ControlPlane: 3, Workers: []capisim.Pool{{Name: "general", Replicas: 2}},
	})

	featured := []**capisim.Cluster{&f.Running, &f.Awaiting, &f.Finished, &f.Unreachable}
	patched := map[int]**capisim.Cluster{canaryIndex: &f.Canary, canaryIndex + 1: &f.BehindCanary}
	workloads := n - len(f.Imports) - len(f.External) - 1
	healthy := workloads - min(len(problemClusters), (workloads-len(featured))*2/3)
	onEKS := min(len(eksEntries), max(1, (healthy-len(featured))*7/10)) // they replace the last healthy clusters
	populateEKS(s, &f, onEKS, oldRelease)
	for i := range workloads {
		cs := healthySpec(i)
		manager := managers[sim.Count(cs.Labels["region"] == "us")%len(managers)]
		switch {
		case i < len(featured):
			*featured[i] = addCluster(manager, cs)
		case patched[i] != nil && healthy-onEKS > canaryIndex+1:
			atSceneVersion(&cs)
			onVSphere(&cs)
			*patched[i] = addCluster(manager, cs)
		case i < healthy-onEKS:
			addCluster(manager, cs)
		case i >= healthy:
			problem := problemClusters[i-healthy]
			cs.Name = strings.Join([]string{problem.app, cs.Labels["env"], cs.Labels["region"]}, "-")
			cs.Labels["team"] = problem.team
			if problem.spec != nil {
				problem.spec(&cs)
			}
			if problem.build > 0 {
				cs.Image = ami(cs.Version, problem.build)
			}
			c := addCluster(manager, cs)
			if problem.setUp != nil {
				problem.setUp(c)
			}
			if problem.assign != nil {
				problem.assign(&f, c)
			}
		}
	}
	if f.GitOps != nil {
		f.keepInGit(s)
	}
	f.traffic = &traffic{canary: f.Canary}
	f.Checks = monitor(s, f.traffic)
	return f
}

func addCluster(m *capisim.Management, cs capisim.ClusterSpec) *capisim.Cluster {
	if cs.CNI == "cilium" && cs.EKSAnywhere == "" {
		cs.CNIImage = ciliumAt(cs.Version)
	}
	c := m.AddCluster(cs)
	installAddons(c.Server, nil)
	return c
}

// healthySpec describes the i-th healthy cluster.
func healthySpec(i int) capisim.ClusterSpec {
	envs, regions := len(fleetEnvs), len(fleetRegions)
	env, region := fleetEnvs[i%envs], fleetRegions[(i+i/envs)%regions]
	cs := capisim.ClusterSpec{
		Name:         fmt.Sprintf("%s-%s-%d", env, region, i/(envs*regions)+1),
		Version:      fleetVersions[i%len(fleetVersions)],
		Labels:       map[string]string{"team": fleetTeams[i/2%len(fleetTeams)], "env": env, "region": region},
		ControlPlane: 3,
		Workers:      []capisim.Pool{{Name: "general", Replicas: 3}},
		CNI:          fleetCNIs[i%len(fleetCNIs)],
	}
	switch {
	case i == 0:
		cs.Workers = []capisim.Pool{{Name: "general", Replicas: 5}, {Name: "memory", Replicas: 4}}
	case i == 4: // it is in the demo's rollout, which takes its images from the catalog
		cs.Image = ami(cs.Version, newBuild)
	case i%5 == 0:
		cs.Workers = append(cs.Workers, capisim.Pool{Name: "memory", Replicas: 2})
	}
	return cs
}
