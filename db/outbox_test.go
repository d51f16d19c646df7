package db

import (
	"errors"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/notice"
)

// subscribed returns a store with a cluster for production and one for development, and three receivers.
func subscribed(t *testing.T) (s store, prod, dev fleet.Cluster) {
	s, prod, dev = newStore(t), imported("prod-1"), imported("dev-1")
	prod.Labels = map[string]string{"env": "prod"}
	s.addClusters(prod, dev)
	s.Subscribe([]notice.Receiver{
		{Name: "all", EventTypes: notice.EventTypes},
		{Name: "prod", EventTypes: notice.EventTypes, Selector: "env=prod"},
		{Name: "halts", EventTypes: []notice.EventType{notice.OnHalted}},
	})
	return s, prod, dev
}

// drain empties the outbox, and returns a line for each row that it had.
func (s store) drain() (lines []string) {
	s.t.Helper()
	list, err := s.Deliveries(s.t.Context(), fleet.Query{Sort: "time"})
	check(s.t, errors.Join(err, s.sql(`DELETE FROM outbox`)))
	for _, d := range list.Items {
		lines = append(lines, d.Receiver+" "+string(d.Notice.EventType)+" "+d.Notice.Path)
	}
	return lines
}

func TestANoticeGoesToTheReceiversThatAskForItsEventTypeAndLabels(t *testing.T) {
	s, prod, dev := subscribed(t)
	record := func(e fleet.Event) []string {
		s.update(func(tx Tx) error { return tx.Record(t.Context(), e) })
		return s.drain()
	}
	for action, eventType := range map[string]string{
		"request": "approval-needed", "hold": "approval-needed",
		"commit": "commit-needed", "remind": "commit-needed", "stall": "stalled", "needs-attention": "failed", "fail": "failed", "succeed": "finished",
	} {
		got := record(fleet.Event{Action: "upgrade." + action, ClusterID: prod.ID, UpgradeID: "u"})
		expect(t, action, got, []string{"all " + eventType + " /upgrades/u", "prod " + eventType + " /upgrades/u"})
	}
	expect(t, "another label", record(dev.Event(epoch, "", "cluster.unreachable", "")), []string{"all unreachable /clusters/" + dev.ID})
	expect(t, "no occasion", record(prod.Event(epoch, "", "upgrade.approve", "")), nil)

	s.update(func(tx Tx) error {
		return errors.Join(
			tx.AddRollout(t.Context(), &fleet.Rollout{ID: "mixed", Members: []*fleet.Member{{ClusterID: dev.ID}, {ClusterID: prod.ID}}}),
			tx.AddRollout(t.Context(), &fleet.Rollout{ID: "gone", Members: []*fleet.Member{{ClusterID: "forgotten"}}}))
	})
	expect(t, "any member", record(fleet.Event{Action: "rollout.halt", RolloutID: "mixed"}),
		[]string{"all halted /rollouts/mixed", "prod halted /rollouts/mixed", "halts halted /rollouts/mixed"})
	for action, eventType := range map[string]string{"hold": "approval-needed", "fail": "failed", "succeed": "finished"} {
		expect(t, action, record(fleet.Event{Action: "rollout." + action, RolloutID: "gone"}), []string{"all " + eventType + " /rollouts/gone"})
	}
}

func TestOnlyAnUpgradeThatNeedsItsOwnApprovalAsksForOne(t *testing.T) {
	s, prod, dev := subscribed(t)
	covered, alone := requested(prod), requested(dev)
	covered.Scheduling.CoveredByRollout = true
	check(t, errors.Join(s.addUpgrade(covered), s.addUpgrade(alone)))
	expect(t, "notices", s.drain(), []string{"all approval-needed /upgrades/" + alone.ID})
}

func TestAChangeThatIsRolledBackLeavesNoNotice(t *testing.T) {
	s, prod, _ := subscribed(t)
	posted := s.DeliveryAdded()
	_ = s.Update(t.Context(), func(tx Tx) error {
		check(t, tx.Record(t.Context(), prod.Event(epoch, "", "cluster.unreachable", "")))
		return errors.New("no")
	})
	expect(t, "notices", s.drain(), nil)
	expect(t, "senders were woken", s.DeliveryAdded() != posted, false)
}

func TestDeliveriesAreFilteredSearchedAndPaged(t *testing.T) {
	s, prod, dev := subscribed(t)
	check(t, errors.Join(s.addUpgrade(requested(prod)), s.addUpgrade(requested(dev)), s.sql(`UPDATE outbox SET state = 'failed' WHERE receiver = 'prod'`)))
	first, err := s.Deliveries(t.Context(), fleet.Query{Limit: 2})
	check(t, err)
	for q, want := range map[fleet.Query]int{{State: "Failed"}: 1, {Search: "PROD-1"}: 2, {Cursor: first.Next}: 1} {
		list, err := s.Deliveries(t.Context(), q)
		check(t, err)
		expect(t, "rows", len(list.Items), want)
	}
	_, err = s.Deliveries(t.Context(), fleet.Query{State: "lost"})
	expectError(t, err, fault.Invalid, "not a state")
}
