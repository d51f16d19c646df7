//go:build e2e

package pages

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

// requireLocalTimes checks that each time that the selector picks shows the zone's time of day, and has UTC's as its tooltip.
func requireLocalTimes(b browser.Browser, selector string, zone *time.Location) {
	b.T.Helper()
	b.Sees(selector)
	type shown struct {
		At            time.Time
		Text, Tooltip string
	}
	for _, got := range browser.Evaluate[[]shown](b, `[...document.querySelectorAll("`+selector+`")].map((e) => ({At: e.dateTime, Text: e.innerText.slice(-8), Tooltip: e.title}))`) {
		if got.Text != got.At.In(zone).Format(time.TimeOnly) || got.Tooltip != got.At.UTC().Format(time.DateTime)+" UTC" {
			b.T.Errorf("in %s, the page shows %+v", zone, got)
		}
	}
}

func TestTheKeyboardAloneFindsAnUpgradeWhoseTimesAreInTheViewersZone(t *testing.T) {
	t.Parallel()
	slipway := binary.New(t)
	slipway.Env = append(slipway.Env, binary.NoAWS(t)...)
	demo := slipway.Start("demo", "--listen", "127.0.0.1:0", "--clusters", "8")
	admin := demo.Admin()

	// An upgrade that awaits approval stays as it is, however slow the machine.
	type entry struct{ ID, ClusterID, ClusterName, Version string }
	waiting := binary.Call[struct{ Items []entry }](admin, http.StatusOK, "GET /upgrades?state=awaiting-approval", "").Items[0]
	binary.Call[entry](admin, http.StatusOK, "POST /upgrades/"+waiting.ID+"/cancel", "{}")
	start := time.Now().UTC().Add(48 * time.Hour).Truncate(time.Minute)
	request := fmt.Sprintf(`{"version": %q, "startAt": %q}`, waiting.Version, start.Format(time.RFC3339))
	upgrade := "/upgrades/" + binary.Call[entry](admin, http.StatusCreated, "POST /clusters/"+waiting.ClusterID+"/upgrades", request).ID
	name := waiting.ClusterName

	b := browser.OnDemo(t, demo.URL, "operator")
	tokyo := time.FixedZone("Asia/Tokyo", 9*60*60)
	b.Command("Emulation.setTimezoneOverride", map[string]string{"timezoneId": tokyo.String()})
	b.Press("/")
	b.Do(chromedp.KeyEvent(name))
	b.Reads("#suggestions [aria-selected=true]", name)
	b.Press("Escape")
	b.Await(`document.querySelector("#suggestions").hidden && document.activeElement.value === "` + name + `"`)
	b.Press("ArrowDown")
	b.Sees(`#suggestions [href="` + upgrade + `"]`)
	for range browser.Evaluate[int](b, `[...document.querySelectorAll("#suggestions a")].findIndex((a) => a.pathname === "`+upgrade+`")`) {
		b.Press("ArrowDown")
	}
	b.Press("Enter")
	b.Await(`location.pathname === "` + upgrade + `"`)

	b.Sees(".if-live")
	b.Reads("#timeline h2", tokyo.String())
	requireLocalTimes(b, ".timeline li > time", tokyo)
	b.Reads(`#starts time[title="`+start.Format("Mon 2006-01-02 15:04 UTC")+`"]`, start.In(tokyo).Format("Mon 2006-01-02 15:04 GMT+9"))
	binary.Call[entry](admin, http.StatusOK, "POST "+upgrade+"/cancel", "{}")
	b.Sees(`h1 [data-state="cancelled"]`)
	b.Reads("#timeline h2", tokyo.String())
	requireLocalTimes(b, ".timeline li > time", tokyo)

	// In a field, a slash is only text.
	b.Open(demo.URL + "/audit")
	requireLocalTimes(b, ".audit td > time[data-clock]", tokyo)
	b.Fill("actor", "a")
	b.Press("/")
	b.Await(`document.activeElement.name === "actor" && document.activeElement.value === "a/"`)
}
