package fleet

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"slipway/internal/input"
)

// HostedCluster is the cloud service's latest description of a cluster. It is zero unless a driver has recognized the cluster as hosted.
type HostedCluster struct {
	Kind     Kind              `json:"kind,omitempty"` // the driver that read it
	Scope    Scope             `json:"scope"`
	Name     string            `json:"name"`
	Version  string            `json:"version"`  // the minor, as in "v1.33"
	Endpoint string            `json:"endpoint"` // normalized by EndpointKey
	VPCID    string            `json:"vpcId"`
	Tags     map[string]string `json:"tags,omitempty"`
	Support  SupportDates      `json:"support,omitzero"`
	// DriverData holds the driver's own fields, and is opaque to other packages.
	DriverData json.RawMessage `json:"driverData,omitempty"`

	ReadAt  time.Time `json:"readAt"`
	Problem string    `json:"problem,omitempty"` // why the latest read failed, whole or in part
	Partial bool      `json:"-"`                 // some fields were kept from the previous read
}

// HostedListing is a cluster that was listed in an account, imported or not.
type HostedListing struct {
	HostedCluster
	ClusterID   string // empty unless it is in Slipway
	ClusterName string
}

// The values of a Query's State in a list of hosted clusters.
const (
	ListingImported    = "imported"
	ListingNotImported = "not-imported"
)

// EndpointKey normalizes an API server's address, for comparison.
func EndpointKey(endpoint string) string {
	return strings.TrimSuffix(strings.TrimSuffix(input.Keyword(endpoint), "/"), ":443")
}

// Labels returns the cluster's tags that are valid as labels.
func (h HostedCluster) Labels() map[string]string {
	labels := map[string]string{}
	for key, value := range h.Tags {
		if labelKey.MatchString(key) && labelValue.MatchString(value) {
			labels[key] = value
		}
	}
	return labels
}

// IsHosted reports whether a service has described the cluster.
func (c Cluster) IsHosted() bool { return c.Hosted.Name != "" }

// HostName names the service that runs a hosted cluster.
func (c Cluster) HostName() string { return c.Drivers.Info(c.Hosted.Kind).Name }

// SetHosted records the cloud service's description of the cluster, and returns any audit events.
// A discovered cluster keeps its kind, so that its upgrades go through Cluster API.
func (c *Cluster) SetHosted(fresh HostedCluster, now time.Time) []Event {
	if fresh.Name == "" { // the read was skipped, or failed
		c.Hosted.Problem = cmp.Or(fresh.Problem, c.Hosted.Problem)
		return nil
	}
	if fresh.ReadAt = now; fresh.Partial {
		fresh.ReadAt, fresh.Partial = c.Hosted.ReadAt, false // it is as old as its oldest part
	}
	known := c.IsHosted()
	if c.Hosted = fresh; !c.Discovered() {
		c.Kind = fresh.Kind
	}
	if known {
		return nil
	}
	return []Event{c.Event(now, System, "cluster.recognize", "It is the "+c.HostName()+" cluster "+fresh.Name+" in "+fresh.Scope.String())}
}
