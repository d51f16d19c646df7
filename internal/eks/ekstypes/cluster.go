// Package ekstypes holds what Slipway stores of an EKS cluster, and the request fields for one.
// It does no I/O, so the pages and the API routes that are about EKS may use it.
package ekstypes

import (
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Kind is the kind of a cluster that is upgraded through the EKS API.
const Kind fleet.Kind = "eks"

// DefaultExtendedRate is what extended support adds to the price of a cluster, in US dollars an hour.
const DefaultExtendedRate = 0.50

// Cluster is a cluster as Amazon EKS describes it.
type Cluster struct {
	fleet.HostedCluster
	Details
}

// Details are stored as the DriverData of a hosted cluster.
type Details struct {
	Status         string         `json:"status,omitempty"` // it lags, so it is only displayed
	AutoMode       bool           `json:"autoMode,omitempty"`
	EndpointAccess EndpointAccess `json:"door,omitzero"`

	// A listing of a whole region leaves these empty.
	Groups []NodeGroup `json:"groups,omitempty"`
	Addons []string    `json:"addons,omitempty"`
}

// Decode reads the details of a hosted cluster.
func Decode(h fleet.HostedCluster) Cluster {
	c := Cluster{HostedCluster: h}
	_ = json.Unmarshal(h.DriverData, &c.Details) // Encode wrote it, or the query left it out
	return c
}

// Encode returns the cluster as Slipway stores it.
func (c Cluster) Encode() fleet.HostedCluster {
	c.Kind = Kind
	c.DriverData, _ = json.Marshal(c.Details) // plain values cannot fail
	return c.HostedCluster
}

// EndpointAccess says who may reach a cluster's API server, and how they authenticate.
type EndpointAccess struct {
	Private       bool     `json:"private,omitempty"`     // it has no public endpoint
	PublicCIDRs   []string `json:"publicCidrs,omitempty"` // none if it is open to all
	SecurityGroup string   `json:"securityGroup,omitempty"`
	ConfigMapOnly bool     `json:"configMapOnly,omitempty"` // it uses aws-auth, and no access entries
}

// NodeGroupKind is the kind of a managed node group in a plan.
const NodeGroupKind = "Nodegroup"

// NodeGroup is a managed node group.
type NodeGroup struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	AMIType string `json:"amiType"`
	Size    int    `json:"size"`

	LaunchTemplate        string `json:"launchTemplate,omitempty"`
	LaunchTemplateVersion string `json:"launchTemplateVersion,omitempty"`

	Release string `json:"release,omitempty"` // its releaseVersion, which for a custom AMI is the AMI's ID
	AMIName string `json:"amiName,omitempty"` // of a custom AMI, if Slipway may read it
	Arch    string `json:"arch,omitempty"`    // as in amd64; empty if it is not known

	// Recommended is the release that SSM recommends for its minor and AMI type. If it is empty, ReleaseProblem says why.
	Recommended    string    `json:"recommended,omitempty"`
	RecommendedAt  time.Time `json:"recommendedAt,omitzero"`
	ReleaseProblem string    `json:"releaseProblem,omitempty"`
}

// Custom reports whether the group's launch template names its AMI, so that only a new template version upgrades it.
func (g NodeGroup) Custom() bool { return g.AMIType == "CUSTOM" }

var clusterName = regexp.MustCompile(`^([0-9A-Za-z][\w-]{0,99})?$`)

// CleanName trims and validates the name of an EKS cluster. Names are case-sensitive.
func CleanName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if !clusterName.MatchString(name) {
		return "", fault.Errorf(fault.Invalid, "%q is not the name of an EKS cluster: it has at most 100 letters, digits and _ -", display.Sanitize(typed))
	}
	return name, nil
}
