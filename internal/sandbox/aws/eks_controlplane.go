package awssim

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const (
	eksActive   = "ACTIVE"
	eksUpdating = "UPDATING"

	addressesNeeded = 5 // free addresses in each subnet, to update the control plane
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
	arn := c.VPC.Region.arn("eks", "cluster/"+c.Name)
	group := "sg-0" + strings.ReplaceAll(string(k8s.Key{Name: arn}.UID()), "-", "")[:16]
	return jsonReply(map[string]eksDescription{"cluster": {
		Name: c.Name, ARN: arn, CreatedAt: epochSeconds(c.created), Version: c.version, Status: c.status, Endpoint: c.endpoint,
		Authority: map[string][]byte{"data": c.ca},
		Network:   eksNetwork{c.VPC.ID, c.VPC.subnets, group, !c.private, true, c.publicCIDRs},
		Access:    map[string]string{"authenticationMode": "API_AND_CONFIG_MAP"},
		Compute:   map[string]bool{"enabled": len(c.unmanagedNodes(AutoMode)) > 0},
		Policy:    map[string]string{"supportType": cmp.Or(c.spec.SupportType, "EXTENDED")},
		Tags:      c.spec.Tags,
	}}), nil
}

func (c *EKSCluster) updateClusterVersion(r eksRequest) (reply, error) {
	return c.submit(EKSResource{}, r.input.eksInput, c.beginCluster)
}

func (c *EKSCluster) beginCluster(u *eksUpdate, in eksInput) error {
	u.Type, u.Target, u.params = "VersionUpdate", in.Version, []eksParam{{"Version", in.Version}}
	if !c.aws.supportsVersion(in.Version) {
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

	if c.insights.blockUpgrade() && !in.Force {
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
			c.KubeVersion.Store(version.MustParse(EKSBuild(in.Version)))
			c.run(c.driftUnmanaged)
			return true
		}
		return false
	})
	return nil
}

// controlPlaneProblem returns nil if the update can succeed.
func (c *EKSCluster) controlPlaneProblem(u *eksUpdate) *updateError {
	if u.failCode != "" {
		return new(u.injectedError(c.Name))
	}
	for _, id := range c.VPC.subnets {
		switch subnet := c.VPC.Region.find(id); {
		case subnet == nil:
			return &updateError{"SubnetNotFound", "The subnet ID '" + id + "' does not exist", []string{id}}
		case *subnet.ec2.Free < addressesNeeded:
			return &updateError{"InsufficientFreeAddresses", "Provided subnets need at least 5 free IP addresses each", []string{id}}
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
	c.AcceptTokens(func(ctx context.Context, token string) bool {
		return !on && eksLogin{aws: c.aws, cluster: c.Name, region: c.VPC.Region.region}.accepts(ctx, token)
	})
}

// SetPrivate changes only what DescribeCluster says. Use SetFault to make the endpoint unreachable too.
func (c *EKSCluster) SetPrivate(on bool) { c.aws.locked(func() { c.private = on }) }

// MakePrivate describes the endpoint as private, and moves it to another host and port.
func (c *EKSCluster) MakePrivate(address string) {
	c.aws.locked(func() { c.private, c.endpoint = true, strings.Replace(c.Endpoint(), c.aws.host.Address, address, 1) })
}

// SetPublicCIDRs changes only what DescribeCluster says.
func (c *EKSCluster) SetPublicCIDRs(cidrs ...string) {
	c.aws.locked(func() { c.publicCIDRs = slices.Clone(cidrs) })
}

// SetStaleCA makes DescribeCluster return a CA that the API server does not use.
// To a client that cached that CA, switching this off looks like a rotation.
func (c *EKSCluster) SetStaleCA(on bool) {
	ca := c.aws.host.CA
	if on {
		_, other, err := sim.SelfSigned()
		ca = sim.Must(other, err)
	}
	c.aws.locked(func() { c.ca = ca })
}
