package sandbox

import (
	"cmp"
	"encoding/pem"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	eksActive   = "ACTIVE"
	eksUpdating = "UPDATING"

	addressesNeeded = 5 // in each subnet, to update the control plane
)

type eksDescription struct {
	Name      string            `json:"name"`
	ARN       string            `json:"arn"`
	CreatedAt float64           `json:"createdAt"`
	Version   string            `json:"version"`
	Status    string            `json:"status"`
	Endpoint  string            `json:"endpoint,omitzero"`
	Authority map[string][]byte `json:"certificateAuthority"`
	Network   eksNetwork        `json:"resourcesVpcConfig"`
	Access    map[string]string `json:"accessConfig"`
	Compute   map[string]bool   `json:"computeConfig"`
	Policy    map[string]string `json:"upgradePolicy"`
	Tags      map[string]string `json:"tags,omitzero"`
}

type eksNetwork struct {
	VPCID       string   `json:"vpcId"`
	Subnets     []string `json:"subnetIds,omitzero"`
	Group       string   `json:"clusterSecurityGroupId"`
	Public      bool     `json:"endpointPublicAccess"`
	Private     bool     `json:"endpointPrivateAccess"`
	PublicCIDRs []string `json:"publicAccessCidrs"`
}

func (c *EKSCluster) describe(eksRequest) (reply, error) {
	arn := c.VPC.region.arn("eks", "cluster/"+c.Name)
	group := "sg-0" + strings.ReplaceAll(string(key{name: arn}.uid()), "-", "")[:16]
	return jsonReply(map[string]eksDescription{"cluster": {
		Name: c.Name, ARN: arn, CreatedAt: epoch(c.created), Version: c.version, Status: c.status, Endpoint: c.endpoint,
		Authority: map[string][]byte{"data": c.ca},
		Network:   eksNetwork{c.VPC.ID, c.VPC.subnets, group, !c.private, true, c.publicCIDRs},
		Access:    map[string]string{"authenticationMode": "API_AND_CONFIG_MAP"},
		Compute:   map[string]bool{"enabled": len(c.unmanagedNodes(AutoMode)) > 0},
		Policy:    map[string]string{"supportType": cmp.Or(c.spec.SupportType, "EXTENDED")},
		Tags:      c.spec.Tags,
	}}), nil
}

func (c *EKSCluster) updateClusterVersion(r eksRequest) (reply, error) {
	return c.submit(EKSResource{}, r.eksInput, c.beginCluster)
}

func (c *EKSCluster) beginCluster(u *eksUpdate, in eksInput) error {
	u.Type, u.Target, u.params = "VersionUpdate", in.Version, []eksParam{{"Version", in.Version}}
	if !c.aws.offers(in.Version) {
		return eksInvalid("unsupported Kubernetes version %s", in.Version)
	}
	switch minorOf(in.Version) - minorOf(c.version) {
	case 1:
	case -1:
		u.Type = "VersionRollback"
	case 0:
		return eksInvalid("Cluster is already at the desired configuration with version: %s", c.version)
	default:
		return eksInvalid("Unsupported Kubernetes minor version update from %s to %s", c.version, in.Version)
	}

	if c.insights.block() && !in.Force {
		return eksError{badRequest("InvalidStateException"), "Upgrade readiness issues detected. List the insights, or pass the force flag"}
	}

	c.run(func(age int) bool {
		switch age {
		case 2:
			c.status = eksUpdating
		case 4:
			if problem := c.controlPlaneProblem(u); problem != nil {
				u.fail(*problem)
				c.status = eksActive
				return true
			}
			c.version = in.Version
		case 5:
			u.Status = updateSuccessful
		case 6:
			c.status = eksActive
			c.Server.version.Store(version.MustParse(eksBuild(in.Version)))
			c.run(c.driftUnmanaged)
			return true
		}
		return false
	})
	return nil
}

// controlPlaneProblem returns nil if the update can succeed.
func (c *EKSCluster) controlPlaneProblem(u *eksUpdate) *eksProblem {
	if u.doom != "" {
		return new(u.doomed(c.Name))
	}
	for _, id := range c.VPC.subnets {
		switch subnet := c.VPC.region.find(id); {
		case subnet == nil:
			return &eksProblem{"SubnetNotFound", "The subnet ID '" + id + "' does not exist", []string{id}}
		case *subnet.ec2.Free < addressesNeeded:
			return &eksProblem{"InsufficientFreeAddresses", "Provided subnets need at least 5 free IP addresses each", []string{id}}
		}
	}
	return nil
}

// Version returns the control plane's version as DescribeCluster gives it.
func (c *EKSCluster) Version() (v string) {
	c.aws.locked(func() { v = c.version })
	return v
}

// SetTags replaces the cluster's tags.
func (c *EKSCluster) SetTags(tags map[string]string) { c.aws.locked(func() { c.spec.Tags = tags }) }

// RevokeAccess makes the API server answer every EKS token with a 401, as it does without an access entry.
func (c *EKSCluster) RevokeAccess(on bool) {
	login := &eksLogin{aws: c.aws, cluster: c.Name, region: c.VPC.region.region}
	if on {
		login = nil
	}
	c.access.locked(func() { c.access.eks = login })
}

// SetPrivate changes only the description. SetFault gives the silence that goes with it.
func (c *EKSCluster) SetPrivate(on bool) { c.aws.locked(func() { c.private = on }) }

// SetPublicCIDRs changes only the description, too.
func (c *EKSCluster) SetPublicCIDRs(cidrs ...string) {
	c.aws.locked(func() { c.publicCIDRs = slices.Clone(cidrs) })
}

// SetStaleCA has DescribeCluster give an authority that the API server does not use.
// To a client that kept it, switching this off looks like a rotation.
func (c *EKSCluster) SetStaleCA(on bool) {
	ca := c.aws.sandbox.ca
	if on {
		ca = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(selfSigned()).Certificate[0]})
	}
	c.aws.locked(func() { c.ca = ca })
}
