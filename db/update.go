package db

import (
	"context"
	"errors"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"slipway/internal/fault"
)

var errNoSpace = fault.Errorf(fault.Internal, "Slipway cannot write to its database, so see whether its disk is full; its log has the details")

// Update runs change in a transaction, and commits if it returns nil.
// Every other writer waits meanwhile, so change must not call a cluster.
func (d *DB) Update(ctx context.Context, change func(Tx) error) error {
	conn, err := d.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tracker, err := d.track(conn)
	if err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit, and after a failure the first error says more
	d.mu.Lock()
	notices, around := &outboxState{receivers: d.receivers}, d.aroundCommit
	d.mu.Unlock()
	pending := Reader{query: tx.QueryContext, Drivers: d.Drivers}
	if err := checkPrecondition(ctx, pending); err != nil {
		return err
	}
	var counted counters
	if err = change(Tx{pending, tx, notices, tracker}); err == nil {
		counted, err = readCounters(ctx, pending)
	}
	if err == nil {
		err = around(pending, tx.Commit)
	}
	if cause, _ := errors.AsType[sqlite3.Error](err); cause.Code == sqlite3.ErrFull || cause.Code == sqlite3.ErrIoErr {
		return fmt.Errorf("%w: %w", errNoSpace, err)
	} else if err != nil {
		return err
	}

	d.notifyWatches(tracker.finish(counted))
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.changed = make(chan struct{})
	if notices.added {
		close(d.queued)
		d.queued = make(chan struct{})
	}
	return nil
}

// AroundCommit wraps every commit in a function, so that fault tests can observe or fail it.
func (d *DB) AroundCommit(around func(pending Reader, commit func() error) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.aroundCommit = around
}

// Changed returns a channel that the next commit closes. Call it before
// reading, so that no change is missed. A writer never waits for a listener.
func (d *DB) Changed() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changed
}

// Await calls done now and after each commit, until done returns true or an error, or ctx ends.
func (d *DB) Await(ctx context.Context, done func() (bool, error)) error {
	for {
		changed := d.Changed()
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
