//go:build e2e

package pages

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// These are as long as Slipway accepts, and have nowhere to break.
var (
	longestName   = strings.Repeat("m", 253)
	longestKey    = strings.Repeat("w", 253) + "/" + strings.Repeat("w", 63)
	longestValue  = strings.Repeat("w", 63)
	longestReason = strings.Repeat("W", 1000)
)

type jsonObject = map[string]any

type created struct{ ID, ClusterID, PlanHash string }

func send(p binary.Program, status int, request string, body jsonObject) created {
	p.T.Helper()
	return binary.Call[created](p, status, request, string(testkit.Must(json.Marshal(body))))
}

// importLongest imports a management cluster with one cluster, both of the longest names and labels. It returns the ID of the latter.
func importLongest(t *testing.T, admin binary.Program) string {
	simulation := testkit.Must(sandbox.Start(time.Second))
	t.Cleanup(simulation.Close)
	labels := map[string]string{longestKey: longestValue}
	management := simulation.AddManagement("mgmt", "v1beta2")
	management.AddCluster(capisim.ClusterSpec{
		Name: longestValue, Namespace: longestValue, Labels: labels, Version: "v1.32.9", CNI: "cilium",
		ControlPlane: 1, Workers: []capisim.Pool{{Name: longestValue, Replicas: 1}},
	})
	send(admin, http.StatusCreated, "POST /clusters", jsonObject{
		"name": longestName, "labels": labels, "utilities": []string{longestValue}, "kubeconfig": string(management.Kubeconfig()),
	})
	var found []created
	if !testkit.Eventually(2*time.Minute, func() bool {
		found = binary.Call[struct{ Items []created }](admin, http.StatusOK, "GET /clusters?kind=capi&state=stable&q="+longestValue, "").Items
		return len(found) == 1
	}) {
		t.Fatal("the cluster was not discovered")
	}
	return found[0].ID
}

// typeLongest fills in all that people can name or give a reason for.
func typeLongest(admin binary.Program, clusterID string) {
	selector := longestKey + "=" + longestValue
	send(admin, http.StatusCreated, "POST /users", jsonObject{
		"name": longestName, "password": "a long password", "roles": []jsonObject{{"role": "approver", "selector": selector}},
	})
	send(admin, http.StatusCreated, "POST /account/tokens", jsonObject{"name": longestName})
	for _, w := range binary.Call[struct{ Items []created }](admin, http.StatusOK, "GET /warnings?clusterId="+clusterID, "").Items {
		send(admin, http.StatusOK, "POST /warnings/"+w.ID+"/snooze", jsonObject{"reason": longestReason})
	}

	u := send(admin, http.StatusCreated, "POST /clusters/"+clusterID+"/upgrades", jsonObject{"version": "v1.33.5", "startAt": time.Now().Add(2 * time.Hour)})
	send(admin, http.StatusOK, "POST /upgrades/"+u.ID+"/approve", jsonObject{"planHash": u.PlanHash, "reason": longestReason})
	send(admin, http.StatusOK, "POST /upgrades/"+u.ID+"/cancel", jsonObject{"reason": longestReason})

	waves := []jsonObject{{"name": longestName, "selector": selector}}
	send(admin, http.StatusOK, "PUT /wave-patterns/"+longestName, jsonObject{"waves": waves})
	rollout := jsonObject{"name": longestName, "version": "1.33", "waves": waves}
	send(admin, http.StatusOK, "POST /rollouts/"+send(admin, http.StatusCreated, "POST /rollouts", rollout).ID+"/cancel", jsonObject{"reason": longestReason})
	send(admin, http.StatusCreated, "POST /rollouts", rollout)
	send(admin, http.StatusOK, "POST /fleet/pause", jsonObject{"reason": longestReason})
}

// overflow unfolds a page, and returns the innermost elements that make it scroll sideways. It first lengthens the names that
// only the config file, a cluster or AWS could, and those of the people who acted before the test came.
const overflow = `(() => {
	const names = /\b(prod|staging|dev|pool|partner|general|on-call|Daily|Product|Canary|cert-manager|istio)\b|^(operator|approver)$/g;
	for (const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); texts.nextNode(); ) {
		if (!texts.currentNode.parentElement.closest(".account .tag, #selector-help")) texts.currentNode.data = texts.currentNode.data.replace(names, "m".repeat(253));
	}
	for (const details of document.querySelectorAll("details")) { details.name = ""; details.open = true; }
	const page = document.documentElement;
	if (page.scrollWidth <= page.clientWidth) return [];
	const clipped = (e) => e !== document.body && (getComputedStyle(e).overflowX !== "visible" || clipped(e.parentElement));
	const wide = [...document.querySelectorAll("body *")].filter((e) => !clipped(e.parentElement) &&
		e.getBoundingClientRect().left + Math.max(e.getBoundingClientRect().width, clipped(e) ? 0 : e.scrollWidth) > page.clientWidth + 1);
	const name = (e) => e === document.body ? "" : (e.id ? "#" + e.id : name(e.parentElement) + " " + [e.localName, ...e.classList].join("."));
	return ["the page", ...new Set(wide.filter((e) => !wide.some((inner) => inner !== e && e.contains(inner))).map(name))].slice(0, 8);
})()`

// pagesLinked returns the links of a page that lead to another.
const pagesLinked = `[...document.querySelectorAll("a[href]:not([download])")]
	.filter((a) => a.origin === location.origin && !/^\/api\/|\/(report|export)$/.test(a.pathname)).map((a) => a.pathname + a.search)`

var anID = regexp.MustCompile(`[a-z2-7]{26}|vpc-\w+`)

// kindOfPage is the same for addresses that differ only in an ID, or in their filters. It also says how many of them are worth a visit.
func kindOfPage(address string) (kind string, visits int) {
	path, _, filtered := strings.Cut(address, "?")
	switch kind = anID.ReplaceAllString(path, "ID"); {
	case filtered:
		return kind + "?", 2
	case kind == "/clusters/ID", kind == "/upgrades/ID": // each shows a trouble of its own
		return kind, 100
	}
	return kind, 4
}

func TestNoPageScrollsSidewaysOnAPhoneWhateverTheNames(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t, "--clusters", "40")
	admin := demo.Admin()
	typeLongest(admin, importLongest(t, admin))

	b := browser.New(t)
	b.Do(chromedp.EmulateViewport(360, 700))
	fits := func(page string) {
		t.Helper()
		if wide := browser.Evaluate[[]string](b, overflow); len(wide) > 0 {
			t.Errorf("on %.80s, these are too wide: %q", page, wide)
		}
	}
	var seen []string
	visited := map[string]int{}
	crawl := func(queue ...string) {
		for ; len(queue) > 0; queue = queue[1:] {
			page := queue[0]
			if kind, most := kindOfPage(page); visited[kind] < most && !slices.Contains(seen, page) {
				seen = append(seen, page)
				visited[kind]++
				b.Open(demo.URL + page)
				queue = append(queue, browser.Evaluate[[]string](b, pagesLinked)...)
				fits(page)
			}
		}
	}
	filtered := "?" + url.Values{"q": {longestName}, "selector": {longestKey + "=" + longestValue}}.Encode()

	b.Open(demo.URL)
	fits("the sign-in page")
	b.SignIn(demo.URL, longestName, "a long password")
	crawl("/", "/clusters"+filtered, "/"+longestName)
	b.Open(demo.URL)
	b.Follow(".account button")

	seen, visited = nil, map[string]int{}
	b.Follow("button[value=admin]")
	crawl("/", "/search?q=m", "/readiness?by="+url.QueryEscape(longestKey), "/addons?addon=cert-manager", "/clusters"+filtered, "/audit?actor="+longestName, "/upgrades?state="+longestName)
	for _, want := range []string{"/account", "/addons", "/readiness", "/causes", "/clusters/import", "/config", "/eks-clusters", "/images", "/notifications", "/rollouts/new", "/rollouts/", "/upgrades/", "/users/", "/vpcs/", "/wave-patterns"} {
		if !slices.ContainsFunc(seen, func(page string) bool { return strings.HasPrefix(page, want) }) {
			t.Errorf("no link led to %s", want)
		}
	}

	b.Open(demo.URL + "/users")
	b.Fill("name", longestName)
	b.Fill("password", "a long password")
	b.Follow("#add button.primary")
	b.Sees(".notice.bad")
	fits("a form that was refused")
	b.Fill("q", "mmm")
	b.Sees("#suggestions a")
	fits("the search's suggestions")
}
