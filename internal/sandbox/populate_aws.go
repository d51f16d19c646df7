package sandbox

import (
	"fmt"
	"maps"
	"strings"
	"time"
)

// External is a cluster that another tool built, with its kubeconfig in Secrets Manager.
type External struct {
	Name, SecretName  string
	Labels            map[string]string
	AccountID, Region string // of the secret and the VPC
	VPC               *VPC   // nil if it claims none

	Secondary, AllowInstallations bool
}

const oldKubelet = "v1.30.14-eks-3abbec1"

var (
	homeEU    = place{DefaultAccountID, "eu-west-1"}
	homeUS    = place{DefaultAccountID, "us-east-1"}
	partnerEU = place{"222222222222", "eu-west-1"}
)

// externalSpec describes a healthy EKS cluster with a VPC to itself, and how this one differs.
type externalSpec struct {
	name      string
	at        place
	role      string // to sign in with
	secondary bool   // another provisioner's cluster holds its VPC
	onPremise bool   // it has a token, no VPC and no installations
	affect    func(*Server, *VPC)
}

// externals has first the one that the smallest fleet shows.
var externals = []externalSpec{
	{name: "chat-prod-us", at: homeUS, affect: func(s *Server, _ *VPC) { s.store.remove(key{kindDeployment, "bifrost", "bifrost"}) }},
	{name: "chat-prod-eu", at: homeEU, role: "arn:aws:iam::" + DefaultAccountID + ":role/eks-viewer"},
	{name: "partner-prod-eu", at: partnerEU, affect: func(s *Server, _ *VPC) { s.Deploy("pgbouncer", "pgbouncer", 2, 0) }},
	{name: "chat-staging-eu", at: homeEU, secondary: true, affect: func(s *Server, v *VPC) {
		s.SetNode(v.node(0, eksBuild("1.33"), false))
		s.SetNode(v.node(1, oldKubelet, true))
	}},
	{name: "tools-eu-1", at: homeEU, onPremise: true, affect: func(s *Server, _ *VPC) { s.ExpireAt(time.Now().AddDate(0, 0, 12)) }},
	{name: "calls-prod-us", at: homeUS, affect: func(s *Server, _ *VPC) { s.Forbid("deployments") }},
}

// populateAWS adds the first n externals, and VPCs in every state that the product can explain.
func (s *Sandbox) populateAWS(n int) (added []External) {
	s.aws.SetLag(2 * time.Second)
	s.aws.SetThrottle(15)
	blocks := 0
	addVPC := func(at place, vs VPCSpec) *VPC {
		blocks++
		vs.CIDR = fmt.Sprintf("10.%d.0.0/16", 10*blocks)
		return s.aws.Region(at.accountID, at.region).AddVPC(vs)
	}
	forKops := freeTags()
	forKops["CloudClusterType"] = "kops"

	addVPC(homeEU, VPCSpec{Name: "pool-eu-1"})
	addVPC(partnerEU, VPCSpec{Name: "partner-pool-eu-1"})
	addVPC(homeUS, VPCSpec{Name: "pool-kops-us-1", Tags: forKops})
	occupied := addVPC(homeEU, VPCSpec{Name: "pool-kops-eu-1", Tags: forKops})
	occupied.region.AddEKSCluster(EKSSpec{Name: "analytics", VPC: occupied})
	addVPC(homeUS, VPCSpec{Name: "legacy-us", Tags: heldBy("8fjq3kx7w1bzmr5tnc9yd4hgoe")}).AddKops("8fjq3kx7w1bzmr5tnc9yd4hgoe-kops.k8s.local")
	addVPC(homeEU, VPCSpec{Name: "office-eu", Tags: map[string]string{}})
	addVPC(partnerEU, VPCSpec{Name: "partner-new-eu", Bare: true})

	for i, es := range externals {
		var vpc *VPC
		switch {
		case es.secondary:
			vpc = addVPC(es.at, VPCSpec{Name: es.name, Tags: heldBy("c6wn1ty9pjd4zr8mkx3ubq7sea")})
		case !es.onPremise:
			vpc = addVPC(es.at, VPCSpec{Name: es.name})
		}
		if i < n {
			added = append(added, s.addExternal(es, vpc))
		}
	}
	return added
}

// labelsOf reads a name of the form team-env-region.
func labelsOf(name string) map[string]string {
	words := strings.Split(name, "-")
	return map[string]string{"team": words[0], "env": words[1], "region": words[2]}
}

// heldBy returns the tags of a VPC that another provisioner has claimed.
func heldBy(clusterID string) map[string]string {
	tags := freeTags()
	maps.Copy(tags, map[string]string{"Available": "false", "CloudClusterID": clusterID, "CloudClusterOwner": "mattermost-cloud"})
	return tags
}

func (s *Sandbox) addExternal(es externalSpec, vpc *VPC) External {
	var server *Server
	if es.onPremise {
		server = s.AddStandalone(es.name, "v1.33.5", 3)
	} else {
		server = addEKS(es.name, vpc)
	}
	if es.affect != nil {
		es.affect(server, vpc)
	}
	kubeconfig := server.Kubeconfig()
	if !es.onPremise {
		kubeconfig = server.EKSKubeconfig(es.name, es.at.region, es.role)
	}
	labels := labelsOf(es.name)
	if es.onPremise { // its name has no environment
		labels["env"], labels["region"] = "tools", "eu"
	}
	secretName := "kubeconfig-" + es.name
	s.aws.Region(es.at.accountID, es.at.region).PutSecret(secretName, string(kubeconfig))
	return External{
		Name: es.name, Labels: labels, SecretName: secretName, AccountID: es.at.accountID, Region: es.at.region,
		VPC: vpc, Secondary: es.secondary, AllowInstallations: !es.onPremise,
	}
}

// addEKS adds a healthy cluster to a VPC, with all that installations depend on.
func addEKS(name string, vpc *VPC) *Server {
	server := vpc.region.AddEKSCluster(EKSSpec{Name: name, VPC: vpc, Groups: []EKSGroup{{Name: "general", Nodes: 4}}}).Server
	for _, utility := range []string{"mattermost-operator", "pgbouncer", "bifrost"} {
		server.Deploy(utility, utility, 2, 2)
	}
	vpc.AddDatabase(name+"-shared", "multitenant-rds")
	vpc.AddDatabase(name+"-pooled", "multitenant-rds-dbproxy")
	vpc.AddBucket(strings.Split(name, "-")[1])
	return server
}

// node describes the i-th Node in the VPC, named after its address as on EKS.
func (v *VPC) node(i uint32, version string, ready bool) NodeSpec {
	address := v.address(20 + 37*i).String()
	name := "ip-" + strings.ReplaceAll(address, ".", "-") + "." + v.region.region + ".compute.internal"
	return NodeSpec{Name: name, Version: version, Address: address, Ready: ready}
}

// drift marks the VPC as free, and takes the clusters' tags off a subnet.
func (v *VPC) drift() {
	v.region.SetTags(v.ID, map[string]string{"Available": "true"})
	subnet := v.PublicSubnets[0]
	for key := range v.AllTags()[subnet] {
		if strings.HasPrefix(key, "kubernetes.io/cluster/") {
			v.region.SetTags(subnet, map[string]string{key: ""})
		}
	}
}
