package fleet

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Report is what a probe read from a cluster's own API server.
type Report struct {
	Identity   string `json:"identity"` // the UID of kube-system, which survives changes of address and credentials
	Endpoint   string `json:"endpoint"`
	Insecure   bool   `json:"insecure,omitempty"` // the server's certificate is not verified
	Version    string `json:"version"`
	ClusterAPI string `json:"clusterApi,omitempty"` // the version of Cluster API that it serves, if any
	Nodes      int    `json:"nodes"`
	NodesReady int    `json:"nodesReady"`

	OldestKubelet string `json:"oldestKubelet,omitempty"` // empty if no Node has a version

	Proxy ProxyURL `json:"proxy,omitempty"` // the proxy that the probe used

	NodesProblem      string    `json:"nodesProblem,omitempty"`     // why the Nodes could not be listed
	NodesKeptFrom     time.Time `json:"nodesKeptFrom,omitzero"`     // if NodesProblem is set, when Nodes were last listed; zero if never
	CredentialExpires time.Time `json:"credentialExpires,omitzero"` // zero if the credential states no expiry
	Utilities         []Utility `json:"utilities,omitempty"`

	Fingerprint   Fingerprint `json:"fingerprint,omitzero"`    // identifies the kubeconfig that the probe used
	ImportProblem string      `json:"importProblem,omitempty"` // why the imported credentials failed, if the probe used the Secret instead
}

// merge returns the fresh report, and fills each part that could not be read from r, the previous report. seenAt is when r was read.
func (r Report) merge(fresh Report, seenAt time.Time) Report {
	if fresh.NodesProblem != "" {
		fresh.Nodes, fresh.NodesReady, fresh.NodesKeptFrom = r.Nodes, r.NodesReady, r.nodesSeenAt(seenAt)
		fresh.OldestKubelet = r.OldestKubelet
	}
	fresh.Utilities = slices.Clone(fresh.Utilities)
	for i, u := range fresh.Utilities {
		if j := slices.IndexFunc(r.Utilities, func(old Utility) bool { return old.Namespace == u.Namespace }); j >= 0 && u.Problem != "" {
			kept := r.Utilities[j]
			kept.KeptFrom, kept.Problem = kept.seenAt(seenAt), u.Problem
			fresh.Utilities[i] = kept
		}
	}
	return fresh
}

func (r Report) nodesSeenAt(reported time.Time) time.Time {
	if r.NodesProblem != "" {
		return r.NodesKeptFrom
	}
	return reported
}

// NodesSeenAt returns when the cluster's Nodes were last listed, or zero if they never were.
func (c Cluster) NodesSeenAt() time.Time { return c.Report.nodesSeenAt(c.SeenAt) }

func (u Utility) seenAt(reported time.Time) time.Time {
	if u.Problem != "" {
		return u.KeptFrom
	}
	return reported
}

// Outage is a series of failed probes. It is zero if the latest probe succeeded.
type Outage struct {
	Since    time.Time `json:"since,omitzero"`
	Failures int       `json:"failures,omitempty"`
	Why      string    `json:"why,omitempty"` // the latest error
	Cause    Cause     `json:"cause,omitempty"`
	// Announced is set once the outage has been notified, so that the recovery is notified too.
	Announced bool `json:"announced,omitempty"`
}

// minFailures keeps two failures from counting as an outage only because Slipway was stopped between them.
const minFailures = 3

func (o *Outage) recordFailure(cause error, now time.Time) {
	if o.Since.IsZero() || o.Since.After(now) { // or the clock was set back
		o.Since = now
	}
	o.Failures, o.Why, o.Cause = o.Failures+1, fault.MessageOf(cause), CauseOf(cause)
}

func (o Outage) pastGrace(grace time.Duration, now time.Time) bool {
	return grace == 0 || o.Failures >= minFailures && now.Sub(o.Since) >= grace
}

// RetryDelay returns the delay before the next probe. The delay doubles each time, but the last one ends with the grace period.
func (o Outage) RetryDelay(grace time.Duration, now time.Time) time.Duration {
	span := now.Sub(o.Since)
	return max(min(span, grace-span), grace/12)
}

// Failing reports whether the cluster's probes are failing, but no outage has been announced yet.
func (c Cluster) Failing() bool {
	return c.Outage.Failures > 0 && !c.Missing() && (c.Problem == "" || !c.Outage.Announced)
}

// RecordProbe records a successful probe, and returns any audit events.
func (c *Cluster) RecordProbe(report Report, now time.Time) (events []Event) {
	if c.Outage.Announced {
		message := "It is reachable again, and was last seen " + display.Duration(now.Sub(c.SeenAt)) + " ago"
		if c.SeenAt.IsZero() {
			message = "It is reachable for the first time"
		}
		events = append(events, c.Event(now, System, "cluster.reachable", message))
	}
	c.Report, c.Problem, c.Outage, c.CheckedAt, c.SeenAt = c.Report.merge(report, c.SeenAt), "", Outage{}, now, now
	c.Version = cmp.Or(c.Source.Version, report.Version)
	return events
}

// RecordProbeFailure records a failed probe, and keeps the last report.
// The cluster becomes unreachable once probes have failed for the grace period, which may be zero.
func (c *Cluster) RecordProbeFailure(cause error, grace time.Duration, now time.Time) (events []Event) {
	c.Outage.recordFailure(cause, now)
	if c.Failing() && c.Outage.pastGrace(grace, now) {
		c.Problem, c.Outage.Announced = c.Outage.Why, true
		events = append(events, c.Event(now, System, "cluster.unreachable", c.Problem))
	}
	c.recordFailedProbe(now)
	return events
}

// RecordManagementOutage records that the cluster could not be probed because its management cluster is failing.
// The two become unreachable together, and only the management cluster gets a notification and an audit event.
func (c *Cluster) RecordManagementOutage(management Cluster, cause error, now time.Time) {
	c.Outage.recordFailure(cause, now)
	if management.Problem != "" {
		c.Problem, c.Outage = fault.MessageOf(cause), Outage{Announced: c.Outage.Announced}
	}
	c.recordFailedProbe(now)
}

// recordFailedProbe updates Problem and CheckedAt. CheckedAt stays zero during a new cluster's grace period, or the cluster would show as stable.
func (c *Cluster) recordFailedProbe(now time.Time) {
	if c.Problem != "" {
		c.Problem = cmp.Or(c.Outage.Why, c.Problem)
	}
	if c.Problem != "" || !c.CheckedAt.IsZero() {
		c.CheckedAt = now
	}
}
