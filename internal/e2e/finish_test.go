//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// press sends a key and its character as one event, as a keyboard does. chromedp sends two, so no page could keep the character out.
func (b browser) press(key string) {
	b.t.Helper()
	characters := map[string]string{"/": "/", "Enter": "\r"}
	b.command("Input.dispatchKeyEvent", map[string]string{"type": "keyDown", "key": key, "text": characters[key]})
}

func (b browser) command(method string, params map[string]string) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, page *chromedp.Target) error { return page.Call(ctx, method, params, nil) }))
}

// requireLocalTimes checks that each time that the selector picks shows the zone's time of day, and has UTC's as its tooltip.
func (b browser) requireLocalTimes(selector string, zone *time.Location) {
	b.t.Helper()
	b.sees(selector)
	type shown struct {
		At            time.Time
		Text, Tooltip string
	}
	for _, got := range evaluate[[]shown](b, `[...document.querySelectorAll("`+selector+`")].map((e) => ({At: e.dateTime, Text: e.innerText.slice(-8), Tooltip: e.title}))`) {
		if got.Text != got.At.In(zone).Format(time.TimeOnly) || got.Tooltip != got.At.UTC().Format(time.DateTime)+" UTC" {
			b.t.Errorf("in %s, the page shows %+v", zone, got)
		}
	}
}

func TestTheKeyboardAloneFindsAnUpgradeWhoseTimesAreInTheViewersZone(t *testing.T) {
	t.Parallel()
	slipway := newBinary(t)
	slipway.env = append(slipway.env, noAWS(t)...)
	demo := slipway.start("demo", "--listen", "127.0.0.1:0", "--clusters", "8")
	admin := program{t, demo.url + "/api/v1", demo.prints(`API token: (\w+)`)}

	// An upgrade that awaits approval stays as it is, however slow the machine.
	type entry struct{ ID, ClusterID, ClusterName, Version string }
	waiting := call[struct{ Items []entry }](admin, http.StatusOK, "GET /upgrades?state=awaiting-approval", "").Items[0]
	call[entry](admin, http.StatusOK, "POST /upgrades/"+waiting.ID+"/cancel", "{}")
	start := time.Now().UTC().Add(48 * time.Hour).Truncate(time.Minute)
	request := fmt.Sprintf(`{"version": %q, "startAt": %q}`, waiting.Version, start.Format(time.RFC3339))
	upgrade := "/upgrades/" + call[entry](admin, http.StatusCreated, "POST /clusters/"+waiting.ClusterID+"/upgrades", request).ID
	name := waiting.ClusterName

	b := demoAs(t, demo, "operator")
	tokyo := time.FixedZone("Asia/Tokyo", 9*60*60)
	b.command("Emulation.setTimezoneOverride", map[string]string{"timezoneId": tokyo.String()})
	b.press("/")
	b.do(chromedp.KeyEvent(name))
	b.reads("#suggestions [aria-selected=true]", name)
	b.press("Escape")
	b.await(`document.querySelector("#suggestions").hidden && document.activeElement.value === "` + name + `"`)
	b.press("ArrowDown")
	b.sees(`#suggestions [href="` + upgrade + `"]`)
	for range evaluate[int](b, `[...document.querySelectorAll("#suggestions a")].findIndex((a) => a.pathname === "`+upgrade+`")`) {
		b.press("ArrowDown")
	}
	b.press("Enter")
	b.await(`location.pathname === "` + upgrade + `"`)

	b.sees(".if-live")
	b.reads("#timeline h2", tokyo.String())
	b.requireLocalTimes(".timeline li > time", tokyo)
	b.reads(`#starts time[title="`+start.Format("Mon 2006-01-02 15:04 UTC")+`"]`, start.In(tokyo).Format("Mon 2006-01-02 15:04 GMT+9"))
	call[entry](admin, http.StatusOK, "POST "+upgrade+"/cancel", "{}")
	b.sees(`h1 [data-state="cancelled"]`)
	b.reads("#timeline h2", tokyo.String())
	b.requireLocalTimes(".timeline li > time", tokyo)

	// In a field, a slash is only text.
	b.open(demo.url + "/audit")
	b.requireLocalTimes(".audit td > time", tokyo)
	b.fill("actor", "a")
	b.press("/")
	b.await(`document.activeElement.name === "actor" && document.activeElement.value === "a/"`)
}
