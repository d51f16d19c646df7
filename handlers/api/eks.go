package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs/clusters"
)

// EKSSummary describes a cluster as a region's listing reports it.
type EKSSummary struct {
	Scope
	Name     string    `json:"name" doc:"Its name in EKS."`
	Version  string    `json:"version" doc:"The minor, as in v1.33."`
	Status   string    `json:"status" doc:"As EKS gives it. It lags."`
	VPCID    string    `json:"vpcId" doc:"The VPC that it lives in, claimed or not."`
	AutoMode bool      `json:"autoMode"`
	ReadAt   time.Time `json:"readAt,omitzero"`
	Problem  string    `json:"problem,omitempty" doc:"Why the latest reading failed, whole or in part."`
}

// EKS holds what Amazon EKS last reported about an imported cluster.
type EKS struct {
	EKSSummary
	NodeGroups []NodeGroup `json:"nodeGroups" nullable:"false"`
	SupportDates
}

// SupportDates are Amazon's calendar for a cluster's minor.
type SupportDates struct {
	StandardEnd time.Time `json:"standardSupportEndsAt,omitzero"`
	ExtendedEnd time.Time `json:"extendedSupportEndsAt,omitzero"`
	Declined    bool      `json:"declinesExtendedSupport,omitempty" doc:"EKS upgrades it by itself when standard support ends."`
}

// NodeGroup is a managed node group.
type NodeGroup struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	AMIType string `json:"amiType" doc:"With CUSTOM, an upgrade takes a version of its launch template."`
	Size    int    `json:"size" doc:"The desired number of Nodes."`

	LaunchTemplate        string `json:"launchTemplate,omitempty"`
	LaunchTemplateVersion string `json:"launchTemplateVersion,omitempty"`

	Release string `json:"releaseVersion,omitempty" doc:"Its AMI release. With a custom AMI, the AMI's ID."`
	AMIName string `json:"amiName,omitempty" doc:"Of a custom AMI, if Slipway may read it."`
	Arch    string `json:"architecture,omitempty" doc:"As in amd64."`

	Recommended    string    `json:"recommendedReleaseVersion,omitempty" doc:"What SSM recommends for its minor and AMI type."`
	RecommendedAt  time.Time `json:"recommendedAt,omitzero" doc:"When that was published."`
	ReleaseProblem string    `json:"releaseProblem,omitempty" doc:"Why no release is recommended."`

	Systems []System `json:"systems,omitempty" nullable:"false" doc:"What its Nodes run, each once. Only in the answer to a GET of one cluster."`
}

// EKSListing is an EKS cluster that the inventory found, imported or not.
type EKSListing struct {
	EKSSummary
	Endpoint    string            `json:"endpoint"`
	Tags        map[string]string `json:"tags"`
	ClusterID   string            `json:"clusterId,omitempty" doc:"Absent unless it is imported."`
	ClusterName string            `json:"clusterName,omitempty"`
}

// EKSPick names an EKS cluster.
type EKSPick struct {
	EKSName string `json:"eksName"`
	Scope
}

// EKSImportRequest names the clusters to import.
type EKSImportRequest struct {
	VersionTool string    `json:"versionTool,omitempty" doc:"Who manages their versions: a tool such as Terraform, or none for Slipway. By default the tags of each decide."`
	Clusters    []EKSPick `json:"clusters" nullable:"false" doc:"From 1 to 100."`
	ProxyURL    string    `json:"proxyUrl,omitempty" doc:"For each of them, as in POST /clusters."`
}

// EKSImport is the result of importing one cluster.
type EKSImport struct {
	EKSPick
	Status  int      `json:"status" doc:"What POST /clusters would have answered: 201 if it was imported."`
	Cluster *Cluster `json:"cluster,omitempty"`
	Problem string   `json:"problem,omitempty" doc:"Why it was not imported."`
}

// ExtendedSupport is what EKS charges for old versions, in US dollars.
type ExtendedSupport struct {
	HourlyRate  float64      `json:"hourlyRate" doc:"What it adds to the price of one cluster."`
	Monthly     float64      `json:"monthly" doc:"For all that pay now."`
	MonthlyMore float64      `json:"monthlyMore" doc:"What those that soon pay will add."`
	Paying      []Surcharged `json:"paying" nullable:"false"`
	Soon        []Surcharged `json:"soon" nullable:"false" doc:"Their standard support ends within 90 days."`
}

// Surcharged is a cluster that pays for extended support, or soon will.
type Surcharged struct {
	ClusterID   string `json:"clusterId"`
	ClusterName string `json:"clusterName"`
	Version     string `json:"version"`
	SupportDates
}

func (a *api) eksRoutes() {
	handle(a, operation{"listEKSClusters", http.MethodGet, "/eks-clusters", account.Viewer, "List the EKS clusters of every account and region", 0}, a.listEKSClusters)
	register(a, operation{"refreshEKSClusters", http.MethodPost, "/eks-clusters/refresh", account.Operator, "Have the EKS clusters listed now", http.StatusAccepted}, a.refreshVPCs)
	handle(a, operation{"importEKSClusters", http.MethodPost, "/eks-clusters/import", account.Admin, "Import EKS clusters, each under its own name", 0}, a.importEKSClusters)
	handle(a, operation{"getExtendedSupport", http.MethodGet, "/extended-support", account.Viewer, "Get what extended support on EKS costs", 0}, a.getExtendedSupport)
}

func (a *api) listEKSClusters(ctx context.Context, in *struct {
	Paging
	ByCluster
	State string `query:"state" doc:"imported or not-imported."`
},
) (List[EKSListing], error) {
	a.VPCs.EnableInventory()
	q := in.narrow(in.query())
	q.State = in.State
	page, err := a.Read(ctx).HostedClusters(ctx, q)
	return listOf(page, func(l fleet.HostedListing) EKSListing {
		tags := map[string]string{}
		maps.Copy(tags, l.Tags)
		return EKSListing{EKSSummary: eksSummaryOf(ekstypes.Decode(l.HostedCluster)), Endpoint: l.Endpoint, Tags: tags, ClusterID: l.ClusterID, ClusterName: l.ClusterName}
	}), err
}

func (a *api) importEKSClusters(ctx context.Context, in *struct{ Body EKSImportRequest }) (_ List[EKSImport], err error) {
	proxy, err1 := fleet.ParseProxyURL(in.Body.ProxyURL)
	tool, err2 := fleet.ParseVersionTool(in.Body.VersionTool)
	if err := cmp.Or(err1, err2); err != nil {
		return List[EKSImport]{}, err
	}
	picked := make([]fleet.Access, len(in.Body.Clusters))
	for i, pick := range in.Body.Clusters {
		if picked[i], err = handlers.ParseEKSAccess(pick.EKSName, pick.Account, pick.Region, proxy); err != nil {
			return List[EKSImport]{}, err
		}
	}
	outcomes, err := a.ImportEKS(ctx, picked, tool)
	return wholeList(outcomes, func(o clusters.ImportResult) EKSImport {
		pick := EKSPick{o.Access.CloudName, Scope(o.Access.Scope)}
		if o.Failure != nil {
			return EKSImport{EKSPick: pick, Status: handlers.Status(o.Failure), Problem: fault.MessageOf(o.Failure)}
		}
		return EKSImport{EKSPick: pick, Status: http.StatusCreated, Cluster: new(a.clusterOf(o.Cluster))}
	}), err
}

func (a *api) getExtendedSupport(ctx context.Context, _ *struct{}) (ExtendedSupport, error) {
	s, err := a.ExtendedSupportCost(ctx)
	describe := func(c fleet.Cluster) Surcharged {
		return Surcharged{ClusterID: c.ID, ClusterName: c.Name, Version: c.Hosted.Version, SupportDates: SupportDates(c.Hosted.Support)}
	}
	out := ExtendedSupport{HourlyRate: a.Lifecycle.ExtendedRate, Paying: each(s.Paying, describe), Soon: each(s.Soon, describe)}
	out.Monthly, out.MonthlyMore = s.Sum()
	return out, err
}

func eksSummaryOf(e ekstypes.Cluster) EKSSummary {
	return EKSSummary{
		Scope: Scope(e.Scope), Name: e.Name, Version: e.Version, Status: e.Status, VPCID: e.VPCID, AutoMode: e.AutoMode, ReadAt: e.ReadAt, Problem: e.Problem,
	}
}

func eksOf(c fleet.Cluster) *EKS {
	if c.Hosted.Kind != ekstypes.Kind {
		return nil
	}
	e := ekstypes.Decode(c.Hosted)
	return &EKS{eksSummaryOf(e), each(e.Groups, nodeGroupOf), SupportDates(c.Hosted.Support)}
}

func nodeGroupOf(g ekstypes.NodeGroup) NodeGroup {
	return NodeGroup{
		Name: g.Name, Version: g.Version, AMIType: g.AMIType, Size: g.Size, LaunchTemplate: g.LaunchTemplate, LaunchTemplateVersion: g.LaunchTemplateVersion,
		Release: g.Release, AMIName: g.AMIName, Arch: g.Arch, Recommended: g.Recommended, RecommendedAt: g.RecommendedAt, ReleaseProblem: g.ReleaseProblem,
	}
}

// addSystems fills in what the groups' Nodes run. EKS does not report that, so it takes a query that a list must not make for each cluster.
func (a *api) addSystems(ctx context.Context, clusterID string, groups []NodeGroup) error {
	statuses, err := a.Read(ctx).ClusterImages(ctx, clusterID)
	for i, g := range groups {
		if at := slices.IndexFunc(statuses, func(s fleet.ImageStatus) bool { return s.Name == g.Name }); at >= 0 {
			groups[i].Systems = each(statuses[at].Systems, systemOf)
		}
	}
	return err
}

// eksFields returns the driver's request fields that have their own names in the API.
func eksFields(r UpgradeRequest) map[string]string {
	return ekstypes.Options{LaunchTemplates: r.LaunchTemplateVersions, ReleaseVersions: r.ReleaseVersions, Force: r.Force, AddonVersions: r.AddonVersions}.Fields()
}
