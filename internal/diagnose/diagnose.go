// Package diagnose asks the cluster that is being upgraded why a roll waits. It only reads.
//
// Each function reports false if it sees no cause. A read that is denied is a [kube.DeniedError],
// unless another read still finds a cause.
package diagnose

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// The bounds that a driver puts on one look.
const (
	// Most bounds what is shown, and the calls that find it, however many machines are stuck.
	Most = 3
	// Timeout keeps a cluster that hangs from delaying the verdict, which does not depend on it.
	Timeout = 4 * time.Second
)

// patience is how long a healthy roll may wait on a budget, a volume or a new Node.
const patience = 5 * time.Minute

// overdue reports whether a wait has outlasted that. One whose start is unknown has not.
func overdue(since, now time.Time) bool { return !since.IsZero() && now.Sub(since) >= patience }

// found makes a diagnosis fit to show, since nearly all of its words come from the cluster.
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

// explained adds to a statement whatever reasons there are for it.
func explained(statement string, reasons ...string) string {
	for _, reason := range reasons {
		if reason != "" {
			statement += ": " + reason
		}
	}
	return statement
}
