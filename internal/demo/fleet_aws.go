package demo

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

const outdatedKubelet = "v1.30.14-eks-3abbec1"

type location struct{ accountID, region string }

// scope names a location as the demo's config does.
func (l location) scope() fleet.Scope {
	if l.accountID == awssim.DefaultAccountID {
		return fleet.Scope{Account: fleet.DefaultAccount, Region: l.region}
	}
	return fleet.Scope{Account: partnerAccount, Region: l.region}
}

var (
	homeEU    = location{awssim.DefaultAccountID, "eu-west-1"}
	homeUS    = location{awssim.DefaultAccountID, "us-east-1"}
	partnerEU = location{"222222222222", "eu-west-1"}
)

// externalSpec describes an external cluster. By default it is a healthy EKS cluster with its own VPC.
type externalSpec struct {
	name      string
	at        location
	role      string // to sign in with
	secondary bool   // another provisioner's cluster holds its VPC
	onPremise bool   // it has a token, no VPC and no installations
	setUp     func(*kubesim.Server, *awssim.VPC)
}

// externals are in order of priority: the smallest fleet has only the first.
var externals = []externalSpec{
	{name: "chat-prod-us", at: homeUS, setUp: func(s *kubesim.Server, _ *awssim.VPC) { s.Delete("Deployment", "bifrost", "bifrost") }},
	{name: "chat-prod-eu", at: homeEU, role: "arn:aws:iam::" + awssim.DefaultAccountID + ":role/eks-viewer"},
	{name: "partner-prod-eu", at: partnerEU, setUp: func(s *kubesim.Server, _ *awssim.VPC) { s.Deploy("pgbouncer", "pgbouncer", 2, 0) }},
	{name: "chat-staging-eu", at: homeEU, secondary: true, setUp: func(s *kubesim.Server, v *awssim.VPC) {
		s.SetNode(v.NodeSpec(0, awssim.EKSBuild("1.33"), false))
		s.SetNode(v.NodeSpec(1, outdatedKubelet, true))
	}},
	{name: "tools-eu-1", at: homeEU, onPremise: true, setUp: func(s *kubesim.Server, _ *awssim.VPC) { s.ExpireAt(time.Now().AddDate(0, 0, 12)) }},
	{name: "calls-prod-us", at: homeUS, setUp: func(s *kubesim.Server, _ *awssim.VPC) { s.Forbid("deployments") }},
}

// populateAWS adds the first n externals, and VPCs in every state that the product can explain.
func populateAWS(s *sandbox.Sandbox, f *Fleet, n int) {
	s.AWS().SetLag(2 * time.Second)
	s.AWS().SetThrottle(15)
	blocks := 0
	addVPC := func(at location, vs awssim.VPCSpec) *awssim.VPC {
		blocks++
		vs.CIDR = fmt.Sprintf("10.%d.0.0/16", 10*blocks)
		return s.AWS().Region(at.accountID, at.region).AddVPC(vs)
	}
	forKops := awssim.FreeTags()
	forKops["CloudClusterType"] = "kops"

	addVPC(homeEU, awssim.VPCSpec{Name: "pool-eu-1"})
	addVPC(partnerEU, awssim.VPCSpec{Name: "partner-pool-eu-1"})
	addVPC(homeUS, awssim.VPCSpec{Name: "pool-kops-us-1", Tags: forKops})
	occupied := addVPC(homeEU, awssim.VPCSpec{Name: "pool-kops-eu-1", Tags: forKops})
	occupied.Region.AddEKSCluster(awssim.EKSSpec{Name: "analytics", VPC: occupied})
	addVPC(homeUS, awssim.VPCSpec{Name: "legacy-us", Tags: heldBy("8fjq3kx7w1bzmr5tnc9yd4hgoe")}).AddKops("8fjq3kx7w1bzmr5tnc9yd4hgoe-kops.k8s.local")
	addVPC(homeEU, awssim.VPCSpec{Name: "office-eu", Tags: map[string]string{}})
	addVPC(partnerEU, awssim.VPCSpec{Name: "partner-new-eu", Bare: true})

	for i, es := range externals {
		var network *awssim.VPC
		switch {
		case es.secondary:
			network = addVPC(es.at, awssim.VPCSpec{Name: es.name, Tags: heldBy("c6wn1ty9pjd4zr8mkx3ubq7sea")})
		case !es.onPremise:
			network = addVPC(es.at, awssim.VPCSpec{Name: es.name})
		}
		if i < n {
			f.External = append(f.External, addExternal(s, es, network))
		}
		if i == 0 {
			f.Drift = func() { driftTags(network) }
		}
	}
}

// labelsOf derives labels from a name of the form team-env-region.
func labelsOf(name string) map[string]string {
	words := strings.Split(name, "-")
	return map[string]string{"team": words[0], "env": words[1], "region": words[2]}
}

// heldBy returns the tags of a VPC that another provisioner has claimed.
func heldBy(clusterID string) map[string]string {
	tags := awssim.FreeTags()
	maps.Copy(tags, map[string]string{"Available": "false", "CloudClusterID": clusterID, "CloudClusterOwner": "mattermost-cloud"})
	return tags
}

func addExternal(s *sandbox.Sandbox, es externalSpec, network *awssim.VPC) clusters.Import {
	var server *kubesim.Server
	if es.onPremise {
		server = s.AddStandalone(es.name, "v1.33.5", 3)
		installAddons(server, nil)
	} else {
		server = addEKS(es.name, network)
		installAddons(server, awsAddons)
	}
	if es.setUp != nil {
		es.setUp(server, network)
	}
	kubeconfig := server.Kubeconfig()
	if !es.onPremise {
		kubeconfig = s.AWS().EKSKubeconfig(server, es.name, es.at.region, es.role)
	}
	labels := labelsOf(es.name)
	if es.onPremise { // its name has no environment
		labels["env"], labels["region"] = "tools", "eu"
	}
	secretName := "kubeconfig-" + es.name
	s.AWS().Region(es.at.accountID, es.at.region).PutSecret(secretName, string(kubeconfig))
	in := clusters.Import{Name: es.name, Labels: labels, Access: fleet.Access{Scope: es.at.scope(), SecretName: secretName}}
	if !es.onPremise {
		in.Settings.AllowInstallations = true
		in.Claim = new(sim.Must(vpc.ParseClaimRequest(network.ID, es.at.scope(), es.secondary, "")))
	}
	return in
}

// addEKS adds a healthy cluster to a VPC, with the operator, proxies, databases and bucket that installations need.
func addEKS(name string, network *awssim.VPC) *kubesim.Server {
	server := network.Region.AddEKSCluster(awssim.EKSSpec{Name: name, VPC: network, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 4}}}).Server
	for _, utility := range []string{"mattermost-operator", "pgbouncer", "bifrost"} {
		server.Deploy(utility, utility, 2, 2)
	}
	network.AddDatabase(name+"-shared", "multitenant-rds")
	network.AddDatabase(name+"-pooled", "multitenant-rds-dbproxy")
	network.AddBucket(strings.Split(name, "-")[1])
	return server
}

// driftTags marks the VPC as free, and takes the clusters' tags off a subnet.
func driftTags(v *awssim.VPC) {
	v.Region.SetTags(v.ID, map[string]string{"Available": "true"})
	subnet := v.PublicSubnets[0]
	for key := range v.AllTags()[subnet] {
		if strings.HasPrefix(key, "kubernetes.io/cluster/") {
			v.Region.SetTags(subnet, map[string]string{key: ""})
		}
	}
}

// eksEntry describes one of the demo's EKS clusters. Its tags come from its name.
type eksEntry struct {
	at    location
	spec  awssim.EKSSpec
	setUp func(*Fleet, *awssim.EKSCluster)
	// behind gives its groups the release before the one that SSM recommends.
	behind bool
}

// eksEntries are in order of priority: a small fleet has only the first few.
var eksEntries = []eksEntry{
	{at: homeEU, spec: awssim.EKSSpec{Name: "api-prod-eu"}, behind: true},
	{at: homeUS, spec: awssim.EKSSpec{Name: "api-prod-us"}},
	{at: homeEU, spec: awssim.EKSSpec{Name: "api-staging-eu"}, behind: true},
	{at: partnerEU, spec: awssim.EKSSpec{Name: "portal-prod-eu"}},
	{at: homeUS, setUp: addFailingInsights, spec: awssim.EKSSpec{
		Name: "warehouse-prod-us", Version: "1.31",
		Groups: []awssim.EKSGroup{{Name: "general", Nodes: 3, AMIType: "AL2_x86_64"}, {Name: "memory", Nodes: 2}},
	}},
	{at: homeUS, setUp: func(_ *Fleet, c *awssim.EKSCluster) { c.AddTemplateVersion("hardened", "1.33") }, spec: awssim.EKSSpec{
		Name: "inference-prod-us", Version: "1.32", Nodes: map[awssim.NodeKind]int{awssim.Karpenter: 3, awssim.Fargate: 2}, Alias: "al2023@v20250610",
		Groups: []awssim.EKSGroup{{Name: "general", Nodes: 2}, {Name: "hardened", Nodes: 2, AMIType: "CUSTOM"}},
		Addons: []awssim.EKSAddon{{Name: "vpc-cni"}, {Name: "coredns"}, {Name: "kube-proxy"}, {Name: "aws-ebs-csi-driver"}},
	}},
	{at: homeEU, spec: awssim.EKSSpec{Name: "orders-prod-eu"}, setUp: func(f *Fleet, c *awssim.EKSCluster) { f.EKSBlocked = c }},
}

// eksToImport exist in AWS but are not imported, so that the user can find them.
var eksToImport = []eksEntry{
	{at: homeEU, spec: awssim.EKSSpec{Name: "mobile-dev-eu"}},
	{at: homeUS, spec: awssim.EKSSpec{Name: "mobile-staging-us", Version: "1.34"}},
	{at: partnerEU, spec: awssim.EKSSpec{Name: "portal-dev-eu"}},
}

func addFailingInsights(_ *Fleet, c *awssim.EKSCluster) {
	c.SetInsights(
		awssim.EKSInsight{Name: "Deprecated APIs removed in Kubernetes v1.32", Status: "ERROR", Reason: "Deprecated API usage detected within last 30 days and your cluster is on Kubernetes v1.31."},
		awssim.EKSInsight{Name: "Amazon Linux 2 compatibility", Status: "WARNING", Reason: "Amazon Linux 2 nodes detected. EKS publishes no AL2 AMIs after Kubernetes 1.32."},
	)
}

// populateEKS adds the first n eksEntries to the fleet, and creates eksToImport.
func populateEKS(s *sandbox.Sandbox, f *Fleet, n int, oldRelease string) {
	blocks := 200
	add := func(entry eksEntry) {
		blocks++
		region := s.AWS().Region(entry.at.accountID, entry.at.region)
		entry.spec.Tags = labelsOf(entry.spec.Name)
		entry.spec.VPC = region.AddVPC(awssim.VPCSpec{Name: entry.spec.Name, CIDR: fmt.Sprintf("10.%d.0.0/16", blocks), Tags: map[string]string{}})
		if entry.behind {
			entry.spec.Groups = []awssim.EKSGroup{{Name: "general", Nodes: 3, Release: oldRelease}, {Name: "memory", Nodes: 2, Release: oldRelease}}
		}
		c := region.AddEKSCluster(entry.spec)
		installAddons(c.Server, awsAddons)
		if entry.setUp != nil {
			entry.setUp(f, c)
		}
	}
	for _, entry := range eksEntries[:n] {
		add(entry)
		f.EKS = append(f.EKS, fleet.Access{Scope: entry.at.scope(), CloudName: entry.spec.Name})
	}
	for _, entry := range eksToImport {
		add(entry)
	}
}
