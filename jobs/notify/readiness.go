package notify

import (
	"context"
	"slices"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/notice"
)

// queueReadiness gives each subscriber the week's summary, unless the outbox shows that it has had it.
// Only Run's goroutine queues summaries, so none can come between that read and the write.
func (n *Service) queueReadiness(ctx context.Context) error {
	now := n.Now()
	week := notice.WeekStart(now)
	for _, r := range n.Receivers() {
		if !slices.Contains(r.EventTypes, notice.OnReadiness) {
			continue
		}
		// A summary from after this week means that the clock was set back, and must not silence the weeks until then.
		previous, err := n.DB.LastReadinessSummary(ctx, r.Name, week.Add(notice.Week))
		if err != nil {
			return err
		}
		if !previous.At.Before(week) {
			continue
		}
		clusters, err := n.DB.FleetReadiness(ctx, fleet.Query{})
		if summary, found := r.ReadinessSummary(clusters, previous, now); err == nil && found {
			err = n.DB.Update(ctx, func(tx db.Tx) error { return tx.AddDelivery(ctx, notice.NewDelivery(r.Name, summary)) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
