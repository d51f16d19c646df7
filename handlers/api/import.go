package api

import (
	"cmp"
	"context"
	"net/http"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/jobs/clusters"
)

// Scope is where in AWS a secret, a VPC or an EKS cluster is.
type Scope struct {
	Account string `json:"account,omitempty" doc:"An AWS account's name in the config file."`
	Region  string `json:"region,omitempty" example:"eu-west-1"`
}

// Credentials are the means to reach a cluster: a kubeconfig, the name of a secret that holds one, or its name in EKS.
type Credentials struct {
	Kubeconfig string `json:"kubeconfig,omitempty" doc:"The text of the file, up to 4 MiB."`
	SecretName string `json:"secretName,omitempty" doc:"The name or ARN of a secret in AWS Secrets Manager."`
	EKSName    string `json:"eksName,omitempty" doc:"Its name in Amazon EKS. With no account or region, all that are configured are searched."`
	InCluster  bool   `json:"inCluster,omitempty" doc:"The cluster that Slipway runs in, as its pod's ServiceAccount."`
	Context    string `json:"context,omitempty" doc:"By default the only context, or the current one."`
	ProxyURL   string `json:"proxyUrl,omitempty" doc:"With eksName: an http, https or socks5 proxy that reaches the endpoint, or none. By default that of the account."`
	Confirm    string `json:"confirm,omitempty" doc:"The code from a refusal to send an EKS token to an address that EKS does not report. It allows that address, with that CA, proxy, cluster name and role."`
	Scope
}

func (c Credentials) parse() (fleet.Kubeconfig, fleet.Access, error) {
	kubeconfig := fleet.Kubeconfig(c.Kubeconfig)
	proxy, err1 := fleet.ParseProxyURL(c.ProxyURL)
	access, err2 := handlers.ParseAccess(kubeconfig, fleet.Access{
		SecretName: c.SecretName, CloudName: c.EKSName, InCluster: c.InCluster, Context: c.Context, Scope: fleet.Scope(c.Scope),
		Proxy: proxy, Confirmed: c.Confirm,
	})
	return kubeconfig, access, cmp.Or(err1, err2)
}

// ImportOptions are the fields of an import other than its name.
type ImportOptions struct {
	Credentials
	ClaimOptions
	PickVPC            bool              `json:"pickVpc,omitempty" doc:"Claim a free VPC, in place of vpcId."`
	Labels             map[string]string `json:"labels,omitempty"`
	Utilities          []string          `json:"utilities,omitzero" doc:"The namespaces to check. Absent means the default, and an empty list none."`
	AllowInstallations bool              `json:"allowInstallations,omitempty"`
	VersionTool        string            `json:"versionTool,omitempty" doc:"On EKS, who manages its version: a tool such as Terraform, or none for Slipway. By default its tags decide."`
}

func (o ImportOptions) parse(name string) (in clusters.Import, err error) {
	in = clusters.Import{Name: name, Labels: o.Labels, Settings: fleet.Settings{AllowInstallations: o.AllowInstallations, Utilities: o.Utilities}}
	if in.Settings.VersionTool, err = fleet.ParseVersionTool(o.VersionTool); err != nil {
		return in, err
	}
	if in.Kubeconfig, in.Access, err = o.Credentials.parse(); err == nil {
		in.Claim, err = handlers.ParseImportClaim(o.VPCID, o.PickVPC, in.Access.Scope, o.Secondary, o.ClusterType)
	}
	return in, err
}

// ImportRequest names a cluster, and the means to reach it.
type ImportRequest struct {
	Name string `json:"name"`
	ImportOptions
}

// TestRequest is an import that need not have a name yet.
type TestRequest struct {
	Name string `json:"name,omitempty"`
	ImportOptions
}

// Connection describes the cluster that answered a connection test.
type Connection struct {
	Endpoint   string    `json:"endpoint"`
	ProxyURL   string    `json:"proxyUrl,omitempty" doc:"The proxy that it answered through, without its user and password."`
	Version    string    `json:"version"`
	Nodes      int       `json:"nodes"`
	NodesReady int       `json:"nodesReady"`
	Warnings   []Finding `json:"warnings" nullable:"false" doc:"Of the cluster itself, and with the check vpc, those before its claim. A test does not try the claim."`
	EKS        *EKS      `json:"eks,omitempty" doc:"Set if it is an EKS cluster."`
}

func (a *api) importRoutes() {
	handle(a, operation{"importCluster", http.MethodPost, "/clusters", account.Admin, "Import a cluster", http.StatusCreated}, a.importCluster)
	handle(a, operation{"testCluster", http.MethodPost, "/clusters/test", account.Admin, "Connect as an import would, and store nothing", 0}, a.testCluster)
	handle(a, operation{"replaceCredentials", http.MethodPut, "/clusters/{id}/credentials", account.Admin, "Replace an imported cluster's credentials", 0}, a.replaceCredentials)
}

func (a *api) importCluster(ctx context.Context, in *struct{ Body ImportRequest }) (Cluster, error) {
	request, err := in.Body.parse(in.Body.Name)
	if err != nil {
		return Cluster{}, err
	}
	c, err := a.Clusters.Import(ctx, caller(ctx), request)
	if err != nil {
		return Cluster{}, err
	}
	return a.withClaimWarnings(ctx, c)
}

func (a *api) testCluster(ctx context.Context, in *struct{ Body TestRequest }) (Connection, error) {
	request, err := in.Body.parse(in.Body.Name)
	if err != nil {
		return Connection{}, err
	}
	c, err := a.Clusters.Test(ctx, request)
	return Connection{
		Endpoint: c.Report.Endpoint, ProxyURL: c.Report.Proxy.String(), Version: c.Version, Nodes: c.Report.Nodes, NodesReady: c.Report.NodesReady,
		Warnings: each(c.Warnings, findingOf), EKS: eksOf(c),
	}, err
}

func (a *api) replaceCredentials(ctx context.Context, in *withBody[Credentials]) (Cluster, error) {
	kubeconfig, access, err := in.Body.parse()
	if err != nil {
		return Cluster{}, err
	}
	c, err := a.Clusters.ReplaceCredentials(ctx, caller(ctx), in.ID, kubeconfig, access)
	return a.clusterOf(c), err
}
