package api

import (
	"cmp"
	"context"
	"net/http"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

// SettingsChange changes the settings that it names, and leaves the rest.
type SettingsChange struct {
	VersionTool        *string  `json:"versionTool,omitempty" doc:"On EKS, who manages its version: a tool such as Terraform, or none for Slipway. Empty lets its tags decide."`
	AllowInstallations *bool    `json:"allowInstallations,omitempty"`
	Utilities          []string `json:"utilities,omitzero" doc:"The namespaces to check. An empty list means none."`
	DefaultUtilities   bool     `json:"defaultUtilities,omitempty" doc:"Go back to the default utilities."`

	Labels map[string]string `json:"labels,omitzero" doc:"Replaces all the labels of an imported cluster. An empty object removes them. A pending request keeps the policy, windows and freezes that it has."`
}

// Adoption names the Cluster object that a cluster is to follow.
type Adoption struct {
	UID string `json:"uid" doc:"Of one of the cluster's copies."`
}

func (a *api) clusterRoutes() {
	handle(a, operation{"listClusters", http.MethodGet, "/clusters", account.Viewer, "List clusters", 0}, a.listClusters)
	handle(a, operation{"getCluster", http.MethodGet, "/clusters/{id}", account.Viewer, "Get a cluster", 0}, a.getCluster)
	handle(a, operation{"configureCluster", http.MethodPatch, "/clusters/{id}", account.Admin, "Change a cluster's settings or labels", 0}, a.configureCluster)
	handle(a, operation{"getRecord", http.MethodGet, "/clusters/{id}/metadata", account.Viewer, "Get a cluster's record, in the form of mattermost-cloud", 0}, a.getRecord)
	handle(a, operation{"listNodes", http.MethodGet, "/clusters/{id}/nodes", account.Viewer, "List a cluster's Nodes: all of them, unless a limit is given", 0}, a.listNodes)
	handle(a, operation{"refreshCluster", http.MethodPost, "/clusters/{id}/refresh", account.Operator, "Have a cluster checked now", http.StatusAccepted}, a.refreshCluster)
	register(a, operation{"removeCluster", http.MethodDelete, "/clusters/{id}", account.Admin, "Forget a cluster. The header Slipway-Held-VPC names its VPC, if that is not released yet", 0}, a.removeCluster)
	handle(a, operation{"adoptCopy", http.MethodPost, "/clusters/{id}/adopt", account.Admin, "Have a cluster follow another of its Cluster objects", 0}, a.adoptCopy)
}

func (a *api) listClusters(ctx context.Context, in *struct {
	Paging
	ByCluster
	State        string `query:"state"`
	Kind         string `query:"kind"`
	ManagementID string `query:"managementId"`
	Accepting    string `query:"acceptsInstallations" doc:"true or false. A cluster accepts them if it allows them and answers, whatever its warnings."`
	Calendar     string `query:"calendar"`
	Extended     string `query:"extendedSupport" doc:"now or soon: when it pays for extended support on EKS."`
},
) (List[Cluster], error) {
	accepting, err := input.ParseSwitch("acceptsInstallations", in.Accepting)
	if err != nil {
		return List[Cluster]{}, err
	}
	q := in.narrow(in.query())
	q.State, q.Kind, q.ClusterID = in.State, in.Kind, in.ManagementID
	q.Accepting, q.Calendar, q.ExtendedSupport = accepting, in.Calendar, in.Extended
	page, err := a.ListClusters(ctx, q)
	return listOf(page, a.clusterOf), err
}

func (a *api) getCluster(ctx context.Context, in *byID) (Cluster, error) {
	c, err := a.Read(ctx).Cluster(ctx, in.ID)
	out := a.clusterOf(c)
	if err == nil && out.EKS != nil {
		err = a.addSystems(ctx, c.ID, out.EKS.NodeGroups)
	}
	return out, err
}

func (a *api) configureCluster(ctx context.Context, in *withBody[SettingsChange]) (Cluster, error) {
	change := in.Body
	if change.DefaultUtilities && change.Utilities != nil {
		return Cluster{}, fault.Errorf(fault.Invalid, "both utilities and defaultUtilities were given: choose one")
	}
	tool, err := fleet.ParseVersionTool(*cmp.Or(change.VersionTool, new("")))
	if err != nil {
		return Cluster{}, err
	}
	c, err := a.Clusters.Configure(ctx, caller(ctx), in.ID, func(s *clusters.Configuration) error {
		if change.VersionTool != nil {
			s.VersionTool = tool
		}
		if change.AllowInstallations != nil {
			s.AllowInstallations = *change.AllowInstallations
		}
		if change.DefaultUtilities || change.Utilities != nil {
			s.Utilities = change.Utilities
		}
		if change.Labels != nil {
			s.Labels = change.Labels
		}
		return nil
	})
	return a.clusterOf(c), err
}

func (a *api) getRecord(ctx context.Context, in *byID) (vpc.Record, error) {
	c, err := a.Read(ctx).Cluster(ctx, in.ID)
	return vpc.RecordOf(c), err
}

func (a *api) refreshCluster(ctx context.Context, in *byID) (Cluster, error) {
	c, err := a.Clusters.Refresh(ctx, in.ID)
	return a.clusterOf(c), err
}

// removal has no body, since programs expect a 204.
type removal struct {
	HeldVPC string `header:"Slipway-Held-VPC" doc:"The cluster's VPC, if that is still held. Slipway goes on with the release, and GET /vpcs/{id} shows it."`
}

func (a *api) removeCluster(ctx context.Context, in *byID) (*removal, error) {
	held, err := a.Clusters.Remove(ctx, caller(ctx), in.ID)
	return &removal{held}, err
}

func (a *api) adoptCopy(ctx context.Context, in *withBody[Adoption]) (Cluster, error) {
	c, err := a.Clusters.Adopt(ctx, caller(ctx), in.ID, in.Body.UID)
	return a.clusterOf(c), err
}
