package notify

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
	"slipway/jobs"
)

// fixture is a notifier over real SQLite. Every URL and secret of its receivers holds the word hush.
type fixture struct {
	*Service
	t    *testing.T
	dir  string
	logs testkit.Transcript
	stop func()
}

// inbox is a receiver that notes the ID of each request, and answers with a status. Zero hangs, and a negative one drops the connection.
type inbox struct {
	notify.Endpoint
	status atomic.Int32
	retry  string // its Retry-After
	ids    testkit.Transcript
}

func newInbox(t *testing.T, name string, status int32) *inbox {
	in := &inbox{}
	in.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := in.status.Load()
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(&in.ids, strings.TrimPrefix(r.Header.Get("Webhook-Id"), "msg_")+" ")
		switch {
		case status < 0:
			panic(http.ErrAbortHandler)
		case status == 0:
			<-r.Context().Done()
		default:
			w.Header().Set("Retry-After", in.retry)
			http.Error(w, r.URL.Path, int(status))
		}
	}))
	t.Cleanup(server.Close)
	in.Receiver = notice.Receiver{Name: name, Kind: notice.Webhook, EventTypes: notice.EventTypes}
	in.URL, in.Secret = testkit.Must(notify.ParseURL(server.URL+"/hush")), testkit.Must(notify.ParseSecret(strings.Repeat("hush", 8)))
	return in
}

func (in *inbox) got() []string { return strings.Fields(in.ids.String()) }

// runFixture runs a notifier that retries after a wait, until the test ends or stops it.
func runFixture(t *testing.T, dir string, retry time.Duration, inboxes ...*inbox) *fixture {
	p := &fixture{t: t, dir: dir}
	var endpoints []notify.Endpoint
	for _, in := range inboxes {
		endpoints = append(endpoints, in.Endpoint)
	}
	sender := notify.New("https://slipway.example.com", endpoints)
	sender.Timeout = time.Hour
	database := testkit.Must(db.Open(t.Context(), filepath.Join(dir, "slipway.db")))
	p.Service = New(jobs.Env{DB: database, Log: slog.New(slog.NewTextHandler(&p.logs, nil)), Now: time.Now}, sender)
	p.backoff.First, p.backoff.Longest = retry, retry
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { testkit.Check(p.Run(ctx)) })
	p.stop = sync.OnceFunc(func() { cancel(); running.Wait(); testkit.Check(database.Close()) })
	t.Cleanup(p.stop)
	return p
}

func (p *fixture) raise(notices int) { p.record("cluster.unreachable", notices) }

func (p *fixture) record(action string, times int) {
	events := slices.Repeat([]fleet.Event{{At: p.Now(), Action: action, ClusterID: "c"}}, times)
	testkit.Check(p.DB.Update(p.t.Context(), func(tx db.Tx) error { return tx.Record(p.t.Context(), events...) }))
}

// await returns the IDs of the deliveries that a search finds in a state, oldest first, once there are that many.
func (p *fixture) await(count int, state notice.DeliveryState, search string) (ids []string) {
	p.t.Helper()
	var found []notice.Delivery
	if !testkit.Eventually(20*time.Second, func() bool {
		found = testkit.Must(p.DB.Deliveries(p.t.Context(), fleet.Query{State: string(state), Search: search, Sort: "time"})).Items
		return len(found) == count
	}) {
		p.t.Fatalf("want %d %s with %q, got %+v", count, state, search, found)
	}
	for _, d := range found {
		ids = append(ids, d.ID)
	}
	return ids
}

func TestNoticesPassAReceiverThatHangsOrIsDeadAndLeaveNoCredential(t *testing.T) {
	good, gone := newInbox(t, "good", 200), newInbox(t, "gone", 410)
	p := runFixture(t, t.TempDir(), time.Hour, newInbox(t, "hangs", 0), newInbox(t, "dead", -1), gone, good)
	p.raise(3)
	if sent := p.await(3, notice.DeliveryDelivered, "good"); !slices.Equal(good.got(), sent) {
		t.Errorf("it got %v, want %v", good.got(), sent)
	}
	if p.await(3, notice.DeliveryFailed, "410 Gone"); len(gone.got()) != 3 {
		t.Errorf("a refusal was tried again: %v", gone.got())
	}
	p.await(1, notice.DeliveryPending, "connection")
	p.stop()
	if stored := string(testkit.Must(os.ReadFile(filepath.Join(p.dir, "slipway.db")))) + p.logs.String(); strings.Contains(stored, "hush") || strings.Contains(stored, "127.0.0.1") {
		t.Errorf("the database or the log has a URL or a secret; the log is:\n%s", &p.logs)
	}
}

func TestNoticesKeepTheirOrderAndTheirIDsThroughRetriesAndARestart(t *testing.T) {
	in := newInbox(t, "flaky", 503)
	p := runFixture(t, t.TempDir(), time.Millisecond, in)
	p.raise(3)
	if !testkit.Eventually(20*time.Second, func() bool { return len(in.got()) > 2 }) {
		t.Fatal("it was not tried again")
	}
	p.stop()
	in.status.Store(200)
	sent := runFixture(t, p.dir, time.Millisecond, in).await(3, notice.DeliveryDelivered, "")
	if got := slices.Compact(in.got()); !slices.Equal(got, sent) {
		t.Errorf("it got %v, want %v", got, sent)
	}
}

func TestNoticesWaitOutTheirBackoffWithoutACommitUntilSomeoneTests(t *testing.T) {
	in := newInbox(t, "oncall", 503)
	p := runFixture(t, t.TempDir(), time.Hour, in)
	p.raise(1)
	p.await(1, notice.DeliveryPending, "503")
	testkit.Check(p.DB.Update(t.Context(), func(db.Tx) error { return nil })) // by its end, the attempt's commit has been told
	changed := p.DB.Changed()
	wait := testkit.Must(p.sendNext(t.Context(), "oncall"))
	if testkit.Check(p.cleanUp(t.Context())); wait < time.Minute || p.DB.Changed() != changed {
		t.Errorf("it waits for %s, or has committed", wait)
	}

	in.status.Store(200)
	if _, err := p.Test(t.Context(), account.User{Name: "ada"}, "nobody"); fault.CodeOf(err) != fault.NotFound {
		t.Errorf("got %v", err)
	}
	test := testkit.Must(p.Test(t.Context(), account.User{Name: "ada"}, "oncall"))
	sent, trail := p.await(2, notice.DeliveryDelivered, ""), testkit.Must(p.DB.Audit(t.Context(), fleet.Query{Kind: "fleet"})).Items
	if sent[1] != test.ID || len(trail) != 1 || trail[0].Actor != "ada" {
		t.Errorf("it sent %v, and audited %v", sent, trail)
	}
}

func TestNoticesForARemovedReceiverFailAndOldOnesAreForgotten(t *testing.T) {
	p := runFixture(t, t.TempDir(), time.Hour, newInbox(t, "removed", 0))
	p.raise(2)
	old := notice.NewDelivery("old", notice.Notice{})
	old.Abandon(p.Now().Add(-deliveryRetention - time.Hour))
	testkit.Check(p.DB.Update(t.Context(), func(tx db.Tx) error { return tx.AddDelivery(t.Context(), old) }))
	p.stop()
	p = runFixture(t, p.dir, time.Hour)
	p.await(0, notice.DeliveryPending, "")
	p.await(2, notice.DeliveryFailed, "no longer in the config")
}
