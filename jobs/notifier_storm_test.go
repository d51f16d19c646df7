package jobs

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
)

// handOffice is a notifier that sends only when the test has it, on a clock that only the test moves.
func handOffice(t *testing.T, dir string, now *time.Time, in *inbox) *postOffice {
	database := testkit.Must(db.Open(t.Context(), filepath.Join(dir, "slipway.db")))
	env := Env{DB: database, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return *now }}
	p := &postOffice{t: t, dir: dir, Notifier: NewNotifier(env, notify.New("https://slipway.example.com", []notify.Endpoint{in.Endpoint}))}
	p.stop = func() { testkit.Check(database.Close()) }
	t.Cleanup(p.stop)
	return p
}

// step makes the next attempt if one is due, and returns the wait if none is.
func (p *postOffice) step() time.Duration {
	return testkit.Must(p.sendNext(p.t.Context(), p.Receivers()[0].Name))
}

func (p *postOffice) delivered() (occasions []notice.EventType) {
	for _, d := range testkit.Must(p.DB.Deliveries(p.t.Context(), fleet.Query{State: string(notice.DeliveryDelivered), Sort: "time"})).Items {
		occasions = append(occasions, d.Notice.EventType)
	}
	return occasions
}

func TestAFailureAndAHaltGoAheadOfAStormAndOfItsBackoff(t *testing.T) {
	in, now := newInbox(t, "oncall", 503), time.Unix(1e9, 0)
	p := handOffice(t, t.TempDir(), &now, in)
	p.raise(200)
	p.step()
	in.status.Store(200)
	p.record("upgrade.fail", 1)
	p.record("rollout.halt", 1)
	p.step()
	p.step()
	requireEqual(t, "what was delivered", p.delivered(), []notice.EventType{notice.OnFailed, notice.OnHalted})
	requireEqual(t, "the storm's wait", p.step(), notice.DefaultBackoff.First)
}

func TestAStormIsPacedForAChatAndAFailureIsNot(t *testing.T) {
	in, now := newInbox(t, "chat", 200), time.Unix(1e9, 0)
	in.Receiver.Kind = notice.Slack
	p := handOffice(t, t.TempDir(), &now, in)
	p.raise(chatBurst + 1)
	for range chatBurst {
		p.step()
	}
	requireEqual(t, "the wait after a burst", p.step(), chatPace)
	p.record("upgrade.fail", 1)
	p.step()
	requireEqual(t, "what followed the burst", p.delivered()[chatBurst:], []notice.EventType{notice.OnFailed})
	now = now.Add(chatPace)
	p.step()
	p.await(0, notice.DeliveryPending, "")
}

func TestRetryAfterHoldsEveryNoticeOfItsReceiverThroughATestAndARestart(t *testing.T) {
	in, now := newInbox(t, "oncall", 429), time.Unix(1e9, 0)
	in.retry = "90"
	p := handOffice(t, t.TempDir(), &now, in)
	p.raise(3)
	p.step()
	in.status.Store(200)
	p.record("upgrade.fail", 1)
	testkit.Must(p.Test(t.Context(), admin, "oncall"))
	p.stop()

	p = handOffice(t, p.dir, &now, in)
	requireEqual(t, "the wait", p.step(), 90*time.Second)
	requireEqual(t, "the attempts", len(in.got()), 1)
	now = now.Add(90 * time.Second)
	p.step()
	requireEqual(t, "the first after the wait", p.delivered(), []notice.EventType{notice.OnFailed})

	now = now.Add(-24 * time.Hour)
	requireEqual(t, "the wait after the clock was set back", p.step(), 0)
}

func TestEachChangeThatIsWaitedForSendsOneNoticeAndAReminderAcrossRestarts(t *testing.T) {
	w := newWorld(t)
	w.DB.Subscribe([]notice.Receiver{{Name: "oncall", EventTypes: []notice.EventType{notice.OnCommitNeeded}}})
	v := w.request("v1beta2", prod(inGit), fleet.Request{})
	titles := func() (all []string) {
		for _, d := range testkit.Must(w.DB.Deliveries(w.ctx(), fleet.Query{Sort: "time"})).Items {
			all = append(all, d.Notice.Title)
		}
		return all
	}
	restartAfter := func(d time.Duration) {
		w.stop()
		w.skew.Add(int64(d))
		stopped := w.Now()
		w.start()
		v.awaitUpgrade("a new observation", func(u fleet.Upgrade) bool { return u.ObservedAt.After(stopped) })
	}
	const notice, reminder = "The upgrade of prod is waiting for your change", "The upgrade of prod is still waiting for your change"

	v.decide(fleet.Approve)
	v.awaitAsk(0)
	restartAfter(time.Minute)
	requireEqual(t, "the notices", titles(), []string{notice})
	restartAfter(DefaultStallAfter)
	restartAfter(DefaultStallAfter)
	requireEqual(t, "the notices after an hour", titles(), []string{notice, reminder})

	v.sync(v.upgrade().Plan.Steps[0])
	v.awaitUpgrade("the next change", func(u fleet.Upgrade) bool { return u.Current() > 0 && u.AwaitsCommit() })
	requireEqual(t, "the notices after the first commit", titles(), []string{notice, reminder, notice})
}
