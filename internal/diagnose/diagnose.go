// Package diagnose reads the cluster that is being upgraded to find out why a roll is waiting. It never writes.
//
// Each function reports false if it sees no cause. A read that is denied is a [kube.DeniedError],
// unless another read still finds a cause.
package diagnose

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// The limits that a driver puts on one round of diagnosis.
const (
	// Limit caps the number of diagnoses, and so of API calls, however many machines are stuck.
	Limit = 3
	// Timeout keeps a hanging cluster from delaying the step's verdict, which does not depend on a diagnosis.
	Timeout = 4 * time.Second
)

// gracePeriod is how long a healthy roll may wait for a PDB, a volume or a new Node.
const gracePeriod = 5 * time.Minute

// overdue reports whether a wait has outlasted gracePeriod. It is false if the start is unknown.
func overdue(since, now time.Time) bool { return !since.IsZero() && now.Sub(since) >= gracePeriod }

// found sanitizes and shortens a diagnosis, since nearly all of its text comes from the cluster.
func found(d fleet.Diagnosis) (fleet.Diagnosis, bool, error) {
	const most = 6
	d.Summary = display.Sanitize(d.Summary)
	d.Evidence = d.Evidence[:min(len(d.Evidence), most)]
	for i, line := range d.Evidence {
		d.Evidence[i] = display.Sanitize(line)
	}
	return d, true, nil
}

func nothing(err error) (fleet.Diagnosis, bool, error) { return fleet.Diagnosis{}, false, err }

// podsOn returns those of a Node's pods that keep accepts.
func podsOn(ctx context.Context, c *kube.Client, node string, keep func(kube.Pod) bool) ([]kube.Pod, error) {
	var pods []kube.Pod
	q := kube.Query{Resource: kube.Pods, Fields: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	err := kube.Each(ctx, c, q, func(p kube.Pod) { pods = append(pods, p) })
	return slices.DeleteFunc(pods, func(p kube.Pod) bool { return !keep(p) }), err
}

// explained appends each non-empty reason to the statement.
func explained(statement string, reasons ...string) string {
	for _, reason := range reasons {
		if reason != "" {
			statement += ": " + reason
		}
	}
	return statement
}

type event struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Last    time.Time `json:"lastTimestamp"`
	First   time.Time `json:"eventTime"` // newer components set this, and series once the event repeats
	Series  struct {
		Last time.Time `json:"lastObservedTime"`
	} `json:"series"`
}

func (e event) seen() time.Time { return cmp.Or(e.Series.Last, e.Last, e.First) }

// warnings returns an object's newest Warning events. They are optional, so a failed read returns none.
func warnings(ctx context.Context, c *kube.Client, kind, namespace, name string) []string {
	const most = 3
	about := fields.AndSelectors(
		fields.OneTermEqualSelector("involvedObject.kind", kind),
		fields.OneTermEqualSelector("involvedObject.name", name),
		fields.OneTermEqualSelector("type", corev1.EventTypeWarning),
	)
	var events []event
	q := kube.Query{Resource: corev1.SchemeGroupVersion.WithResource("events"), Namespace: namespace, Fields: about.String()}
	if kube.Each(ctx, c, q, func(e event) { events = append(events, e) }) != nil {
		return nil
	}
	slices.SortStableFunc(events, func(a, b event) int { return b.seen().Compare(a.seen()) })
	var lines []string
	for _, e := range events[:min(len(events), most)] {
		lines = append(lines, explained("Event "+e.Reason, e.Message))
	}
	return lines
}
