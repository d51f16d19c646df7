package notify

import (
	"testing"
	"time"

	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
)

func (p *fixture) refresh(inboxes ...*inbox) {
	var endpoints []notify.Endpoint
	for _, in := range inboxes {
		endpoints = append(endpoints, in.Endpoint)
	}
	p.sender.(*notify.Sender).SetEndpoints(endpoints)
	testkit.Check(p.Refresh(p.t.Context()))
}

func TestEachQueueFollowsItsReceiversNameThroughAReload(t *testing.T) {
	removed := newInbox(t, "removed", 0)
	p := runFixture(t, t.TempDir(), time.Millisecond, removed, newInbox(t, "moved", 503))
	p.raise(2)
	if !testkit.Eventually(20*time.Second, func() bool { return len(removed.got()) == 1 }) {
		t.Fatal("no attempt hangs")
	}

	moved, added := newInbox(t, "moved", 200), newInbox(t, "added", 200)
	p.refresh(added, moved)
	p.raise(1)
	testkit.WantEqual(t, moved.awaitAll(p, 3), moved.got())
	testkit.WantEqual(t, added.awaitAll(p, 1), added.got())
	p.await(2, notice.DeliveryFailed, "no longer in the config")
	p.await(0, notice.DeliveryPending, "")

	again := newInbox(t, "removed", 200)
	p.refresh(again)
	p.raise(1)
	testkit.WantEqual(t, again.awaitAll(p, 1), again.got())
}

func (in *inbox) awaitAll(p *fixture, count int) []string {
	p.t.Helper()
	return p.await(count, notice.DeliveryDelivered, in.Receiver.Name)
}
