package fleet

import (
	"cmp"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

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

// Retry returns the delay before the next probe. The delay doubles each time, but the last one ends with the grace period.
func (o Outage) Retry(grace time.Duration, now time.Time) time.Duration {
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
