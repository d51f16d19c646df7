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

// Subscribe has every later transaction put notices for these receivers in the outbox.
func (d *DB) Subscribe(receivers []notice.Receiver) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.receivers = slices.Clone(receivers)
}

// Posted is like [DB.Changed], but only a commit that adds to the outbox closes the channel.
func (d *DB) Posted() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.posted
}

// mail is a transaction's dealings with the outbox.
type mail struct {
	receivers []notice.Receiver
	posted    bool
}

// announce puts a notice of the event in the outbox for each receiver that wants it.
func (t Tx) announce(ctx context.Context, e fleet.Event) error {
	eventType := notice.TypeOf(e)
	if eventType == "" || len(t.mail.receivers) == 0 {
		return nil
	}
	if e.Action == "upgrade.request" {
		// Nobody is asked to approve what a rollout's approval speaks for.
		covered, err := one(ctx, t.Reader, "upgrade", itself[bool], `SELECT EXISTS (SELECT 1 FROM upgrades WHERE id = ? AND terms ->> 'covered')`, e.UpgradeID)
		if err != nil || covered {
			return err
		}
	}
	rollout, clusters, err := t.concerned(ctx, e)
	if err != nil {
		return err
	}
	for _, r := range t.mail.receivers {
		if r.Wants(eventType, clusters) {
			if err := t.AddDelivery(ctx, notice.NewDelivery(r.Name, notice.New(e, rollout))); err != nil {
				return err
			}
		}
	}
	return nil
}

// concerned returns the labels of the clusters that an event is about, and its rollout if it has one. A cluster that is gone has no labels.
func (r Reader) concerned(ctx context.Context, e fleet.Event) (rollout fleet.Rollout, clusters []map[string]string, err error) {
	if e.RolloutID == "" {
		clusters, err = r.labelsConcerned(ctx, e)
		return rollout, clusters, err
	}
	if rollout, err = r.RolloutHead(ctx, e.RolloutID); err != nil {
		return rollout, nil, err
	}
	clusters, err = all(ctx, r, func(labels *map[string]string) []any { return []any{asJSON(labels)} },
		`SELECT DISTINCT coalesce(c.labels, '{}') FROM members m LEFT JOIN clusters c ON c.id = m.cluster_id WHERE m.rollout_id = ?`, e.RolloutID)
	return rollout, clusters, err
}

// labelsConcerned counts a management cluster's outage as one of its clusters too, since no notice of theirs tells of it.
func (r Reader) labelsConcerned(ctx context.Context, e fleet.Event) ([]map[string]string, error) {
	own, err := r.Labels(ctx, e.ClusterID)
	if eventType := notice.TypeOf(e); err != nil || eventType != notice.OnUnreachable && eventType != notice.OnReachable {
		return []map[string]string{own}, err
	}
	managed, err := all(ctx, r, func(labels *map[string]string) []any { return []any{asJSON(labels)} },
		`SELECT DISTINCT labels FROM clusters WHERE management_id = ? AND missing_since = 0`, e.ClusterID)
	return append(managed, own), err
}

// AddDelivery puts a delivery in its receiver's line: at the end, or if it is urgent, behind the other urgent ones.
func (t Tx) AddDelivery(ctx context.Context, d notice.Delivery, why ...fleet.Event) error {
	t.mail.posted = true
	return t.audited(ctx, why, `INSERT INTO outbox (`+outbox.columns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, outbox.fields(&d)...)
}

// SaveDelivery stores how a delivery stands.
func (t Tx) SaveDelivery(ctx context.Context, d notice.Delivery) error {
	return t.exec(ctx, `UPDATE outbox SET state = ?, attempts = ?, problem = ?, next_at = ?, ended_at = ?, retry_after = ? WHERE id = ?`,
		d.State, d.Attempts, d.Problem, millis{&d.NextAt}, millis{&d.EndedAt}, millis{&d.RetryAfter}, d.ID)
}

// HurryDeliveries makes all that waits for a receiver due now.
func (t Tx) HurryDeliveries(ctx context.Context, receiver string, now time.Time) error {
	return t.exec(ctx, `UPDATE outbox SET next_at = ?1 WHERE receiver = ?2 AND state = 'pending' AND next_at > ?1`, millis{&now}, receiver)
}

// PruneDeliveries forgets those that ended before a time.
func (t Tx) PruneDeliveries(ctx context.Context, before time.Time) error {
	return t.exec(ctx, `DELETE FROM outbox WHERE state != 'pending' AND ended_at < ?`, millis{&before})
}

// HasDeliveriesToPrune reports whether any ended before a time.
func (r Reader) HasDeliveriesToPrune(ctx context.Context, before time.Time) (bool, error) {
	return one(ctx, r, "delivery", itself[bool], `SELECT EXISTS (SELECT 1 FROM outbox WHERE state != 'pending' AND ended_at < ?)`, millis{&before})
}

// NextDelivery returns the first in a receiver's line, whether or not it is due.
func (r Reader) NextDelivery(ctx context.Context, receiver string) (notice.Delivery, error) {
	return one(ctx, r, "delivery", outbox.fields, outbox.query(`WHERE receiver = ? AND state = 'pending' ORDER BY urgent DESC, position LIMIT 1`), receiver)
}

// RetryAfter returns the latest time, up to a horizon, before which a receiver has asked to be sent nothing. It is zero if there is none.
func (r Reader) RetryAfter(ctx context.Context, receiver string, horizon time.Time) (time.Time, error) {
	return one(ctx, r, "delivery", func(at *time.Time) []any { return []any{millis{at}} },
		`SELECT coalesce(max(retry_after), 0) FROM outbox WHERE receiver = ? AND retry_after > 0 AND retry_after <= ?`, receiver, millis{&horizon})
}

// StrayDeliveries returns those that wait for a receiver other than the named ones.
func (r Reader) StrayDeliveries(ctx context.Context, receivers []string) ([]notice.Delivery, error) {
	return all(ctx, r, outbox.fields, outbox.query(`WHERE state = 'pending' AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE value = receiver)`), asJSON(&receivers))
}

// Deliveries lists the outbox, newest first.
func (r Reader) Deliveries(ctx context.Context, q fleet.Query) (fleet.List[notice.Delivery], error) {
	state, err := input.ParseChoice("state", q.State, notice.DeliveryStates)
	if err != nil {
		return fleet.List[notice.Delivery]{}, err
	}
	return outbox.list(ctx, r, q, filter{}.given(`state = ?`, string(state)))
}
