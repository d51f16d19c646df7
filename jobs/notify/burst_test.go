package notify

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
	"slipway/jobs"
)

// manualFixture is a notifier that sends only when the test has it, on a clock that only the test moves.
func manualFixture(t *testing.T, dir string, now *time.Time, in *inbox) *fixture {
	database := testkit.Must(db.Open(t.Context(), filepath.Join(dir, "slipway.db")))
	env := jobs.Env{DB: database, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return *now }}
	p := &fixture{t: t, dir: dir, Service: New(env, notify.New("https://slipway.example.com", []notify.Endpoint{in.Endpoint}))}
	p.stop = func() { testkit.Check(database.Close()) }
	t.Cleanup(p.stop)
	return p
}

// step makes the next attempt if one is due, and returns the wait if none is.
func (p *fixture) step() time.Duration {
	return testkit.Must(p.sendNext(p.t.Context(), p.Receivers()[0].Name))
}

func (p *fixture) delivered() (types []notice.EventType) {
	for _, d := range testkit.Must(p.DB.Deliveries(p.t.Context(), fleet.Query{State: string(notice.DeliveryDelivered), Sort: "time"})).Items {
		types = append(types, d.Notice.EventType)
	}
	return types
}

func TestAFailureAndAHaltGoAheadOfAStormAndOfItsBackoff(t *testing.T) {
	in, now := newInbox(t, "oncall", 503), time.Unix(1e9, 0)
	p := manualFixture(t, t.TempDir(), &now, in)
	p.raise(200)
	p.step()
	in.status.Store(200)
	p.record("upgrade.fail", 1)
	p.record("rollout.halt", 1)
	p.step()
	p.step()
	testkit.WantEqual(t, p.delivered(), []notice.EventType{notice.OnFailed, notice.OnHalted})
	testkit.WantEqual(t, p.step(), notice.DefaultBackoff.First)
}

func TestAStormIsPacedForAChatAndAFailureIsNot(t *testing.T) {
	in, now := newInbox(t, "chat", 200), time.Unix(1e9, 0)
	in.Receiver.Kind = notice.Slack
	p := manualFixture(t, t.TempDir(), &now, in)
	p.raise(slackBurst + 1)
	for range slackBurst {
		p.step()
	}
	testkit.WantEqual(t, p.step(), slackInterval)
	p.record("upgrade.fail", 1)
	p.step()
	testkit.WantEqual(t, p.delivered()[slackBurst:], []notice.EventType{notice.OnFailed})
	now = now.Add(slackInterval)
	p.step()
	p.await(0, notice.DeliveryPending, "")
}

func TestRetryAfterHoldsEveryNoticeOfItsReceiverThroughATestAndARestart(t *testing.T) {
	in, now := newInbox(t, "oncall", 429), time.Unix(1e9, 0)
	in.retry = "90"
	p := manualFixture(t, t.TempDir(), &now, in)
	p.raise(3)
	p.step()
	in.status.Store(200)
	p.record("upgrade.fail", 1)
	testkit.Must(p.Test(t.Context(), account.User{Name: "ada"}, "oncall"))
	p.stop()

	p = manualFixture(t, p.dir, &now, in)
	testkit.WantEqual(t, p.step(), 90*time.Second)
	testkit.WantEqual(t, len(in.got()), 1)
	now = now.Add(90 * time.Second)
	p.step()
	testkit.WantEqual(t, p.delivered(), []notice.EventType{notice.OnFailed})

	now = now.Add(-24 * time.Hour)
	testkit.WantEqual(t, p.step(), 0)
}
