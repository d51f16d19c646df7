package fleet

import (
	"cmp"
	"maps"
	"time"
)

// Kind says which driver, if any, can upgrade a cluster.
type Kind string

// The default kinds, which a cluster has until a driver recognizes it.
const (
	External Kind = "external" // imported directly
	CAPI     Kind = "capi"     // discovered in a management cluster
)

// ClusterState is derived from the latest probes and the active upgrade.
type ClusterState string

// The states of a cluster.
const (
	Importing   ClusterState = "importing" // stored, but not yet probed
	Stable      ClusterState = "stable"
	Upgrading   ClusterState = "upgrading"
	Unreachable ClusterState = "unreachable"
	Missing     ClusterState = "missing" // its Cluster object was deleted, and no other replaces it
)

// ClusterStates lists every state of a cluster.
var ClusterStates = []ClusterState{Stable, Upgrading, Unreachable, Missing, Importing}

// Cluster is what Slipway last learned about a cluster.
type Cluster struct {
	ID      string
	Name    string
	Labels  map[string]string
	Kind    Kind
	State   ClusterState
	Version string

	// A discovered cluster has a management cluster and a Source. Its entry stays, as missing, if either is removed.
	ManagementID   string
	ManagementName string // empty for a reader who may not see it
	Source         Source
	MissingSince   time.Time // zero unless it is missing
	Discovery      Discovery

	AlsoImported bool              // it was both discovered and imported
	OwnLabels    map[string]string // labels set on import; they override the Cluster object's
	Access       Access            // where an imported cluster's credentials come from
	Hosted       HostedCluster
	ManagedBy    Tool // from the config; set by ManagedBy.Resolve
	Settings
	VPCID    string // the VPC that it has claimed, if any
	Warnings []Warning

	Report  Report // from the last successful probe
	Problem string // why it is unreachable or missing; otherwise empty
	Outage  Outage

	UpgradeID   string // the active upgrade, if any
	UpgradeKind Kind   // the driver that planned the active upgrade
	AwaitedTool Tool   // set while the upgrade waits for a user to make a change with this tool
	AwaitsMerge bool   // that change is an open pull request
	// QueuedUpgradeID is an upgrade that waits for its rollout to start it. It is not active, and holds nothing up.
	QueuedUpgradeID string
	RolloutID       string // an active rollout that includes it, an approved one if there is any
	Reserved        bool   // that rollout has been approved

	CreatedAt time.Time
	CheckedAt time.Time
	SeenAt    time.Time // the last successful probe; zero if there was none

	Drivers Drivers // attached by the database to each cluster that it reads
}

// Settings are what a person chooses for a cluster.
type Settings struct {
	AllowInstallations bool
	Utilities          []string // the namespaces to check; nil means the default
	VersionTool        Tool     // who manages the version of a hosted cluster; empty means that its tags decide
}

// Imported reports whether Slipway has the cluster's own kubeconfig.
func (c Cluster) Imported() bool { return c.AlsoImported || !c.Discovered() && !c.Missing() }

// Discovered reports whether a Cluster object describes the cluster. It may be imported as well.
func (c Cluster) Discovered() bool { return c.ManagementID != "" && !c.Missing() }

// Missing reports whether the cluster's Cluster object is gone, and Slipway has no other way to reach it.
func (c Cluster) Missing() bool { return !c.MissingSince.IsZero() }

// UpgradedByClusterAPI reports whether the active or next upgrade writes to objects in the management cluster.
func (c Cluster) UpgradedByClusterAPI() bool {
	return c.Discovered() && !c.Drivers.Info(cmp.Or(c.UpgradeKind, c.Kind)).Hosted
}

// WhyNotUpgradable explains why no upgrade can be requested, or returns "" if one can.
func (c Cluster) WhyNotUpgradable() string {
	switch distribution, known := c.Distribution(); {
	case c.Missing():
		return "it is missing: " + c.Problem
	case c.Kind != External:
		return c.Source.Refusal
	case c.Report.ClusterAPI != "":
		return "this management cluster was imported directly, and Slipway upgrades a cluster through the Cluster API objects that describe it"
	case known:
		return "it was imported directly, and " + distribution.Unrecognized
	default:
		return "it was imported directly, and Slipway replaces no machine itself; if Cluster API manages it, import its management cluster"
	}
}

// SetSource records the management cluster's description of the cluster.
func (c *Cluster) SetSource(source Source) {
	c.Source, c.Version = source, cmp.Or(source.Version, c.Report.Version)
	c.Kind, c.Labels = cmp.Or(source.Kind, CAPI), source.Labels
	c.applyOwnLabels()
}

func (c *Cluster) applyOwnLabels() {
	if len(c.OwnLabels) > 0 {
		labels := map[string]string{}
		maps.Copy(labels, c.Labels)
		maps.Copy(labels, c.OwnLabels)
		c.Labels = labels
	}
}

// Event returns an audit event about the cluster.
func (c Cluster) Event(at time.Time, actor, action, message string) Event {
	return Event{At: at, Actor: actor, Action: action, Message: message, ClusterID: c.ID, ClusterName: c.Name}
}
