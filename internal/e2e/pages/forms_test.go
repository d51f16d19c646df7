//go:build e2e

package pages

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func holds(b browser.Browser, field, value string) {
	b.T.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q).value === %q", field, value))
}

// travel reloads the page or goes back, by a script, and waits for the page that comes of it.
func travel(b browser.Browser, script string) {
	b.T.Helper()
	browser.Evaluate[bool](b, "window.left = true, setTimeout(() => "+script+"), true")
	b.Await(`!window.left && document.readyState === "complete"`)
}

func TestAnUntouchedFormFollowsLiveUpdatesAndAStaleOneUndoesNothing(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	api, admin := demo.Admin(), browser.OnDemo(t, demo.URL, "admin")
	type cluster struct{ ID string }
	path := "/clusters/" + binary.Call[struct{ Items []cluster }](api, http.StatusOK, "GET /clusters", "").Items[0].ID
	change := func(body string) { binary.Call[cluster](api, http.StatusOK, "PATCH "+path, body) }
	const box, utilities = "#configure [name=allowInstallations]", "#configure [name=utilities]"
	ticked := func(want bool) { admin.Await(fmt.Sprintf("document.querySelector(%q).checked === %v", box, want)) }

	change(`{"allowInstallations": false}`)
	admin.Open(demo.URL + path)
	admin.Sees(".if-live")
	admin.Do(chromedp.Click(chromedp.CSS("#configure summary")))
	admin.Do(chromedp.Click(chromedp.CSS(box)), chromedp.Click(chromedp.CSS(box))) // which leaves it as it was
	change(`{"allowInstallations": true, "utilities": ["first"]}`)
	holds(admin, utilities, "first")
	ticked(true)

	admin.Fill("utilities", "my-")
	typed := browser.Evaluate[string](admin, fmt.Sprintf("document.querySelector(%q).value", utilities))
	change(`{"allowInstallations": false}`)
	admin.Reads("#settings", "Not allowed")
	holds(admin, utilities, typed)
	admin.Follow("#configure button")
	admin.Reads("#problem", "someone changed the settings")
	admin.Photograph("stale")

	// The socket knows nothing of the refusal, and must leave the text alone.
	admin.Sees(".if-live")
	holds(admin, utilities, typed)
	ticked(false)
	admin.Follow("#configure button")
	admin.Reads("#settings", typed)
	admin.Reads("#settings", "Not allowed")
}

func TestReloadBackAndADoubleClickDoNoHarm(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	type cluster struct{ Name, RolloutID string }
	free := slices.DeleteFunc(binary.Call[struct{ Items []cluster }](demo.Admin(), http.StatusOK, "GET /clusters", "").Items, func(c cluster) bool { return c.RolloutID != "" })
	for i, role := range []string{"operator", "approver"} {
		b := browser.OnDemo(t, demo.URL, role)
		scriptless := i == 1
		b.Do(chromedp.Func(func(ctx context.Context, page *chromedp.Target) error {
			if !scriptless {
				return nil
			}
			if err := page.Call(ctx, "Network.enable", struct{}{}, nil); err != nil {
				return err
			}
			return page.Call(ctx, "Network.setBlockedURLs", map[string][]string{"urls": {"*.js"}}, nil)
		}))

		b.Open(demo.URL + "/account")
		b.Fill("name", "laptop")
		// The second click is sent once the server has answered the first, which is the harder case.
		travel(b, `{
			const form = document.querySelector("#tokens form.foot");
			form.addEventListener("submit", (event) => event.preventDefault(), { once: true });
			form.requestSubmit();
			fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) }).then(() => form.requestSubmit());
		}`)
		b.Reads("#new-token", "slipway_")
		travel(b, "location.reload()")
		b.Await(`!document.querySelector("#new-token, #problem") && document.querySelectorAll("#tokens li").length === 1`)

		b.Open(demo.URL + "/rollouts/new")
		b.Fill("version", "v1.34.1")
		b.Submit("#add-wave")
		b.Fill("wave.2.selector", "team=nobody")
		b.Submit("#preview")
		b.Sees("#problem")
		travel(b, "location.reload()")
		holds(b, `[name="wave.2.selector"]`, "team=nobody")

		b.Follow("#wave-0 h2 button")
		b.Follow("#wave-1 h2 button")
		name := free[i].Name
		b.Fill("wave.0.clusters", name)
		b.Fill("wave.0.soak", "45m")
		b.Submit("#preview")
		b.Sees("#timeline")
		browser.Evaluate[bool](b, "setTimeout(() => history.back()), true")
		holds(b, `[name="wave.0.soak"]`, "45m")
		holds(b, `[name="wave.0.clusters"]`, name)
		if live := browser.Evaluate[bool](b, `document.querySelector("#finder [role=combobox]") !== null`); live == scriptless {
			t.Errorf("as %s, the scripts ran: %v", role, live)
		}
	}
}

func TestEscapeClosesAPopoverAndTypedTextSurvivesANewSignIn(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	api, operator := demo.Admin(), browser.OnDemo(t, demo.URL, "operator")
	const reason = "#pause-all [name=reason]"
	operator.Sees(".if-live")
	operator.Do(chromedp.Click(chromedp.CSS("#pause-all summary")), chromedp.SendKeys(chromedp.CSS(reason), "an incident"))
	operator.Press("Escape")
	operator.Await(`!document.querySelector("#pause-all").open && document.activeElement.matches("#pause-all summary")`)

	id := binary.Call[struct{ Items []struct{ ID string } }](api, http.StatusOK, "GET /users?q=operator", "").Items[0].ID
	binary.Call[struct{}](api, http.StatusNoContent, "DELETE /users/"+id+"/sessions", "")
	operator.Follow("#sign-in-again")
	operator.Reads("main", "Sign in to return to what you typed")
	operator.Photograph("sign-in")
	operator.Follow("button[value=operator]")
	operator.Sees(".if-live")
	operator.Sees(reason)
	holds(operator, reason, "an incident")
	operator.Photograph("returned")
	operator.Await(`!document.querySelector("#stop") && sessionStorage.length + localStorage.length === 0`)

	// The second half of a double click lands on another button.
	travel(operator, `{
		document.querySelector("#pause-all button").click();
		const second = new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true });
		if (document.querySelector("form.account button").dispatchEvent(second)) throw new Error("the second click was taken");
	}`)
	operator.Reads("#stop", "an incident")
}
