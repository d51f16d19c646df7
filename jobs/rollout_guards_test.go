package jobs

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
)

// byHand returns an approved rollout of a and b, one at a time, whose jobs have stopped.
func byHand(t *testing.T) *convoy {
	t.Helper()
	c := newWorld(t, hasCatalog).gather(in("1", "a"), in("1", "b")).preview(fleet.RolloutRequest{Waves: waves(1, "1")})
	c.stop()
	c.decide(fleet.Approve)
	return c
}

func TestAClusterDoesNotStartIfItsTurnWentWhileItWasPlanned(t *testing.T) {
	for name, meanwhile := range map[string]func(*convoy){
		"another has failed":  func(c *convoy) { c.voyage("a").decide(fleet.Cancel) },
		"another has started": func(c *convoy) { testkit.Check(c.rollouts.advance(c.ctx(), c.id)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := byHand(t)
			stale, b := c.rollout(), c.member("b")
			meanwhile(c)
			testkit.Check(c.rollouts.start(c.ctx(), &stale, b))
			requireEqual(t, "its upgrade", c.member("b").Upgrade.State, fleet.Scheduled)
		})
	}
}

func TestAPolicyThatHasGrownStricterByAClustersTurnHoldsTheWholeRollout(t *testing.T) {
	c := byHand(t)
	c.rollouts.Rules.Policies = []fleet.PolicyRule{{Policy: fleet.Policy{Approvals: 2}}}
	testkit.Check(c.rollouts.advance(c.ctx(), c.id))
	requireEqual(t, "the rollout", c.rollout().State, fleet.AwaitingApproval)
	requireEqual(t, "a has started", c.member("a").Upgrade.Started, false)
}

func TestWhatReplacesAnUpgradeWithAnApprovalOfItsOwnNeedsOneToo(t *testing.T) {
	c := byHand(t)
	fresh := fleet.NewUpgrade(c.named("a"), c.voyage("a").upgrade().Plan, fleet.Scheduling{}, operator, c.Now())
	r, a := c.rollout(), c.member("a")
	a.Upgrade.CoveredByRollout = false
	testkit.Check(c.DB.Update(c.ctx(), func(tx db.Tx) error { return c.rollouts.replace(c.ctx(), tx, &r, a, &fresh) }))
	requireEqual(t, "the new upgrade", fresh.State, fleet.AwaitingApproval)
}

func TestAHaltReachesAWebhookWithItsCauseAndALinkToTheRollout(t *testing.T) {
	type payload struct {
		Type notice.EventType
		Data struct{ Title, Message, URL string }
	}
	c := newWorld(t, hasCatalog).gather(in("1", "canary"), in("2", "later"))
	received := make(chan payload, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var p payload
		if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
			t.Error(err)
		}
		select {
		case received <- p:
		default:
		}
	}))
	defer server.Close()
	notifier := NewNotifier(c.Env, notify.New("https://slipway.example.com", []notify.Endpoint{{
		Receiver: notice.Receiver{Name: "oncall", Kind: notice.Webhook, EventTypes: []notice.EventType{notice.OnHalted}, Selector: "wave=1"},
		URL:      testkit.Must(notify.ParseURL(server.URL)), Secret: testkit.Must(notify.ParseSecret(strings.Repeat("hush", 8))),
	}}))
	ctx, cancel := context.WithCancel(c.ctx())
	var running sync.WaitGroup
	running.Go(func() { testkit.Check(notifier.Run(ctx)) })
	defer func() { cancel(); running.Wait() }()

	c.simulated["canary"].AddBudget("shop", "web", 1, 1)
	c.preview(fleet.RolloutRequest{Name: "Spring", Waves: waves(1, "1", "2")}).decide(fleet.Approve)
	c.awaitRollout(fleet.NeedsAttention, "Halted by canary")
	select {
	case got := <-received:
		requireEqual(t, "the type", got.Type, notice.OnHalted)
		requireEqual(t, "the title", got.Data.Title, "The rollout “Spring” of v1.34 has halted")
		requireEqual(t, "the link", got.Data.URL, "https://slipway.example.com/rollouts/"+c.id)
		requireWords(t, got.Data.Message, "Halted by canary: Preflight blocks")
	case <-time.After(patience):
		t.Fatal("gave up waiting for the notice")
	}
	requireEqual(t, "deliveries", testkit.Must(c.DB.Deliveries(c.ctx(), fleet.Query{})).Total, 1)
	c.requireWritten()
}
