package api

import (
	"cmp"
	"maps"
	"time"

	"slipway/internal/fleet"
)

// Cluster is what Slipway last learned about a cluster.
type Cluster struct {
	ID               string            `json:"id"`
	Name             string            `json:"name"`
	Kind             string            `json:"kind"`
	State            string            `json:"state" doc:"importing, stable, upgrading, unreachable or missing."`
	Version          string            `json:"version"`
	Labels           map[string]string `json:"labels"`
	ImportLabels     map[string]string `json:"importLabels,omitzero" doc:"Of a cluster that is both imported and discovered: those that a PATCH replaces. They win over those of its Cluster object."`
	Endpoint         string            `json:"endpoint,omitempty"`
	ManagementID     string            `json:"managementId,omitempty" doc:"The cluster that it was discovered in."`
	Nodes            int               `json:"nodes"`
	NodesReady       int               `json:"nodesReady"`
	Groups           []Group           `json:"groups" nullable:"false"`
	Problem          string            `json:"problem,omitempty" doc:"Why it is unreachable or missing."`
	WhyNotUpgradable string            `json:"whyNotUpgradable,omitempty"`
	UpgradeID        string            `json:"upgradeId,omitempty" doc:"The active upgrade, or else one that is queued in a rollout."`
	AwaitsCommit     bool              `json:"awaitsCommit,omitempty" doc:"That upgrade waits for a person to commit or apply a change, or to merge its pull request."`
	RolloutID        string            `json:"rolloutId,omitempty" doc:"The active rollout that has it."`
	CreatedAt        time.Time         `json:"createdAt"`
	CheckedAt        time.Time         `json:"checkedAt,omitzero"`
	LastSeenAt       time.Time         `json:"lastSeenAt,omitzero"`

	Failing Staleness `json:"failing,omitzero" doc:"Set while its checks fail, and have not yet failed for long enough to make it unreachable."`

	NodesProblem       string    `json:"nodesProblem,omitempty" doc:"Why the Nodes could not be listed. They and their counts are then as of nodesSeenAt."`
	NodesSeenAt        time.Time `json:"nodesSeenAt,omitzero" doc:"When the Nodes were last listed."`
	VPCID              string    `json:"vpcId" doc:"The VPC that it holds. Empty if none."`
	AllowInstallations bool      `json:"allowInstallations"`
	Warnings           []Warning `json:"warnings" nullable:"false"`
	ClaimWarnings      []string  `json:"claimWarnings,omitempty" nullable:"false" doc:"Only in the answer to a claim, or to an import with one: whose load balancers it may have cost the public subnets, and what to do."`
	Utilities          []string  `json:"utilities,omitzero" nullable:"false" doc:"The namespaces that are checked. Absent if it has the default."`
	SecretName         string    `json:"secretName,omitempty" doc:"The secret that holds its kubeconfig."`
	EKSName            string    `json:"eksName,omitempty" doc:"Set if its endpoint, CA and token all come from EKS."`
	ProxyURL           string    `json:"proxyUrl,omitempty" doc:"The proxy that it last answered through, without its user and password."`
	InCluster          bool      `json:"inCluster,omitempty" doc:"Set if Slipway runs in it, and signs in as its own pod."`
	Scope

	Owner       string `json:"owner,omitempty" doc:"What passes changes down to its groups: a ClusterClass, or EKS Anywhere."`
	GitOps      string `json:"gitOps,omitempty" doc:"The tool that owns its versions, from Git or not: Flux, Argo CD, Rancher Fleet, Helm, or what managedBy names. Slipway then writes nothing."`
	ManagedBy   string `json:"managedBy,omitempty" doc:"What the config says of it: a tool, or none."`
	VersionTool string `json:"versionTool,omitempty" doc:"On EKS, what its settings say of that. The config wins."`
	Etcd        Etcd   `json:"etcd,omitzero"`
	Rolling     string `json:"rolling,omitempty" doc:"What is under way, whoever began it. A request must wait for it, or repair it."`

	Repair *Repair `json:"repair,omitempty" doc:"Set if a roll is stuck or half done, and no upgrade is active."`

	Imported     bool      `json:"imported" doc:"Slipway has its own credentials. It may have a management cluster too."`
	MissingSince time.Time `json:"missingSince,omitzero" doc:"When its Cluster object vanished."`
	Stale        Staleness `json:"stale,omitzero" doc:"Set while its version and groups are not kept current."`
	Copies       []Copy    `json:"copies,omitempty" nullable:"false" doc:"Other Cluster objects that lead to it, as during a move."`

	Support Support `json:"support"`
	EKS     *EKS    `json:"eks,omitempty" doc:"Only for a cluster on EKS. Its kind is capi if a Cluster object describes it."`
}

// Copy is another Cluster object that points to a cluster, which Slipway does not follow.
type Copy struct {
	ManagementID string `json:"managementId"`
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	UID          string `json:"uid"`
	Paused       bool   `json:"paused"`
}

// Staleness says since when, and why, a cluster's data is out of date.
type Staleness struct {
	Since time.Time `json:"since"`
	Why   string    `json:"why"`
}

// Support is how long upstream, EKS or EKS Anywhere supports a cluster's version.
type Support struct {
	State  string    `json:"state" doc:"supported, ending (within 90 days), extended (on EKS or EKS Anywhere, and charged for), ended or unknown."`
	EndsAt time.Time `json:"endsAt,omitzero"`
}

// Etcd says where a cluster's etcd runs. Only a managed one has more than endpoints.
type Etcd struct {
	Mode      string    `json:"mode" doc:"stacked, managed or unmanaged."`
	Name      string    `json:"name,omitempty" doc:"Of its EtcdadmCluster."`
	Version   string    `json:"version,omitempty"`
	Endpoints []string  `json:"endpoints,omitempty" nullable:"false"`
	Members   []Machine `json:"members,omitempty" nullable:"false"`
	Problem   string    `json:"problem,omitempty" doc:"Why it is unhealthy, missing or unreadable."`
}

// Group is a cluster's control plane, or one pool of its workers.
type Group struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Version  string `json:"version"`
	Replicas int    `json:"replicas"`
	Ready    int    `json:"ready"`
	Rolling  bool   `json:"rolling"`

	Image        string   `json:"image,omitempty" doc:"What its template pins."`
	ImageProblem string   `json:"imageProblem,omitempty" doc:"Why its image is not known."`
	Systems      []System `json:"systems,omitempty" nullable:"false" doc:"What its machines run, each once."`

	Machines []Machine `json:"machines,omitempty" nullable:"false" doc:"Only while it rolls."`
}

func (a *api) clusterOf(c fleet.Cluster) Cluster {
	c = a.Rules().ManagedBy.Resolve(c)
	labels := map[string]string{}
	maps.Copy(labels, c.Labels)
	var importLabels map[string]string
	if c.Imported() && c.Discovered() {
		importLabels = c.EditableLabels()
	}
	support := a.Lifecycle.SupportOf(c, a.Now())
	var repair *Repair
	if r, ok := c.Repair(a.Now()); ok {
		repair = repairOf(r)
	}
	var failing Staleness
	if c.InOutageGracePeriod() {
		failing = Staleness{Since: c.Outage.Since, Why: c.Outage.Why}
	}
	return Cluster{
		ID: c.ID, Name: c.Name, Kind: string(c.Kind), State: string(c.State), Version: c.Version, Labels: labels, ImportLabels: importLabels,
		Endpoint: c.Report.Endpoint, ProxyURL: c.Report.Proxy.String(), ManagementID: c.ManagementID, Nodes: c.Report.Nodes, NodesReady: c.Report.NodesReady,
		Groups: each(c.Source.Groups, groupOf), Problem: c.Problem, WhyNotUpgradable: c.WhyNotUpgradable(), UpgradeID: cmp.Or(c.UpgradeID, c.QueuedUpgradeID), AwaitsCommit: c.AwaitedTool != "", RolloutID: c.RolloutID,
		CreatedAt: c.CreatedAt, CheckedAt: c.CheckedAt, LastSeenAt: c.SeenAt, Failing: failing, NodesSeenAt: c.NodesSeenAt(),
		NodesProblem: c.Report.NodesProblem, VPCID: c.VPCID, AllowInstallations: c.AllowInstallations, Warnings: each(c.Warnings, a.warningOf),
		Utilities: c.Utilities, SecretName: c.Access.SecretName, EKSName: c.Access.CloudName, InCluster: c.Access.InCluster, Scope: Scope(c.Access.Scope),
		Owner: c.Source.Owner, GitOps: string(c.Tool()), ManagedBy: string(c.ManagedBy), VersionTool: string(c.VersionTool), Etcd: etcdOf(c.Source.Etcd), Rolling: c.Source.Rolling,
		Imported: c.Imported(), MissingSince: c.MissingSince, Stale: Staleness(c.Source.Stale), Copies: each(c.Discovery.Copies, copyOf),
		Support: Support{State: string(support.State), EndsAt: support.End}, EKS: eksOf(c), Repair: repair,
	}
}

func groupOf(g fleet.Group) Group {
	return Group{
		Kind: g.Kind, Name: g.Name, Version: g.Version, Replicas: g.Replicas, Ready: g.Ready, Rolling: g.Rolling,
		Image: g.Image, ImageProblem: g.ImageProblem, Systems: each(g.Systems, systemOf), Machines: each(g.Machines, machineOf),
	}
}

func etcdOf(e fleet.Etcd) Etcd {
	if e.Mode == "" {
		return Etcd{}
	}
	return Etcd{Mode: string(e.Mode), Name: e.Name, Version: e.Version, Endpoints: e.Endpoints, Members: each(e.Members, machineOf), Problem: e.Problem}
}

func copyOf(o fleet.Copy) Copy {
	return Copy{ManagementID: o.ManagementID, Namespace: o.Source.Namespace, Name: o.Source.Name, UID: o.Source.UID, Paused: o.Source.Paused}
}
