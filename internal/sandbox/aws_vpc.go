package sandbox

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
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

	region  *Region
	block   netip.Prefix
	subnets []string
}

func freeTags() map[string]string {
	return map[string]string{"Available": "true", "CloudClusterID": "none", "CloudClusterOwner": "none", "CloudSecondaryClusterID": "none"}
}

// AddVPC adds a VPC. Unless it is bare, it has two private and two public subnets, and
// master, worker and calls groups. The same calls always give the same IDs.
func (r *Region) AddVPC(vs VPCSpec) *VPC {
	r.aws.mu.Lock()
	defer r.aws.mu.Unlock()
	v := &VPC{ID: r.newID(awsVPC), region: r, block: netip.MustParsePrefix(cmp.Or(vs.CIDR, "10.0.0.0/16"))}
	tags := maps.Clone(vs.Tags)
	if tags == nil {
		tags = freeTags()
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
	v.region.resources = append(v.region.resources, res)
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
		id := v.region.newID(awsSubnet)
		v.add(awsSubnet, id, map[string]string{"SubnetType": kind}).ec2 = ec2Item{
			SubnetID: id,
			State:    "available",
			CIDR:     netip.PrefixFrom(v.address(offset), bits).String(),
			Zone:     v.region.region + []string{"a", "b"}[i%2],
			Free:     new((size - 5) - offset/32), // AWS keeps five, and some of the rest are in use
		}
		offset += size
		if v.subnets = append(v.subnets, id); kind == "public" {
			v.PublicSubnets = append(v.PublicSubnets, id)
		}
	}
}

func (v *VPC) addGroups(prefix string) {
	for _, nodeType := range []string{"master", "worker", "calls"} {
		id := v.region.newID(awsGroup)
		v.add(awsGroup, id, map[string]string{"NodeType": nodeType}).ec2 = ec2Item{GroupID: id, GroupName: prefix + "-" + nodeType}
		if nodeType == "calls" {
			v.CallsGroup = id
		}
	}
}

func (v *VPC) addInstance(tags map[string]string) {
	id := v.region.newID(awsInstance)
	v.add(awsInstance, id, tags).ec2 = ec2Item{InstanceID: id, InstanceState: "running"}
}

// AddEKS adds a cluster that the EKS API lists, and the traces that it leaves in EC2.
// It has no groups or add-ons and takes no update: Region.AddEKSCluster adds one that does.
func (v *VPC) AddEKS(name, endpoint string) {
	v.AddSharedEKS(name)
	c := newEKSCluster(EKSSpec{Name: name, VPC: v})
	c.endpoint = endpoint
	v.region.aws.locked(func() { v.add(awsEKS, name, nil).eks = c })
}

// AddSharedEKS adds another account's EKS cluster, which only an interface and an instance give away.
func (v *VPC) AddSharedEKS(name string) {
	v.region.aws.locked(func() {
		id := v.region.newID(awsInterface)
		v.add(awsInterface, id, nil).ec2 = ec2Item{InterfaceID: id, Description: "Amazon EKS " + name}
		v.addInstance(map[string]string{"aws:eks:cluster-name": name, "kubernetes.io/cluster/" + name: "owned"})
	})
}

// AddKops adds the instances of a cluster that kops built.
func (v *VPC) AddKops(name string) {
	v.region.aws.locked(func() {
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
	v.region.aws.locked(func() {
		v.add(awsDatabase, v.region.arn("rds", "cluster:"+id), map[string]string{
			"VpcID": v.ID, "DatabaseType": databaseType, "MultitenantDatabaseID": id, "Counter": "0",
			"MattermostCloudInstallationDatabase": "PostgreSQL/Aurora", "Purpose": "provisioning", "Owner": "cloud-team", "Terraform": "true",
		})
	})
}

// AddBucket adds the S3 bucket that bifrost fronts.
func (v *VPC) AddBucket(env string) {
	arn := fmt.Sprintf("arn:aws:s3:::mattermost-cloud-%s-provisioning-%s", env, v.ID)
	v.region.aws.locked(func() { v.add(awsBucket, arn, map[string]string{"VpcID": v.ID, "Filestore": "Multitenant"}) })
}

// Subnets returns the IDs of the subnets that the VPC was made with, which are its EKS clusters' too.
func (v *VPC) Subnets() []string { return slices.Clone(v.subnets) }

// SetFreeAddresses sets how many addresses a subnet has left.
func (v *VPC) SetFreeAddresses(subnet string, n uint32) {
	v.region.aws.locked(func() { v.region.find(subnet).ec2.Free = &n })
}

// RemoveSubnet deletes a subnet. EKS clusters go on naming it.
func (v *VPC) RemoveSubnet(subnet string) {
	r := v.region
	r.aws.locked(func() { r.resources = r.where(func(res *resource) bool { return res.id != subnet }) })
}

// Delete removes the VPC and all that was added to it.
func (v *VPC) Delete() {
	r := v.region
	r.aws.locked(func() { r.resources = r.where(func(res *resource) bool { return res.vpc != v }) })
}

// AllTags returns a copy of the tags of the VPC, its subnets and its groups, by ID, with no lag.
func (v *VPC) AllTags() map[string]map[string]string {
	v.region.aws.mu.Lock()
	defer v.region.aws.mu.Unlock()
	all := map[string]map[string]string{}
	for _, res := range v.region.resources {
		if res.vpc == v && slices.Contains([]string{awsVPC, awsSubnet, awsGroup}, res.kind) {
			all[res.id] = res.tags.truth()
		}
	}
	return all
}
