package api

import (
	"context"
	"maps"
	"net/http"
	"time"

	"slipway/internal/fleet"
	"slipway/jobs"
)

// Cluster is what Slipway last learned about a cluster.
type Cluster struct {
	ID               string            `json:"id"`
	Name             string            `json:"name"`
	Kind             string            `json:"kind" doc:"external or capi."`
	State            string            `json:"state" doc:"importing, stable, upgrading or unreachable."`
	Version          string            `json:"version"`
	Labels           map[string]string `json:"labels"`
	Endpoint         string            `json:"endpoint,omitempty"`
	ManagementID     string            `json:"managementId,omitempty" doc:"The cluster that it was discovered in."`
	Nodes            int               `json:"nodes"`
	NodesReady       int               `json:"nodesReady"`
	Groups           []Group           `json:"groups" nullable:"false"`
	Problem          string            `json:"problem,omitempty" doc:"Why it is unreachable."`
	WhyNotUpgradable string            `json:"whyNotUpgradable,omitempty"`
	UpgradeID        string            `json:"upgradeId,omitempty" doc:"The active upgrade."`
	CreatedAt        time.Time         `json:"createdAt"`
	CheckedAt        time.Time         `json:"checkedAt,omitzero"`
	LastSeenAt       time.Time         `json:"lastSeenAt,omitzero"`
}

// Group is a cluster's control plane, or one pool of its workers.
type Group struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Version  string `json:"version"`
	Replicas int    `json:"replicas"`
	Ready    int    `json:"ready"`
	Rolling  bool   `json:"rolling"`
}

// Node is a Kubernetes Node, as last seen.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Version      string `json:"version"`
	Ready        bool   `json:"ready"`
	Cordoned     bool   `json:"cordoned"`
	Address      string `json:"address,omitempty" doc:"Its internal IP."`
}

// ImportRequest names a cluster, and the means to reach it.
type ImportRequest struct {
	Name       string            `json:"name"`
	Kubeconfig string            `json:"kubeconfig" doc:"The text of the file, up to 4 MiB."`
	Context    string            `json:"context,omitempty" doc:"By default the only context, or the current one."`
	Labels     map[string]string `json:"labels,omitempty"`
}

func clusterOf(c fleet.Cluster) Cluster {
	labels := map[string]string{}
	maps.Copy(labels, c.Labels)
	return Cluster{
		ID: c.ID, Name: c.Name, Kind: string(c.Kind), State: string(c.State), Version: c.Version, Labels: labels,
		Endpoint: c.Report.Endpoint, ManagementID: c.ManagementID, Nodes: c.Report.Nodes, NodesReady: c.Report.NodesReady,
		Groups: each(c.Source.Groups, func(g fleet.Group) Group {
			return Group{Kind: g.Kind, Name: g.Name, Version: g.Version, Replicas: g.Replicas, Ready: g.Ready, Rolling: g.Rolling}
		}),
		Problem: c.Problem, WhyNotUpgradable: c.WhyNotUpgradable(), UpgradeID: c.UpgradeID,
		CreatedAt: c.CreatedAt, CheckedAt: c.CheckedAt, LastSeenAt: c.SeenAt,
	}
}

func (a *api) clusterRoutes() {
	handle(a, operation{"listClusters", http.MethodGet, "/clusters", fleet.Viewer, "List clusters", 0}, a.listClusters)
	handle(a, operation{"importCluster", http.MethodPost, "/clusters", fleet.Admin, "Import a cluster", http.StatusCreated}, a.importCluster)
	handle(a, operation{"getCluster", http.MethodGet, "/clusters/{id}", fleet.Viewer, "Get a cluster", 0}, a.getCluster)
	handle(a, operation{"listNodes", http.MethodGet, "/clusters/{id}/nodes", fleet.Viewer, "List all of a cluster's Nodes", 0}, a.listNodes)
	handle(a, operation{"refreshCluster", http.MethodPost, "/clusters/{id}/refresh", fleet.Operator, "Have a cluster checked now", http.StatusAccepted}, a.refreshCluster)
	register(a, operation{"removeCluster", http.MethodDelete, "/clusters/{id}", fleet.Admin, "Forget a cluster", 0}, a.removeCluster)
}

func (a *api) listClusters(ctx context.Context, in *struct {
	Paging
	State        string `query:"state"`
	Kind         string `query:"kind"`
	ManagementID string `query:"managementId"`
},
) (List[Cluster], error) {
	q := in.query()
	q.State, q.Kind, q.ClusterID = in.State, in.Kind, in.ManagementID
	page, err := a.Read().Clusters(ctx, q)
	return listOf(page, clusterOf), err
}

func (a *api) importCluster(ctx context.Context, in *struct{ Body ImportRequest }) (Cluster, error) {
	c, err := a.Clusters.Import(ctx, caller(ctx), jobs.Import{
		Name: in.Body.Name, Kubeconfig: fleet.Kubeconfig(in.Body.Kubeconfig), Access: fleet.Access{Context: in.Body.Context}, Labels: in.Body.Labels,
	})
	return clusterOf(c), err
}

func (a *api) getCluster(ctx context.Context, in *byID) (Cluster, error) {
	c, err := a.Read().Cluster(ctx, in.ID)
	return clusterOf(c), err
}

func (a *api) listNodes(ctx context.Context, in *byID) (List[Node], error) {
	nodes, err := a.Read().Nodes(ctx, in.ID)
	return listOf(fleet.List[fleet.Node]{Items: nodes, Total: len(nodes)}, func(n fleet.Node) Node { return Node(n) }), err
}

func (a *api) refreshCluster(ctx context.Context, in *byID) (Cluster, error) {
	c, err := a.Clusters.Refresh(ctx, in.ID)
	return clusterOf(c), err
}

func (a *api) removeCluster(ctx context.Context, in *byID) (*struct{}, error) {
	return nil, a.Clusters.Remove(ctx, caller(ctx), in.ID)
}
