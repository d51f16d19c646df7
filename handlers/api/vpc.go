package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/vpc"
)

// VPC is a VPC as it was last read.
type VPC struct {
	ID                string     `json:"id"`
	Name              string     `json:"name"`
	Account           string     `json:"account" doc:"Its name in the config file."`
	AccountID         string     `json:"accountId"`
	Region            string     `json:"region"`
	CIDRs             []string   `json:"cidrs" nullable:"false"`
	State             string     `json:"state" doc:"free, claimed, drifted, held-back or untagged."`
	Claims            []Claim    `json:"claims" nullable:"false" doc:"Who holds it, the primary first."`
	Occupants         []Occupant `json:"occupants" nullable:"false" doc:"The clusters that live in it, whatever its tags say."`
	OccupantsProblem  string     `json:"occupantsProblem,omitempty" doc:"Why there may be more occupants than are listed."`
	UnseenOccupants   []Occupant `json:"unseenOccupants,omitempty" nullable:"false" doc:"With that, those that it also had at occupantsKeptFrom."`
	OccupantsKeptFrom time.Time  `json:"occupantsKeptFrom,omitzero" doc:"With that, when all occupants were last read."`
	Drift             []string   `json:"drift" nullable:"false" doc:"Where its tags differ from Slipway's claims."`
	ReadAt            time.Time  `json:"readAt,omitzero"`
	Problem           string     `json:"problem,omitempty" doc:"Why the latest reading failed."`
}

// Claim is a cluster's hold on a slot of a VPC.
type Claim struct {
	ClusterID   string `json:"clusterId"`
	ClusterName string `json:"clusterName,omitempty"`
	Slot        string `json:"slot" doc:"primary or secondary."`
	State       string `json:"state" doc:"claiming, claimed or releasing."`
	Foreign     bool   `json:"foreign" doc:"Another provisioner made it."`
	Owner       string `json:"owner,omitempty"`
	Problem     string `json:"problem,omitempty" doc:"Why its tags are not written or undone yet."`
}

// Occupant is a cluster that lives in a VPC.
type Occupant struct {
	Type string `json:"type" doc:"eks, kops, capa or other."`
	Name string `json:"name"`
}

func vpcOf(v vpc.VPC) VPC {
	return VPC{
		ID: v.ID, Name: v.Name, Account: v.Scope.Account, AccountID: v.AccountID, Region: v.Scope.Region, CIDRs: orEmpty(v.CIDRs), State: string(v.State()),
		Claims: each(v.Holders(), func(h vpc.Holder) Claim {
			return Claim{
				ClusterID: h.ClusterID, ClusterName: h.ClusterName, Slot: string(h.Slot), State: string(h.State),
				Foreign: h.Foreign, Owner: h.Owner, Problem: h.Problem,
			}
		}),
		Occupants: each(v.Occupants, occupantOf), UnseenOccupants: each(v.UnseenOccupants(), occupantOf), OccupantsKeptFrom: v.OccupantsKeptFrom,
		OccupantsProblem: v.OccupantsProblem, Drift: orEmpty(v.Drift()), ReadAt: v.ReadAt, Problem: v.Problem,
	}
}

// Resources are what a cluster's workloads depend on in its VPC.
type Resources struct {
	VPCID          string          `json:"vpcId"`
	ReadAt         time.Time       `json:"readAt,omitzero"`
	Subnets        []Subnet        `json:"subnets" nullable:"false"`
	SecurityGroups []SecurityGroup `json:"securityGroups" nullable:"false"`
	Databases      []Database      `json:"databases" nullable:"false"`
	Buckets        []Bucket        `json:"buckets" nullable:"false"`
	Problem        string          `json:"problem,omitempty" doc:"Why these may be out of date."`
	SharedProblem  string          `json:"sharedProblem,omitempty" doc:"Why the databases and buckets could not be looked up."`
	SharedKeptFrom time.Time       `json:"sharedKeptFrom,omitzero" doc:"Set if some of them are therefore from this earlier time."`
}

// Subnet is a subnet of a VPC.
type Subnet struct {
	ID            string `json:"id"`
	Type          string `json:"type" doc:"public, private, or whatever else its SubnetType tag says."`
	Zone          string `json:"zone"`
	CIDR          string `json:"cidr"`
	FreeAddresses int    `json:"freeAddresses"`
}

// SecurityGroup is a security group of a VPC.
type SecurityGroup struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	NodeType string `json:"nodeType" doc:"master, worker, calls, or whatever else its NodeType tag says."`
}

// Database is an RDS cluster that the installations in a VPC share.
type Database struct {
	ID        string `json:"id"`
	ARN       string `json:"arn"`
	Engine    string `json:"engine"`
	Type      string `json:"type" doc:"Its DatabaseType tag."`
	PgBouncer bool   `json:"pgbouncer" doc:"It is meant to be reached through pgbouncer."`
}

// Bucket is an S3 bucket that bifrost fronts.
type Bucket struct {
	Name string `json:"name"`
	ARN  string `json:"arn"`
}

func occupantOf(o vpc.Occupant) Occupant { return Occupant{Type: string(o.Type), Name: o.Name} }

func resourcesOf(v vpc.VPC) Resources {
	if v.Gone {
		v.Problem = "AWS no longer lists " + v.ID
	}
	return Resources{
		VPCID: v.ID, ReadAt: v.ReadAt, Problem: v.Problem, SharedProblem: v.SharedProblem, SharedKeptFrom: v.SharedKeptFrom,
		Subnets: each(v.Subnets, func(s vpc.Subnet) Subnet {
			return Subnet{ID: s.ID, Type: s.Type(), Zone: s.Zone, CIDR: s.CIDR, FreeAddresses: s.FreeAddresses}
		}),
		SecurityGroups: each(v.SecurityGroups, func(g vpc.SecurityGroup) SecurityGroup {
			return SecurityGroup{ID: g.ID, Name: g.Name, NodeType: g.NodeType()}
		}),
		Databases: each(v.Databases, func(d vpc.Database) Database { return Database(d) }),
		Buckets:   each(v.Buckets, func(b vpc.Bucket) Bucket { return Bucket(b) }),
	}
}

// Region is the result of the latest read of one account and region.
type Region struct {
	Scope
	Problem string    `json:"problem,omitempty" doc:"Why it failed. With no account and no region, Slipway cannot tell where to look."`
	TriedAt time.Time `json:"triedAt"`
	ReadAt  time.Time `json:"readAt,omitzero" doc:"Of the last reading that succeeded."`

	EKSProblem string `json:"eksProblem,omitempty" doc:"Why its EKS clusters could not all be read."`
}

func regionOf(s vpc.Survey) Region {
	return Region{Scope: Scope(s.Scope), Problem: s.Problem, TriedAt: s.TriedAt, ReadAt: s.ReadAt, EKSProblem: s.HostedProblem}
}

func (a *api) vpcRoutes() {
	handle(a, operation{"listVPCs", http.MethodGet, "/vpcs", account.Viewer, "List VPCs", 0}, a.listVPCs)
	register(a, operation{"refreshVPCs", http.MethodPost, "/vpcs/refresh", account.Operator, "Have all VPCs read now", http.StatusAccepted}, a.refreshVPCs)
	handle(a, operation{"getVPC", http.MethodGet, "/vpcs/{id}", account.Viewer, "Get a VPC", 0}, a.getVPC)
	handle(a, operation{"repairVPC", http.MethodPost, "/vpcs/{id}/repair", account.Admin, "Write again the tags that have drifted", 0}, a.repairVPC)
	handle(a, operation{"listRegions", http.MethodGet, "/aws/regions", account.Viewer, "List how the reading of each account and region went", 0}, a.listRegions)
}

func (a *api) listVPCs(ctx context.Context, in *struct {
	Paging
	BySelector
	State string `query:"state"`
},
) (List[VPC], error) {
	a.VPCs.EnableInventory()
	q := in.query()
	q.State, q.Selector = in.State, in.Selector
	page, err := a.Read(ctx).VPCs(ctx, q)
	return listOf(page, vpcOf), err
}

func (a *api) refreshVPCs(context.Context, *struct{}) (*struct{}, error) {
	a.VPCs.Refresh()
	return nil, nil
}

func (a *api) getVPC(ctx context.Context, in *byID) (VPC, error) {
	a.VPCs.EnableInventory()
	v, err := a.Read(ctx).VPC(ctx, in.ID)
	return vpcOf(v), err
}

func (a *api) repairVPC(ctx context.Context, in *byID) (VPC, error) {
	v, err := a.VPCs.Repair(ctx, caller(ctx), in.ID)
	return vpcOf(v), err
}

func (a *api) listRegions(ctx context.Context, _ *struct{}) (List[Region], error) {
	a.VPCs.EnableInventory()
	surveys, err := a.Read(ctx).Surveys(ctx)
	return wholeList(surveys, regionOf), err
}
