package diagnose

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"slipway/internal/kube"
)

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
