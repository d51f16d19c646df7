package fleet

import (
	"cmp"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Outage is a run of failed checks. It is zero for a cluster that answered its latest one.
type Outage struct {
	Since    time.Time `json:"since,omitzero"`
	Failures int       `json:"failures,omitempty"`
	Why      string    `json:"why,omitempty"` // of the latest failure
	Cause    Cause     `json:"cause,omitempty"`
	// Announced is set once a notice has named this cluster, so that another says when it is back.
	Announced bool `json:"announced,omitempty"`
}

// minFailures keeps two failures from counting as an outage only because Slipway was stopped between them.
const minFailures = 3

func (o *Outage) failed(cause error, now time.Time) {
	if o.Since.IsZero() || o.Since.After(now) { // or the clock was set back
		o.Since = now
	}
	o.Failures, o.Why, o.Cause = o.Failures+1, fault.MessageOf(cause), CauseOf(cause)
}

func (o Outage) lasted(grace time.Duration, now time.Time) bool {
	return grace == 0 || o.Failures >= minFailures && now.Sub(o.Since) >= grace
}

// Retry returns how soon to check again. The pause doubles, and the last one ends with the grace period.
func (o Outage) Retry(grace time.Duration, now time.Time) time.Duration {
	span := now.Sub(o.Since)
	return max(min(span, grace-span), grace/12)
}

// Failing reports whether the cluster's checks have begun to fail, and it is too early to say so in a notice.
func (c Cluster) Failing() bool {
	return c.Outage.Failures > 0 && !c.Missing() && (c.Problem == "" || !c.Outage.Announced)
}

// RecordProbe records a check that succeeded, and returns what the audit trail should say of it.
func (c *Cluster) RecordProbe(report Report, now time.Time) (events []Event) {
	if c.Outage.Announced {
		message := "It answers again, and was last seen " + display.Duration(now.Sub(c.SeenAt)) + " ago"
		if c.SeenAt.IsZero() {
			message = "It answers for the first time"
		}
		events = append(events, c.Event(now, System, "cluster.reachable", message))
	}
	c.Report, c.Problem, c.Outage, c.CheckedAt, c.SeenAt = c.Report.then(report, c.SeenAt), "", Outage{}, now, now
	c.Version = cmp.Or(c.Source.Version, report.Version)
	return events
}

// RecordProbeFailure records a check that failed. The cluster is unreachable once its checks have failed for the grace period,
// or at once without one. What was last seen stays, with its time.
func (c *Cluster) RecordProbeFailure(cause error, grace time.Duration, now time.Time) (events []Event) {
	c.Outage.failed(cause, now)
	if c.Failing() && c.Outage.lasted(grace, now) {
		c.Problem, c.Outage.Announced = c.Outage.Why, true
		events = append(events, c.Event(now, System, "cluster.unreachable", c.Problem))
	}
	c.checkFailed(now)
	return events
}

// RecordManagementOutage records a check that could not be made, because the only way to the cluster is through a management cluster that fails.
// It becomes unreachable together with that one, whose notice and audit row stand for both.
func (c *Cluster) RecordManagementOutage(management Cluster, cause error, now time.Time) {
	c.Outage.failed(cause, now)
	if management.Problem != "" {
		c.Problem, c.Outage = fault.MessageOf(cause), Outage{Announced: c.Outage.Announced}
	}
	c.checkFailed(now)
}

// checkFailed leaves a cluster that has had no check importing, since with one it would be stable.
func (c *Cluster) checkFailed(now time.Time) {
	if c.Problem != "" {
		c.Problem = cmp.Or(c.Outage.Why, c.Problem)
	}
	if c.Problem != "" || !c.CheckedAt.IsZero() {
		c.CheckedAt = now
	}
}
