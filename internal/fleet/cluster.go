package fleet

import (
	"cmp"
	"maps"
	"time"
)

// Kind says which driver, if any, can upgrade a cluster.
type Kind string

// The kinds that a cluster has until a driver recognizes it as one of its own.
const (
	External Kind = "external" // imported directly
	CAPI     Kind = "capi"     // discovered in a management cluster
)

// ClusterState is derived from the checks and the active upgrade.
type ClusterState string

// The states of a cluster.
const (
	Importing   ClusterState = "importing" // known, but not yet checked
	Stable      ClusterState = "stable"
	Upgrading   ClusterState = "upgrading"
	Unreachable ClusterState = "unreachable"
	Missing     ClusterState = "missing" // its Cluster object is gone, and no other has taken its place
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

	// A discovered cluster has a management cluster and a Source in it. A missing one outlives both.
	ManagementID   string
	ManagementName string // empty for a reader who may not see it
	Source         Source
	MissingSince   time.Time // zero unless it is missing
	Discovery      Discovery

	AlsoImported bool              // it was discovered, and Slipway has its own credentials too
	OwnLabels    map[string]string // those of its import, which win over those of its Source
	Access       Access            // of an imported cluster
	Hosted       HostedCluster
	ManagedBy    Tool // what the config says of it, once ManagedBy.Resolve has looked
	Settings
	VPCID    string // of its claim, if any
	Warnings []Warning

	Report  Report // from the last check that succeeded
	Problem string // why it is unreachable or missing; otherwise empty
	Outage  Outage

	UpgradeID   string // the active upgrade, if any
	UpgradeKind Kind   // of the driver that planned it
	AwaitedTool Tool   // through which a person must make the change that the upgrade waits for, if it does
	RolloutID   string // the active rollout that has it, if any

	CreatedAt time.Time
	CheckedAt time.Time
	SeenAt    time.Time // zero if it has never answered

	Drivers Drivers // describe it. The database attaches them to each cluster that it reads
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

// Missing reports whether the Cluster object is gone that was the only way to the cluster.
func (c Cluster) Missing() bool { return !c.MissingSince.IsZero() }

// UpgradedByClusterAPI reports whether the active upgrade, or else the next one, goes through the objects of its management cluster.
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

// SetSource records what the management cluster says of the cluster.
func (c *Cluster) SetSource(source Source) {
	c.Source, c.Version = source, cmp.Or(source.Version, c.Report.Version)
	c.Kind, c.Labels = cmp.Or(source.Kind, CAPI), source.Labels
	c.keepOwnLabels()
}

func (c *Cluster) keepOwnLabels() {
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
