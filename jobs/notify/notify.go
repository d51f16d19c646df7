// Package notify delivers the notices in the outbox.
package notify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/safely"
	"slipway/jobs"
)

// Sender sends notices to receivers. Only it knows their URLs and secrets, and its errors contain neither.
type Sender interface {
	Receivers() []notice.Receiver
	// Send makes one attempt, with a timeout. A Refused error is permanent.
	Send(ctx context.Context, d notice.Delivery, now time.Time) error
}

// deliveryRetention is how long a finished delivery stays listed.
const deliveryRetention = 30 * 24 * time.Hour

// Slack allows about one message a second. Routine notices stay within that, so that a burst of them never causes a Retry-After that delays an urgent one.
const (
	slackInterval = time.Second
	slackBurst    = 5
)

// Service sends what is in the outbox at least once. Each receiver gets its urgent notices first, and otherwise all in order.
type Service struct {
	jobs.Env
	backoff   notice.Backoff
	sender    Sender
	refreshed chan struct{}

	mu       sync.Mutex
	limiters map[string]*rate.Limiter // for each Slack receiver, by name
}

// New subscribes the sender's receivers to env's database, so call it before any job runs. Nothing is sent until Run.
func New(env jobs.Env, sender Sender) *Service {
	n := &Service{Env: env, backoff: notice.DefaultBackoff, sender: sender, refreshed: make(chan struct{}, 1)}
	n.subscribe()
	return n
}

// Refresh follows a change of the sender's receivers. A name that stays keeps its queue, and the queue of one that goes is marked as failed.
func (n *Service) Refresh(ctx context.Context) error {
	n.subscribe()
	// Wait for any transaction that began with the old receivers, so that the clean-up sees what it has queued.
	err := n.DB.Update(ctx, func(db.Tx) error { return nil })
	select {
	case n.refreshed <- struct{}{}:
	default:
	}
	return err
}

func (n *Service) subscribe() {
	n.mu.Lock()
	defer n.mu.Unlock()
	receivers, limiters := n.Receivers(), map[string]*rate.Limiter{}
	for _, r := range receivers {
		if r.Kind == notice.Slack {
			limiters[r.Name] = cmp.Or(n.limiters[r.Name], rate.NewLimiter(rate.Every(slackInterval), slackBurst))
		}
	}
	n.limiters = limiters
	n.DB.Subscribe(receivers)
}

func (n *Service) limiter(receiver string) *rate.Limiter {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.limiters[receiver]
}

// Receivers returns the config file's receivers, in its order.
func (n *Service) Receivers() []notice.Receiver {
	return n.sender.Receivers()
}

// Test queues a test notice. It ends the backoff of the deliveries ahead of it, but a receiver's Retry-After still applies.
func (n *Service) Test(ctx context.Context, by account.User, receiver string) (notice.Delivery, error) {
	if !slices.ContainsFunc(n.Receivers(), func(r notice.Receiver) bool { return r.Name == receiver }) {
		return notice.Delivery{}, fault.Errorf(fault.NotFound, "there is no receiver named %q in the config file", display.Sanitize(receiver))
	}
	now := n.Now()
	d := notice.NewDelivery(receiver, notice.Notice{
		EventType: notice.OnTest, At: now, Actor: by.Name, Title: "A test from Slipway", Message: by.Name + " is testing the receiver " + receiver, Path: "/notifications",
	})
	return d, n.DB.Update(ctx, func(tx db.Tx) error {
		if err := tx.MakeDeliveriesDue(ctx, receiver, now); err != nil {
			return err
		}
		return tx.AddDelivery(ctx, d, fleet.Event{At: now, Actor: by.Name, Action: "fleet.test-receiver", Message: "Queued a test notice for " + receiver})
	})
}

// Run sends until ctx ends. Each receiver has a goroutine of its own, so that none delays another.
func (n *Service) Run(ctx context.Context) error {
	workers := map[string]func(){}
	defer n.runWorkers(ctx, workers, nil)
	for {
		n.runWorkers(ctx, workers, n.receiverNames())
		nextWeek := notice.WeekStart(n.Now()).Add(notice.Week)
		if err := safely.Run(func() error { return n.queueReadiness(ctx) }); err != nil && ctx.Err() == nil {
			n.Log.Warn("could not queue the summaries of readiness", "error", err)
		}
		if err := safely.Run(func() error { return n.cleanUp(ctx) }); err != nil && ctx.Err() == nil {
			n.Log.Warn("could not clean up the outbox", "error", err)
		}
		select {
		case <-time.After(min(time.Hour, nextWeek.Sub(n.Now()))):
		case <-n.refreshed:
		case <-ctx.Done():
			return nil
		}
	}
}

// runWorkers starts and stops goroutines until exactly these receivers have one. The map holds the function that stops each.
// It waits for those that it stops, so that a late attempt cannot undo the clean-up.
func (n *Service) runWorkers(ctx context.Context, workers map[string]func(), receivers []string) {
	for name, stop := range workers {
		if !slices.Contains(receivers, name) {
			stop()
			delete(workers, name)
		}
	}
	for _, name := range receivers {
		if workers[name] == nil {
			ctx, cancel := context.WithCancel(ctx)
			var running sync.WaitGroup
			running.Go(func() { n.serve(ctx, name) })
			workers[name] = func() { cancel(); running.Wait() }
		}
	}
}

func (n *Service) receiverNames() []string {
	return display.Strings(n.Receivers(), func(r notice.Receiver) string { return r.Name })
}

func (n *Service) serve(ctx context.Context, receiver string) {
	for ctx.Err() == nil {
		queued := n.DB.DeliveryAdded()
		var wait time.Duration
		err := safely.Run(func() (err error) { wait, err = n.sendNext(ctx, receiver); return err })
		if err != nil && ctx.Err() == nil {
			n.Log.Warn("will try again", "job", "notify", "receiver", receiver, "error", err)
			queued, wait = nil, jobs.MaxBackoff
		}
		select {
		case <-queued:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// sendNext makes one attempt if one is due, and returns how long to wait before the next attempt.
func (n *Service) sendNext(ctx context.Context, receiver string) (wait time.Duration, err error) {
	d, err := n.DB.NextDelivery(ctx, receiver)
	if fault.CodeOf(err) == fault.NotFound {
		return time.Hour, nil
	} else if err != nil {
		return 0, err
	}
	if wait, err = n.untilDue(ctx, d); wait > 0 || err != nil {
		return wait, err
	}
	if limiter := n.limiter(receiver); limiter != nil && !limiter.AllowN(n.Now(), 1) && !d.Urgent {
		return slackInterval, nil
	}
	problem := safely.Run(func() error { return n.sender.Send(ctx, d, n.Now()) })
	if ctx.Err() != nil {
		return 0, ctx.Err() // the next start sends it again, under the same ID
	}
	if d.Attempted(problem, n.backoff, n.Now()); problem != nil {
		n.Log.Warn("a notice was not delivered", "receiver", receiver, "delivery", d.ID, "attempts", d.Attempts, "state", d.State, "error", problem)
	}
	return 0, n.DB.Update(ctx, func(tx db.Tx) error { return tx.SaveDelivery(ctx, d) })
}

// untilDue returns the time left of a delivery's backoff, or of its receiver's Retry-After.
// It ignores a time beyond the longest backoff, which means that the clock was set back.
func (n *Service) untilDue(ctx context.Context, d notice.Delivery) (time.Duration, error) {
	now := n.Now()
	horizon := now.Add(n.backoff.Longest)
	due, err := n.DB.RetryAfter(ctx, d.Receiver, horizon)
	if d.NextAt.After(due) && !d.NextAt.After(horizon) {
		due = d.NextAt
	}
	return due.Sub(now), err
}

// cleanUp abandons the deliveries of removed receivers, and deletes old ones. It writes only if needed, because every commit renders every open page.
func (n *Service) cleanUp(ctx context.Context) error {
	orphaned, err := n.DB.OrphanedDeliveries(ctx, n.receiverNames())
	if err != nil {
		return err
	}
	now := n.Now()
	old, err := n.DB.HasDeliveriesToPrune(ctx, now.Add(-deliveryRetention))
	if err != nil || !old && len(orphaned) == 0 {
		return err
	}
	return n.DB.Update(ctx, func(tx db.Tx) error {
		for _, d := range orphaned {
			d.Abandon(now)
			if err := tx.SaveDelivery(ctx, d); err != nil {
				return err
			}
		}
		return tx.PruneDeliveries(ctx, now.Add(-deliveryRetention))
	})
}
