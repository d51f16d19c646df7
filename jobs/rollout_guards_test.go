package jobs_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
)

// byHand returns an approved rollout of a and b, one at a time, whose jobs have stopped.
func byHand(t *testing.T) *rolloutFixture {
	t.Helper()
	c := newFixture(t, hasCatalog).gather(in("1", "a"), in("1", "b")).preview(fleet.RolloutRequest{Waves: waves(1, "1")})
	c.stop()
	c.decide(fleet.Approve)
	return c
}

func TestAPolicyThatHasGrownStricterByAClustersTurnHoldsTheWholeRollout(t *testing.T) {
	c := byHand(t)
	c.Rules.Policies = []fleet.PolicyRule{{Policy: fleet.Policy{Approvals: 2}}}
	c.build()
	t.Cleanup(c.discard)
	testkit.Check(c.rollouts.Reconcile(c.ctx(), c.id))
	requireEqual(t, "the rollout", c.rollout().State, fleet.AwaitingApproval)
	requireEqual(t, "a has started", c.member("a").Upgrade.Started, false)
}

func TestAHaltReachesAWebhookWithItsCauseAndALinkToTheRollout(t *testing.T) {
	type payload struct {
		Type notice.EventType
		Data struct{ Title, Message, URL string }
	}
	c := newFixture(t, hasCatalog).gather(in("1", "canary"), in("2", "later"))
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
	c.options.Endpoints = []notify.Endpoint{{
		Receiver: notice.Receiver{Name: "oncall", Kind: notice.Webhook, EventTypes: []notice.EventType{notice.OnHalted}, Selector: "wave=1"},
		URL:      testkit.Must(notify.ParseURL(server.URL)), Secret: testkit.Must(notify.ParseSecret(strings.Repeat("hush", 8))),
	}}
	delete(c.manual, "notify")
	c.restart()

	c.simulated["canary"].AddBudget("shop", "web", 1, 1)
	c.preview(fleet.RolloutRequest{Name: "Spring", Waves: waves(1, "1", "2")}).decide(fleet.Approve)
	c.awaitRollout(fleet.NeedsAttention, "Halted by canary")
	select {
	case got := <-received:
		requireEqual(t, "the type", got.Type, notice.OnHalted)
		requireEqual(t, "the title", got.Data.Title, "The rollout “Spring” of v1.34 has halted")
		requireEqual(t, "the link", got.Data.URL, "https://slipway.example.com/rollouts/"+c.id)
		requireWords(t, got.Data.Message, "Halted by canary: Preflight blocks")
	case <-time.After(waitTimeout):
		t.Fatal("gave up waiting for the notice")
	}
	requireEqual(t, "deliveries", testkit.Must(c.DB.Deliveries(c.ctx(), fleet.Query{})).Total, 1)
	c.requireWritten()
}
