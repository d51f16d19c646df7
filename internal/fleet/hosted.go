package fleet

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"slipway/internal/input"
)

// HostedCluster is what the service that runs a cluster last said of it. It is zero for a cluster that no driver has recognized as hosted.
type HostedCluster struct {
	Kind     Kind              `json:"kind,omitempty"` // of the driver that read it
	Scope    Scope             `json:"scope"`
	Name     string            `json:"name"`
	Version  string            `json:"version"`  // the minor, as in "v1.33"
	Endpoint string            `json:"endpoint"` // as EndpointKey spells it
	VPCID    string            `json:"vpcId"`
	Tags     map[string]string `json:"tags,omitempty"`
	Support  SupportDates      `json:"support,omitzero"`
	// DriverData is the rest, which only the driver understands.
	DriverData json.RawMessage `json:"driverData,omitempty"`

	ReadAt  time.Time `json:"readAt"`
	Problem string    `json:"problem,omitempty"` // why the latest read failed, whole or in part
	Partial bool      `json:"-"`                 // some parts were kept from the read before
}

// HostedListing is a cluster that was listed in an account, imported or not.
type HostedListing struct {
	HostedCluster
	ClusterID   string // empty unless Slipway has it
	ClusterName string
}

// The values of a Query's State in a list of hosted clusters.
const (
	ListingImported    = "imported"
	ListingNotImported = "not-imported"
)

// EndpointKey is the same for all spellings of one API server's address.
func EndpointKey(endpoint string) string {
	return strings.TrimSuffix(strings.TrimSuffix(input.Keyword(endpoint), "/"), ":443")
}

// Labels returns those of the cluster's tags that can be labels.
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

// SetHosted records what a service says of the cluster, if anything, and returns the events for the audit trail.
// A cluster that a Cluster object describes keeps its kind, so that its upgrades go through Cluster API.
func (c *Cluster) SetHosted(fresh HostedCluster, now time.Time) []Event {
	if fresh.Name == "" { // the service was not asked, or did not answer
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
