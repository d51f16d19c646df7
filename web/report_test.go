package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
)

func TestThePageTheAPIAndTheReportTellOneStoryOfACancel(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.blockedDrain(s.workload())
	path, program, viewer := "/upgrades/"+id, s.program(account.Approver), s.browser(account.Viewer)
	act := func(action string) {
		program.call("POST "+path+"/"+action, object{"reason": "why I " + action}).want(http.StatusOK)
	}
	act("pause")
	act("resume")
	s.stall(id)
	act("retry")
	s.update(func(tx db.Tx) error { // so that the timeline's first page has none of them
		for range 100 {
			if err := tx.Record(t.Context(), fleet.Event{At: s.Now(), Actor: fleet.System, Message: "news", UpgradeID: id}); err != nil {
				return err
			}
		}
		return nil
	})
	act("cancel")

	reasons := []string{"Paused: why I pause", "Resumed: why I resume", "Retried: why I retry", "Cancelled: why I cancel"}
	page, answer := viewer.get(path).wantInOrder(reasons...), program.call("GET "+path, nil)
	report := viewer.get(path+"/report").want(http.StatusOK, reasons...)
	for i, state := range []string{"Done", "Done", "Stopped", "Not started"} {
		title := s.upgrade(id).Plan.Steps[i].Title
		page.want(http.StatusOK, title+" : "+state)
		report.want(http.StatusOK, "| "+title+" | "+state+" |")
		answer.wantJSON(fields{fmt.Sprintf("phases.%d.label", i): state, fmt.Sprintf("phases.%d.steps.0.label", i): state})
	}
	page.want(http.StatusOK, "draining, not seen to end").wantNot("runs to its end")
	if _, drain, _ := strings.Cut(report.body, "| Workers | Draining |"); !strings.HasSuffix(strings.TrimSpace(drain), "UTC | not seen to end |  |") {
		t.Errorf("the drain has an end:\n%s", report.body)
	}
}
