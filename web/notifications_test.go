package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
)

func TestAnAdminTestsReceiversAndSeesEachDeliveryButNoURL(t *testing.T) {
	t.Parallel()
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/gone") {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(chat.Close)
	const hook = "/hooks/T0-dummy-hook"
	endpoint := func(name, ending string) notify.Endpoint {
		return notify.Endpoint{
			Receiver: notice.Receiver{Name: name, Kind: notice.Slack, EventTypes: []notice.EventType{notice.OnHalted}, Selector: "env=prod"},
			URL:      testkit.Must(notify.ParseURL(chat.URL + hook + ending)),
		}
	}
	s := startWith(t, setting{endpoints: []notify.Endpoint{endpoint("platform", ""), endpoint("old team", "/gone")}})
	s.secret(hook)
	admin, program := s.browser(account.Admin), s.program(account.Admin)
	live := admin.watch("/notifications")
	admin.get("/notifications").want(http.StatusOK, "platform Slack, for env=prod halted", "Nothing sent yet").wantInert().submit("/test", nil).follow()
	live.until(`data-state="delivered"`)
	program.call("POST /notifications/receivers/old%20team/test", nil).want(http.StatusAccepted).wantJSON(fields{"state": "pending", "event": "test"})
	live.until(`data-state="failed"`)
	admin.get("/notifications?state=failed").part("list").want(http.StatusOK, "old team", "404", "1 attempt").wantNot("Delivered")

	program.call("GET /notifications/receivers", nil).wantJSON(fields{"total": "2", "items.0.kind": "slack", "items.0.events.0": "halted", "items.0.selector": "env=prod"})
	program.call("GET /notifications/deliveries?state=delivered", nil).wantJSON(fields{"total": "1", "items.0.receiver": "platform", "items.0.attempts": "1"})
	program.call("POST /notifications/receivers/nobody/test", nil).problem(http.StatusNotFound, "no receiver named")
	s.browser(account.Approver).watch("/notifications").until("takes the admin role")
	s.browser(account.Approver).get("/").wantNot("Notifications")
}

func TestWithNoReceiverTheNotificationsPageSaysHowToAddOne(t *testing.T) {
	t.Parallel()
	start(t).browser(account.Admin).get("/notifications").want(http.StatusOK, "No receivers yet", "config file")
}
