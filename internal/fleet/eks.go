package fleet

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// EKSCluster is a cluster as Amazon EKS describes it. The zero value stands for one that is not on EKS.
type EKSCluster struct {
	Scope          Scope             `json:"scope"` // with both fields set
	Name           string            `json:"name"`
	Version        string            `json:"version"` // the minor, as in "v1.33"
	Status         string            `json:"status"`  // it lags, so it is only ever shown
	Endpoint       string            `json:"endpoint"`
	VPCID          string            `json:"vpcId"`
	Tags           map[string]string `json:"tags,omitempty"`
	AutoMode       bool              `json:"autoMode,omitempty"`
	EndpointAccess EndpointAccess    `json:"door,omitzero"`

	// A listing of a whole region has none of these.
	Groups  []NodeGroup `json:"groups,omitempty"`
	Addons  []string    `json:"addons,omitempty"`
	Support EKSSupport  `json:"support,omitzero"`

	ReadAt  time.Time `json:"readAt"`
	Problem string    `json:"problem,omitempty"` // why the latest reading failed, whole or in part
	Unread  EKSParts  `json:"-"`                 // of a reading that failed in part
}

// EKSParts picks among the parts of a cluster that take calls of their own.
type EKSParts struct{ Groups, Addons, Support bool }

// then returns a fresh reading, in which each part that could not be read is kept from e. It is as old as its oldest part.
func (e EKSCluster) then(fresh EKSCluster) EKSCluster {
	if fresh.Unread.Groups && len(e.Groups) > 0 {
		fresh.Groups, fresh.ReadAt = e.Groups, e.ReadAt
	}
	if fresh.Unread.Addons && len(e.Addons) > 0 {
		fresh.Addons, fresh.ReadAt = e.Addons, e.ReadAt
	}
	if fresh.Unread.Support && e.Version == fresh.Version && !e.Support.StandardEnd.IsZero() {
		fresh.Support.StandardEnd, fresh.Support.ExtendedEnd, fresh.ReadAt = e.Support.StandardEnd, e.Support.ExtendedEnd, e.ReadAt
	}
	fresh.Unread = EKSParts{}
	return fresh
}

// EndpointAccess is who may reach a cluster's API server, and how they are let in.
type EndpointAccess struct {
	Private       bool     `json:"private,omitempty"`     // it has no public endpoint
	PublicCIDRs   []string `json:"publicCidrs,omitempty"` // none if it is open to all
	SecurityGroup string   `json:"securityGroup,omitempty"`
	ConfigMapOnly bool     `json:"configMapOnly,omitempty"` // it knows aws-auth, and no access entries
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
}

// Custom reports whether the group's launch template names its AMI, so that only a new version of that upgrades it.
func (g NodeGroup) Custom() bool { return g.AMIType == "CUSTOM" }

// EKSListing is a cluster that the inventory found, imported or not.
type EKSListing struct {
	EKSCluster
	ClusterID   string // empty unless Slipway has it
	ClusterName string
}

// The values of a Query's State in a list of EKS clusters.
const (
	EKSImported    = "imported"
	EKSNotImported = "not-imported"
)

var eksName = regexp.MustCompile(`^([0-9A-Za-z][\w-]{0,99})?$`)

// CleanEKSName trims the name of an EKS cluster. Its letter case counts.
func CleanEKSName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if !eksName.MatchString(name) {
		return "", fault.Errorf(fault.Invalid, "%q is not the name of an EKS cluster: it has at most 100 letters, digits and _ -", display.Sanitize(typed))
	}
	return name, nil
}

// EndpointKey is the same for all spellings of one API server's address.
func EndpointKey(endpoint string) string {
	return strings.TrimSuffix(strings.TrimSuffix(input.Keyword(endpoint), "/"), ":443")
}

// Labels returns those of the cluster's tags that can be labels.
func (e EKSCluster) Labels() map[string]string {
	labels := map[string]string{}
	for key, value := range e.Tags {
		if labelKey.MatchString(key) && labelValue.MatchString(value) {
			labels[key] = value
		}
	}
	return labels
}

// OnEKS reports whether EKS has described the cluster.
func (c Cluster) OnEKS() bool { return c.EKS.Name != "" }

// DescribedByEKS records what EKS says of the cluster, if anything, and returns what the audit trail should say of it.
func (c *Cluster) DescribedByEKS(e EKSCluster, now time.Time) (events []Event) {
	if e.Name == "" { // it was not asked, or did not answer
		c.EKS.Problem = cmp.Or(e.Problem, c.EKS.Problem)
		return nil
	}
	if !c.OnEKS() {
		events = append(events, c.Event(now, System, "cluster.recognize", "It is the EKS cluster "+e.Name+" in "+e.Scope.String()))
	}
	c.EKS, c.Kind = c.EKS.then(e), AmazonEKS
	return events
}

// Manager is what starts and replaces a Node of an EKS cluster.
type Manager string

// The managers, after the zero value's "nothing that Slipway knows".
const (
	ByNodeGroup Manager = "node-group"
	ByAutoMode  Manager = "auto-mode"
	ByKarpenter Manager = "karpenter"
	ByFargate   Manager = "fargate"
	ByHybrid    Manager = "hybrid"
)

func (f *Findings) eks(c Cluster, nodes []Node) {
	if c.EKS.Problem != "" {
		f.Add(CheckEKS, "", "could not check with EKS: %s", c.EKS.Problem)
	}
	// The check of skew lets one minor pass. Here no upgrade is under way, and nothing may ever replace these.
	control, err := ParseVersion(c.Report.Version)
	var behind []string
	for _, n := range nodes {
		if kubelet, err := ParseVersion(n.Version); err == nil && kubelet.Minor == control.Minor-1 {
			behind = append(behind, n.Name)
		}
	}
	if err == nil && c.OnEKS() && c.State != Upgrading && len(behind) > 0 {
		f.Add(CheckSkew, "unfinished", "%s not yet at the control plane's %s: %s", display.Count(len(behind), "Node"), control.Series(), display.ListNames(behind)).
			WithSeverity(Severity{"nodes": len(behind)}).AsOf(c.NodesSeenAt())
	}
}
