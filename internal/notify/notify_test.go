package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/testkit"
)

var (
	secret   = testkit.Must(ParseSecret("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"))
	at       = time.Unix(1614265330, 0)
	delivery = notice.Delivery{ID: "d1", Receiver: "r", Notice: notice.New(fleet.Event{
		At: at, Actor: "olga", Action: "upgrade.stall", Message: "a pod blocks the drain", ClusterID: "c1", ClusterName: "prod", UpgradeID: "u1",
	}, fleet.Rollout{})}
)

func senderTo(url string) *Sender {
	return New("https://slipway.example.com/", []Endpoint{{notice.Receiver{Name: "r", Kind: notice.Webhook}, testkit.Must(ParseURL(url + "/hush")), secret}})
}

func listen(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

func TestTheSignatureIsThatOfTheReferenceVector(t *testing.T) {
	if got := secret.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s", got)
	}
}

func TestAWebhookGetsJSONSignedAtTheTimeOfTheAttempt(t *testing.T) {
	const want = `{"type":"stalled","timestamp":"2021-02-25T15:02:10Z","data":{"title":"The upgrade of prod has stalled","message":"a pod blocks the drain",` +
		`"url":"https://slipway.example.com/upgrades/u1","actor":"olga","clusterId":"c1","clusterName":"prod","upgradeId":"u1"}}`
	server := listen(t, func(_ http.ResponseWriter, r *http.Request) {
		body, h := testkit.Must(io.ReadAll(r.Body)), r.Header.Get
		if string(body) != want || h("webhook-id") != "msg_d1" || h("webhook-timestamp") != "1614265390" || h("webhook-signature") != secret.sign("msg_d1", "1614265390", body) {
			t.Errorf("got %s with %v", body, r.Header)
		}
	})
	testkit.Check(senderTo(server.URL).Send(t.Context(), delivery, at.Add(time.Minute)))
}

func TestANoticeLinksToItsPullRequestIfThatIsAPlainAddress(t *testing.T) {
	const link = "https://git.example.com/platform/fleet/pulls/7"
	bodies := func(address string) (chat, webhook string) {
		n := notice.New(fleet.Event{Action: "upgrade.pull-open", ClusterName: "prod", UpgradeID: "u1", PullRequest: address}, fleet.Rollout{})
		var message struct{ Text string }
		testkit.Check(json.Unmarshal(slackBody(n, "https://slipway.example.com"), &message))
		return message.Text, string(webhookBody(n, ""))
	}
	if chat, webhook := bodies(link); !strings.HasSuffix(chat, "<"+link+"|Open the pull request>") || !strings.Contains(webhook, `"pullRequestUrl":"`+link+`"`) {
		t.Errorf("got %s and %s", chat, webhook)
	}
	if chat, webhook := bodies(link + "><!channel"); strings.Contains(chat+webhook, "git.example") {
		t.Errorf("got %s and %s", chat, webhook)
	}
}

func TestAnAnswerIsJudgedByItsStatusAndNeverFollowedOrQuoted(t *testing.T) {
	var followed atomic.Bool
	elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	for status, want := range map[int]fault.Code{
		200: "", 202: "", 302: fault.Refused, 307: fault.Refused, 400: fault.Refused, 410: fault.Refused, 408: fault.Unavailable, 429: fault.Unavailable, 503: fault.Unavailable,
	} {
		server := listen(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.URL)
			http.Error(w, "no such hook: /hush", status)
		})
		if err := senderTo(server.URL).Send(t.Context(), delivery, at); fault.CodeOf(err) != want || strings.Contains(fmt.Sprint(err), "hush") || followed.Load() {
			t.Errorf("%d: got %v, want %q", status, err, want)
		}
	}
}

func TestAFailedConnectionIsExplainedWithoutItsURL(t *testing.T) {
	released := make(chan struct{})
	defer close(released)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	urls := map[string]string{
		"did not answer":     listen(t, func(http.ResponseWriter, *http.Request) { <-released }).URL,
		"receiver failed":    listen(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }).URL,
		"does not speak TLS": strings.Replace(listen(t, nil).URL, "http", "https", 1),
		"certificate":        untrusted.URL,
	}
	for want, url := range urls {
		sender := senderTo(url)
		if want == "did not answer" {
			sender.Timeout = 20 * time.Millisecond
		}
		if err := sender.Send(t.Context(), delivery, at); fault.CodeOf(err) != fault.Unavailable || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "127.") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestClusterTextMentionsNobodyAndLinksToNothing(t *testing.T) {
	live := regexp.MustCompile("[<>@&`~#\\[\\]\n]|://|mailto:|\\.[a-z]|10\\.0\\.0\\.1")
	for _, text := range []string{
		"<!channel>", "<!subteam^S1|ops>", "<@U1>", "<#C1>", "@channel @here @all @olga", "&lt;!here&gt;", "&#64;here", "~town-square", "```", "a\n# b",
		"<https://a.example|here>", "[here](/admin)", "![](//a.example/x)", "https://intranet/x", "www.a.example", "a.\u200bexample", "mailto:me", "10.0.0.1",
	} {
		var got struct{ Text string }
		testkit.Check(json.Unmarshal(slackBody(notice.Notice{Title: text, Message: text, Details: []string{text}}, "https://slipway.example.com/x"), &got))
		lines := strings.Split(got.Text, "\n")
		if len(lines) != 4 || live.MatchString(strings.Join(lines[:3], " ")) || lines[3] != "<https://slipway.example.com/x|Open in Slipway>" {
			t.Errorf("%q became %q", text, got.Text)
		}
	}
	const plain = "No progress for 5 min. Waiting: prod-1 is at v1.34.1 (2 of 3)"
	if got, long := inert(plain), inert(strings.Repeat("é", 1<<16)); got != plain || len([]rune(long)) != maxText+1 {
		t.Errorf("got %q, and %d bytes", got, len(long))
	}
}

func TestRetryAfterIsReadAsSecondsOrAsADate(t *testing.T) {
	date := func(offset time.Duration) string { return at.Add(offset).UTC().Format(http.TimeFormat) }
	for _, test := range []struct {
		status      int
		retry, date string
		want        time.Duration
	}{
		{429, "30", "", 30 * time.Second},
		{503, " 120 ", "", 2 * time.Minute},
		{429, strings.Repeat("9", 40), "", math.MaxUint32 * time.Second},
		{429, date(time.Minute), "", time.Minute},
		{429, date(time.Hour + time.Minute), date(time.Hour), time.Minute}, // its clock is ahead
		{429, date(-time.Minute), "", 0},
		{429, "-5", "", 0},
		{429, "soon", "", 0},
		{429, "", "", 0},
		{200, "30", "", 0},
		{403, "30", "", 0},
	} {
		server := listen(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", test.retry)
			w.Header().Set("Date", test.date)
			w.WriteHeader(test.status)
		})
		if got, _ := errors.AsType[notice.Throttled](senderTo(server.URL).Send(t.Context(), delivery, at)); got.Wait != test.want {
			t.Errorf("%+v: got %s", test, got.Wait)
		}
	}
}
