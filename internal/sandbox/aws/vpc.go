package awssim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// VPCSpec describes a VPC to add.
type VPCSpec struct {
	Name string            // its Name tag; empty means none
	CIDR string            // IPv4; empty means 10.0.0.0/16
	Tags map[string]string // nil means the four tags of a VPC that is free to claim
	Bare bool              // it has no subnets and no security groups
}

// VPC is a simulated VPC.
type VPC struct {
	ID            string
	PublicSubnets []string
	CallsGroup    string

	Region  *Region
	block   netip.Prefix
	subnets []string
}

// FreeTags returns the tags of a VPC that is free to claim.
func FreeTags() map[string]string {
	return map[string]string{"Available": "true", "CloudClusterID": "none", "CloudClusterOwner": "none", "CloudSecondaryClusterID": "none"}
}

// AddVPC adds a VPC. Unless it is bare, it has two private and two public subnets, and
// master, worker and calls groups. The same calls always give the same IDs.
func (r *Region) AddVPC(vs VPCSpec) *VPC {
	r.aws.mu.Lock()
	defer r.aws.mu.Unlock()
	v := &VPC{ID: r.newID(awsVPC), Region: r, block: netip.MustParsePrefix(cmp.Or(vs.CIDR, "10.0.0.0/16"))}
	tags := maps.Clone(vs.Tags)
	if tags == nil {
		tags = FreeTags()
	}
	if vs.Name != "" {
		tags["Name"] = vs.Name
	}
	cidr := v.block.String()
	v.add(awsVPC, v.ID, tags).ec2 = ec2Item{State: "available", CIDR: cidr, Blocks: []ec2Block{{cidr, "associated"}}}
	if !vs.Bare {
		v.addSubnets()
		v.addGroups(cmp.Or(vs.Name, v.ID))
	}
	return v
}

func (v *VPC) add(kind, id string, tags map[string]string) *resource {
	res := &resource{kind: kind, id: id, vpc: v, tags: newTagHistory(tags)}
	v.Region.resources = append(v.Region.resources, res)
	return res
}

// address returns the VPC's n-th address.
func (v *VPC) address(n uint32) netip.Addr {
	first := binary.BigEndian.Uint32(v.block.Addr().AsSlice())
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+n)))
}

func (v *VPC) addSubnets() {
	bits := v.block.Bits() + 2
	size, offset := uint32(1)<<(32-bits), uint32(0)
	for i, kind := range []string{"private", "private", "public", "public"} {
		id := v.Region.newID(awsSubnet)
		v.add(awsSubnet, id, map[string]string{"SubnetType": kind}).ec2 = ec2Item{
			SubnetID: id,
			State:    "available",
			CIDR:     netip.PrefixFrom(v.address(offset), bits).String(),
			Zone:     v.Region.region + []string{"a", "b"}[i%2],
			Free:     new((size - 5) - offset/32), // AWS reserves five addresses, and some others are in use
		}
		offset += size
		if v.subnets = append(v.subnets, id); kind == "public" {
			v.PublicSubnets = append(v.PublicSubnets, id)
		}
	}
}

func (v *VPC) addGroups(prefix string) {
	for _, nodeType := range []string{"master", "worker", "calls"} {
		id := v.Region.newID(awsGroup)
		v.add(awsGroup, id, map[string]string{"NodeType": nodeType}).ec2 = ec2Item{GroupID: id, GroupName: prefix + "-" + nodeType}
		if nodeType == "calls" {
			v.CallsGroup = id
		}
	}
}

func (v *VPC) addInstance(tags map[string]string) {
	id := v.Region.newID(awsInstance)
	v.add(awsInstance, id, tags).ec2 = ec2Item{InstanceID: id, InstanceState: "running"}
}

// AddEKS adds a cluster that the EKS API lists, with its network interface and an instance.
// It has no groups or add-ons and cannot be updated: use Region.AddEKSCluster for that.
func (v *VPC) AddEKS(name, endpoint string) {
	v.AddSharedEKS(name)
	c := newEKSCluster(EKSSpec{Name: name, VPC: v})
	c.endpoint = endpoint
	v.Region.aws.locked(func() { v.add(awsEKS, name, nil).eks = c })
}

// AddSharedEKS adds another account's EKS cluster. Only a network interface and an instance show that it exists.
func (v *VPC) AddSharedEKS(name string) {
	v.Region.aws.locked(func() {
		id := v.Region.newID(awsInterface)
		v.add(awsInterface, id, nil).ec2 = ec2Item{InterfaceID: id, Description: "Amazon EKS " + name}
		v.addInstance(map[string]string{"aws:eks:cluster-name": name, "kubernetes.io/cluster/" + name: "owned"})
	})
}

// AddKops adds the instances of a cluster that kops built.
func (v *VPC) AddKops(name string) {
	v.Region.aws.locked(func() {
		for _, role := range []string{"control-plane", "node"} {
			v.addInstance(map[string]string{
				"KubernetesCluster": name, "kubernetes.io/cluster/" + name: "owned",
				"kops.k8s.io/instancegroup": role + "s", "k8s.io/role/" + role: "1",
			})
		}
	})
}

// AddDatabase adds a shared RDS cluster. pgbouncer's type is "multitenant-rds-dbproxy".
func (v *VPC) AddDatabase(id, databaseType string) {
	v.Region.aws.locked(func() {
		v.add(awsDatabase, v.Region.arn("rds", "cluster:"+id), map[string]string{
			"VpcID": v.ID, "DatabaseType": databaseType, "MultitenantDatabaseID": id, "Counter": "0",
			"MattermostCloudInstallationDatabase": "PostgreSQL/Aurora", "Purpose": "provisioning", "Owner": "cloud-team", "Terraform": "true",
		})
	})
}

// AddBucket adds the S3 bucket that bifrost fronts.
func (v *VPC) AddBucket(env string) {
	arn := fmt.Sprintf("arn:aws:s3:::mattermost-cloud-%s-provisioning-%s", env, v.ID)
	v.Region.aws.locked(func() { v.add(awsBucket, arn, map[string]string{"VpcID": v.ID, "Filestore": "Multitenant"}) })
}

// Subnets returns the IDs of the VPC's original subnets, which its EKS clusters use.
func (v *VPC) Subnets() []string { return slices.Clone(v.subnets) }

// SetFreeAddresses sets how many addresses a subnet has left.
func (v *VPC) SetFreeAddresses(subnet string, n uint32) {
	v.Region.aws.locked(func() { v.Region.find(subnet).ec2.Free = &n })
}

// RemoveSubnet deletes a subnet. EKS clusters still list it.
func (v *VPC) RemoveSubnet(subnet string) {
	r := v.Region
	r.aws.locked(func() { r.resources = sim.Filter(r.resources, func(res *resource) bool { return res.id != subnet }) })
}

// Delete removes the VPC and all that was added to it.
func (v *VPC) Delete() {
	r := v.Region
	r.aws.locked(func() { r.resources = sim.Filter(r.resources, func(res *resource) bool { return res.vpc != v }) })
}

// AllTags returns a copy of the tags of the VPC, its subnets and its groups, by ID, with no lag.
func (v *VPC) AllTags() map[string]map[string]string {
	v.Region.aws.mu.Lock()
	defer v.Region.aws.mu.Unlock()
	all := map[string]map[string]string{}
	for _, res := range v.Region.resources {
		if res.vpc == v && slices.Contains([]string{awsVPC, awsSubnet, awsGroup}, res.kind) {
			all[res.id] = res.tags.latest()
		}
	}
	return all
}

// NodeSpec describes the i-th Node in the VPC, named after its address as on EKS.
func (v *VPC) NodeSpec(i uint32, version string, ready bool) kubesim.NodeSpec {
	address := v.address(20 + 37*i).String()
	name := "ip-" + strings.ReplaceAll(address, ".", "-") + "." + v.Region.region + ".compute.internal"
	return kubesim.NodeSpec{Name: name, Version: version, Address: address, Ready: ready}
}
