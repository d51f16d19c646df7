package db

import (
	"context"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/notice"
)

var outbox = table[notice.Delivery]{
	columns: `id, receiver, notice, state, attempts, problem, created_at, next_at, ended_at, urgent, retry_after`,
	from:    `outbox`,
	fields: func(d *notice.Delivery) []any {
		return []any{
			&d.ID, &d.Receiver, asJSON(&d.Notice), &d.State, &d.Attempts, &d.Problem, millis{&d.CreatedAt}, millis{&d.NextAt}, millis{&d.EndedAt},
			&d.Urgent, millis{&d.RetryAfter},
		}
	},
	name:        "deliveries",
	id:          `position`,
	text:        `concat_ws(' ', receiver, notice ->> 'eventType', notice ->> 'title', notice ->> 'message', problem)`,
	sorts:       map[string]string{"time": `position`, "receiver": `receiver COLLATE NOCASE`, "state": `state`},
	defaultSort: "-time",
}

// Subscribe makes every later transaction queue notices for these receivers.
func (d *DB) Subscribe(receivers []notice.Receiver) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.receivers = slices.Clone(receivers)
}

// DeliveryAdded is like [DB.Changed], but only a commit that adds to the outbox closes the channel.
func (d *DB) DeliveryAdded() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queued
}

// outboxState is what one transaction knows about the outbox.
type outboxState struct {
	receivers []notice.Receiver
	added     bool // the transaction has added a delivery
}

// queueNotices puts a notice of the event in the outbox for each receiver that wants it.
func (t Tx) queueNotices(ctx context.Context, e fleet.Event) error {
	eventType := notice.TypeOf(e)
	if eventType == "" || len(t.outbox.receivers) == 0 {
		return nil
	}
	if e.Action == "upgrade.request" {
		// An upgrade that its rollout's approval covers needs no request for approval.
		covered, err := one(ctx, t.Reader, "upgrade", itself[bool], `SELECT EXISTS (SELECT 1 FROM upgrades WHERE id = ? AND terms ->> 'covered')`, e.UpgradeID)
		if err != nil || covered {
			return err
		}
	}
	var rollout fleet.Rollout
	clusters, err := t.affectedLabels(ctx, e)
	if err == nil && e.RolloutID != "" {
		rollout, err = t.RolloutWithoutMembers(ctx, e.RolloutID)
	}
	if err != nil {
		return err
	}
	for _, r := range t.outbox.receivers {
		if r.Wants(eventType, clusters) {
			if err := t.AddDelivery(ctx, notice.NewDelivery(r.Name, notice.New(e, rollout))); err != nil {
				return err
			}
		}
	}
	return nil
}

// affectedLabels returns the labels of the clusters that an event is about. A removed cluster has no labels.
// A management cluster's outage also affects its workload clusters, which send no notice of their own about it.
func (r Reader) affectedLabels(ctx context.Context, e fleet.Event) ([]map[string]string, error) {
	if e.RolloutID != "" {
		return all(ctx, r, fromJSON[map[string]string],
			`SELECT DISTINCT coalesce(c.labels, '{}') FROM members m LEFT JOIN clusters c ON c.id = m.cluster_id WHERE m.rollout_id = ?`, e.RolloutID)
	}
	own, err := r.Labels(ctx, e.ClusterID)
	if eventType := notice.TypeOf(e); err != nil || eventType != notice.OnUnreachable && eventType != notice.OnReachable {
		return []map[string]string{own}, err
	}
	managed, err := all(ctx, r, fromJSON[map[string]string],
		`SELECT DISTINCT labels FROM clusters WHERE management_id = ? AND missing_since = 0`, e.ClusterID)
	return append(managed, own), err
}

// AddDelivery adds a delivery to its receiver's queue. An urgent one goes ahead of all that are not urgent.
func (t Tx) AddDelivery(ctx context.Context, d notice.Delivery, why ...fleet.Event) error {
	t.outbox.added = true
	return t.audited(ctx, why, `INSERT INTO outbox (`+outbox.columns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, outbox.fields(&d)...)
}

// SaveDelivery stores a delivery's state and attempts.
func (t Tx) SaveDelivery(ctx context.Context, d notice.Delivery) error {
	return t.exec(ctx, `UPDATE outbox SET state = ?, attempts = ?, problem = ?, next_at = ?, ended_at = ?, retry_after = ? WHERE id = ?`,
		d.State, d.Attempts, d.Problem, millis{&d.NextAt}, millis{&d.EndedAt}, millis{&d.RetryAfter}, d.ID)
}

// MakeDeliveriesDue makes every pending delivery of a receiver due now.
func (t Tx) MakeDeliveriesDue(ctx context.Context, receiver string, now time.Time) error {
	return t.exec(ctx, `UPDATE outbox SET next_at = ?1 WHERE receiver = ?2 AND state = 'pending' AND next_at > ?1`, millis{&now}, receiver)
}

// PruneDeliveries deletes the deliveries that ended before a time.
func (t Tx) PruneDeliveries(ctx context.Context, before time.Time) error {
	return t.exec(ctx, `DELETE FROM outbox WHERE state != 'pending' AND ended_at < ?`, millis{&before})
}

// HasDeliveriesToPrune reports whether any delivery ended before a time.
func (r Reader) HasDeliveriesToPrune(ctx context.Context, before time.Time) (bool, error) {
	return one(ctx, r, "delivery", itself[bool], `SELECT EXISTS (SELECT 1 FROM outbox WHERE state != 'pending' AND ended_at < ?)`, millis{&before})
}

// NextDelivery returns the first delivery in a receiver's queue, whether or not it is due.
func (r Reader) NextDelivery(ctx context.Context, receiver string) (notice.Delivery, error) {
	return one(ctx, r, "delivery", outbox.fields, outbox.query(`WHERE receiver = ? AND state = 'pending' ORDER BY urgent DESC, position LIMIT 1`), receiver)
}

// RetryAfter returns a receiver's latest Retry-After time that is not beyond horizon, or zero.
func (r Reader) RetryAfter(ctx context.Context, receiver string, horizon time.Time) (time.Time, error) {
	return one(ctx, r, "delivery", func(at *time.Time) []any { return []any{millis{at}} },
		`SELECT coalesce(max(retry_after), 0) FROM outbox WHERE receiver = ? AND retry_after > 0 AND retry_after <= ?`, receiver, millis{&horizon})
}

// OrphanedDeliveries returns the pending deliveries of all receivers other than the named ones.
func (r Reader) OrphanedDeliveries(ctx context.Context, receivers []string) ([]notice.Delivery, error) {
	return all(ctx, r, outbox.fields, outbox.query(`WHERE state = 'pending' AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE value = receiver)`), asJSON(&receivers))
}

// Deliveries lists the outbox, newest first.
func (r Reader) Deliveries(ctx context.Context, q fleet.Query) (fleet.List[notice.Delivery], error) {
	state, err := input.ParseChoice("state", q.State, notice.DeliveryStates)
	return outbox.list(ctx, r, q, filter{err: err}.given(`state = ?`, string(state)))
}
