package db

import (
	"context"
	"errors"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// busyStore returns a store in which searches hold every slot.
func busyStore(t *testing.T) store {
	s := newStore(t)
	for range cap(s.throttle.slots) {
		s.throttle.slots <- struct{}{}
	}
	return s
}

func TestOnlySearchesAndExportsWaitForEachOther(t *testing.T) {
	s, ctx := busyStore(t), t.Context()
	s.throttle.timeout = 0
	for _, r := range []Reader{s.Reader, s.Within(selector.Union{"env=prod"})} {
		for _, err := range []error{
			failure(r.Audit(ctx, fleet.Query{Search: "a"})),
			failure(r.Audit(ctx, fleet.Query{Audit: fleet.AuditFilter{Actor: "olga"}})),
			failure(r.Upgrades(ctx, fleet.Query{Search: "a"})),
			failure(r.Rollouts(ctx, fleet.Query{Selector: "env=prod"})),
			r.WalkAudit(ctx, fleet.Query{}, func([]fleet.Event) error { return nil }),
		} {
			expectError(t, err, fault.Unavailable, "busy with other searches")
		}
		check(t, errors.Join(
			s.Ping(ctx), failure(r.ActiveUpgrades(ctx)), failure(r.Clusters(ctx, fleet.Query{})),
			failure(r.Audit(ctx, fleet.Query{})), failure(r.AuditActions(ctx)), failure(r.LatestUpgradeEvents(ctx, 1)),
		))
	}
	s.update(func(tx Tx) error { return failure(tx.Audit(ctx, fleet.Query{Search: "a"})) })
}

func TestAnAbandonedSearchStopsWaiting(t *testing.T) {
	s := busyStore(t)
	ctx, abandon := context.WithCancel(t.Context())
	abandon()
	expect(t, "cancelled", errors.Is(failure(s.Audit(ctx, fleet.Query{Search: "a"})), context.Canceled), true)
}

func TestAnAbandonedSearchStopsRunningAndFreesItsSlot(t *testing.T) {
	s := newStore(t)
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	err := each(ctx, s.throttled(), itself[int], func(int) { go abandon() },
		`WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless) SELECT n FROM endless WHERE n = 1`)
	expect(t, "cancelled", errors.Is(err, context.Canceled), true)
	expect(t, "slots in use", len(s.throttle.slots), 0)
}

func TestASlowExportHoldsNoSlotAndNoConnection(t *testing.T) {
	s := newStore(t)
	s.update(func(tx Tx) error {
		return tx.Record(t.Context(), fleet.Event{Action: "user.add"}, fleet.Event{Action: "user.add"}, fleet.Event{Action: "user.add"})
	})
	check(t, s.indexAudit(t.Context(), 2))
	var held []int
	check(t, s.WalkAudit(t.Context(), fleet.Query{}, func([]fleet.Event) error {
		held = append(held, len(s.throttle.slots)+s.readers.Stats().InUse)
		return nil
	}))
	expect(t, "held during each batch", held, []int{0, 0})
}

func TestAWaitingSearchGivesUpTheSlotThatItsCallerHolds(t *testing.T) {
	s, renders, done := busyStore(t), make(chan struct{}, 1), make(chan error)
	renders <- struct{}{}
	go func() { done <- failure(s.Upgrades(WithHeldSlot(t.Context(), renders), fleet.Query{Search: "a"})) }()
	select {
	case renders <- struct{}{}: // another page is rendered
		<-renders
	case err := <-done:
		t.Fatalf("the search kept its caller's slot until it ended with %v", err)
	}
	<-s.throttle.slots
	check(t, <-done)
	expect(t, "slots held afterwards", len(renders), 1)
}
