package web

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func (s *site) record(events ...fleet.Event) {
	s.update(func(tx db.Tx) error { return tx.Record(s.t.Context(), events...) })
}

func TestTheAuditTrailIsFilteredAlikeOnThePageInTheAPIAndInAnExport(t *testing.T) {
	s := start(t)
	march := func(day, hour int) time.Time { return time.Date(2020, time.March, day, hour, 0, 0, 0, time.UTC) }
	s.record(
		fleet.Event{At: march(1, 0), Actor: "Zoë", Action: "upgrade.approve", ClusterName: "shop", Message: "row-a"},
		fleet.Event{At: march(2, 23), Actor: "zoey", Action: "upgrade.approve", ClusterName: "shop-2", Message: "row-b"},
		fleet.Event{At: march(3, 0), Actor: "zoey", Action: "upgrade.pause", ClusterName: "shop", Message: "row-c"},
		fleet.Event{At: march(3, 0), Actor: "zoey", ClusterName: "shop", Message: "row-d, which is mere progress"},
	)
	viewer := s.program(account.Viewer)
	for query, want := range map[string]string{
		"q=ROW-": "abc", "actor=+ZO%C3%8B": "a", "clusterName=Shop": "ac", "action=Upgrade.Approve": "ab",
		"since=2020-03-02&until=2020-03-02": "b", "since=2020-03-01T00:00:00Z&until=2020-03-03T01:00:00%2B01:00": "ab",
	} {
		for _, path := range []string{"/audit", "/audit/export", api.Prefix + "/audit", api.Prefix + "/audit/export"} {
			body := viewer.get(path + "?" + query).want(http.StatusOK).body
			for _, row := range "abcd" {
				if strings.Contains(body, "row-"+string(row)) != strings.ContainsRune(want, row) {
					t.Errorf("%s?%s is wrong about row %c", path, query, row)
				}
			}
		}
	}
	for query, cause := range map[string]string{
		"since=03/02/2020": "since must be a date", "since=2020-03-02&until=2020-03-01": "later than since", "format=xlsx": "is not a format", "kind=x": "is not a kind",
	} {
		viewer.get(api.Prefix+"/audit/export?"+query).problem(http.StatusUnprocessableEntity, cause)
	}
}

func TestAnExportHasEveryRowOnceAndItsCellsStayText(t *testing.T) {
	s := start(t)
	cells := map[string]string{
		"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "\t-2": "'\t'-2", "＝1": "'＝1", "007": "'007", "why;=1": "why;'=1", "a \"b\",\nc": "a \"b\",\nc", "": "",
	}
	var events []fleet.Event
	for cell := range cells {
		events = append(events, fleet.Event{Actor: cell, Action: "vpc.claim", Message: cell, ClusterName: cell})
	}
	events = slices.Repeat(events, 2*fleet.MaxPageSize/len(events)+1)
	s.record(events...)

	export := func(format string) string {
		return s.program(account.Viewer).get(api.Prefix + "/audit/export?kind=vpc&format=" + format).want(http.StatusOK).body
	}
	rows, lines := testkit.Must(csv.NewReader(strings.NewReader(export("CSV"))).ReadAll())[1:], slices.Collect(strings.Lines(export("jsonl")))
	if len(rows) != len(events) || len(lines) != len(events) {
		t.Fatalf("%d events gave %d rows and %d lines", len(events), len(rows), len(lines))
	}
	for i, e := range events {
		var line api.Event
		testkit.Check(json.Unmarshal([]byte(lines[i]), &line))
		if want := cells[e.Message]; rows[i][1] != want || rows[i][3] != want || rows[i][5] != want || line.Message != e.Message {
			t.Fatalf("%q became %q and %q", e.Message, rows[i], line.Message)
		}
	}
}
