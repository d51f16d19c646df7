// Package vpc implements the tag protocol that provisioners use to share VPCs. It decides which tags to write, and does no I/O.
package vpc

import (
	"regexp"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// Tags are an AWS resource's tags.
type Tags map[string]string

// VPC is a VPC as it was last read, with Slipway's claims on it.
type VPC struct {
	ID        string      `json:"id"`
	Name      string      `json:"name,omitempty"`
	Scope     fleet.Scope `json:"scope"`
	AccountID string      `json:"accountId"` // the account that owns the VPC
	CIDRs     []string    `json:"cidrs"`     // IPv4 and IPv6, the primary block first
	Tags      Tags        `json:"tags"`

	Subnets        []Subnet        `json:"subnets"`
	SecurityGroups []SecurityGroup `json:"securityGroups"`

	Occupants []Occupant `json:"occupants"`
	// OccupantsProblem says why there may be more occupants than are listed.
	OccupantsProblem string `json:"occupantsProblem,omitempty"`
	// If OccupantsProblem is set, these hold the last complete list and its time. Pages and warnings use them, but claims do not.
	KeptOccupants     []Occupant `json:"keptOccupants,omitempty"`
	OccupantsKeptFrom time.Time  `json:"occupantsKeptFrom,omitzero"`

	Databases []Database `json:"databases"`
	Buckets   []Bucket   `json:"buckets"`
	// SharedProblem says why the databases and buckets could not be looked up.
	SharedProblem string `json:"sharedProblem,omitempty"`
	// SharedKeptFrom is the time of the earlier read that some databases or buckets were carried over from, if any.
	SharedKeptFrom time.Time `json:"sharedKeptFrom,omitzero"`

	ReadAt  time.Time `json:"readAt"`            // when the read began
	Gone    bool      `json:"gone,omitempty"`    // AWS no longer lists the VPC; it is kept only for its claims
	Problem string    `json:"problem,omitempty"` // why the latest read failed; empty if it succeeded

	Claims []Claim       `json:"-"`
	Events []fleet.Event `json:"-"` // audit events since the VPC was loaded, to be stored with it
	// FailedImports lists the imports whose claims failed since the VPC was loaded. They are undone when it is stored.
	FailedImports []FailedImport `json:"-"`
}

// FailedImport is an import whose claim had to be given up.
type FailedImport struct{ ClusterID, Cause string }

// State summarizes a VPC for a list.
type State string

// The states of a VPC.
const (
	StateFree     State = "free"
	StateClaimed  State = "claimed" // by Slipway or by another provisioner
	StateDrifted  State = "drifted"
	StateHeldBack State = "held-back" // has no holder, but is not tagged as available
	StateUntagged State = "untagged"
	StateGone     State = "gone" // no longer in AWS and without claims; never listed
)

// States lists every state that a listed VPC can have.
var States = []State{StateFree, StateClaimed, StateDrifted, StateHeldBack, StateUntagged}

// State summarizes the VPC.
func (v VPC) State() State {
	switch {
	case len(v.Drift()) > 0:
		return StateDrifted
	case v.Gone && !slices.ContainsFunc(v.Claims, func(c Claim) bool { return c.State != Released }):
		return StateGone
	case len(v.Holders()) > 0:
		return StateClaimed
	case v.Free():
		return StateFree
	case v.Pooled():
		return StateHeldBack
	}
	return StateUntagged
}

// Subnet is a subnet of a VPC.
type Subnet struct {
	ID            string `json:"id"`
	Zone          string `json:"zone"`
	CIDR          string `json:"cidr"`
	FreeAddresses int    `json:"freeAddresses"`
	Tags          Tags   `json:"tags"`
}

// Type returns "public", "private", or whatever else the subnet's tag says. kops calls a public subnet "Utility".
func (s Subnet) Type() string {
	if kind := input.Keyword(s.Tags[tagSubnetType]); kind != "utility" {
		return kind
	}
	return "public"
}

// SecurityGroup is a security group of a VPC.
type SecurityGroup struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Tags Tags   `json:"tags"`
}

// NodeType returns "master", "worker", "calls", or whatever else the group's tag says.
func (g SecurityGroup) NodeType() string { return input.Keyword(g.Tags[tagNodeType]) }

// ClusterType is the tool that built a cluster.
type ClusterType string

// The types of cluster that can be told apart in a VPC.
const (
	EKS       ClusterType = "eks"
	Kops      ClusterType = "kops"
	CAPA      ClusterType = "capa" // Cluster API's provider for AWS
	OtherType ClusterType = "other"
)

// ClusterTypes lists every type of cluster.
var ClusterTypes = []ClusterType{EKS, Kops, CAPA, OtherType}

// Unnamed is the name of an occupant whose instances carry no cluster name.
const Unnamed = "unnamed"

// Occupant is a cluster that actually runs in a VPC, whatever the VPC's tags say.
type Occupant struct {
	Type     ClusterType `json:"type"`
	Name     string      `json:"name"`
	Endpoint string      `json:"endpoint,omitempty"` // the API server's URL; known only for clusters from the EKS API
}

// Database is an RDS cluster that the installations in a VPC share.
type Database struct {
	ID        string `json:"id"`
	ARN       string `json:"arn"`
	Engine    string `json:"engine"`
	Type      string `json:"type"`      // its DatabaseType tag
	PgBouncer bool   `json:"pgbouncer"` // it is meant to be reached through pgbouncer
}

// Bucket is an S3 bucket that the installations in a VPC share, through bifrost.
type Bucket struct {
	Name string `json:"name"`
	ARN  string `json:"arn"`
}

var vpcID = regexp.MustCompile(`^vpc-[0-9a-z]{1,32}$`)

// ParseID reads a VPC's ID as a person typed it.
func ParseID(text string) (string, error) {
	id := input.Keyword(text)
	if !vpcID.MatchString(id) {
		return "", fault.Errorf(fault.Invalid, "%q is not a VPC's ID, such as vpc-0123456789abcdef0", display.Sanitize(text))
	}
	return id, nil
}

// MissingParts lists the tagged subnets and security groups that provisioners expect but the VPC lacks.
func (v VPC) MissingParts() (missing []string) {
	for _, kind := range []string{"private", "public"} {
		if !slices.ContainsFunc(v.Subnets, func(s Subnet) bool { return s.Type() == kind }) {
			missing = append(missing, "subnet tagged "+tagSubnetType+"="+kind)
		}
	}
	for _, kind := range []string{"master", "worker", "calls"} {
		if !slices.ContainsFunc(v.SecurityGroups, func(g SecurityGroup) bool { return g.NodeType() == kind }) {
			missing = append(missing, "security group tagged "+tagNodeType+"="+kind)
		}
	}
	return missing
}

// Survey is the outcome of the latest read of one account and region.
type Survey struct {
	Scope   fleet.Scope // zero if the account or region could not be determined
	Problem string      // why it failed; empty if it did not
	TriedAt time.Time
	ReadAt  time.Time // zero if none has succeeded

	HostedProblem string // why its EKS clusters could not all be read
}

// carryOver copies from the previous read whatever this read failed to look up.
func (v *VPC) carryOver(old VPC) {
	if v.OccupantsProblem != "" {
		v.KeptOccupants, v.OccupantsKeptFrom = old.allOccupants()
	}
	if v.SharedProblem == "" {
		return
	}
	from := old.SharedKeptFrom
	if from.IsZero() {
		from = old.ReadAt
	}
	if len(v.Databases) == 0 && len(old.Databases) > 0 {
		v.Databases, v.SharedKeptFrom = old.Databases, from
	}
	if len(v.Buckets) == 0 && len(old.Buckets) > 0 {
		v.Buckets, v.SharedKeptFrom = old.Buckets, from
	}
}

// allOccupants returns the last complete list of occupants and when it was read. The time is zero if no list was ever complete.
func (v VPC) allOccupants() ([]Occupant, time.Time) {
	if v.OccupantsProblem != "" {
		return v.KeptOccupants, v.OccupantsKeptFrom
	}
	return v.Occupants, v.ReadAt
}

// UnseenOccupants returns the occupants in the last complete list that the latest, incomplete read did not show.
func (v VPC) UnseenOccupants() []Occupant {
	return slices.DeleteFunc(slices.Clone(v.KeptOccupants), func(kept Occupant) bool {
		return slices.ContainsFunc(v.Occupants, func(o Occupant) bool { return o.Name == kept.Name })
	})
}
