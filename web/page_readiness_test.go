package web

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/html"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

var (
	pagePass        = fleet.NewResult(fleet.CausePDB, fleet.Pass, "Every PDB allows an eviction")
	pageBlockingPDB = fleet.NewResult(fleet.CausePDB, fleet.Blocker, "1 PDB can never allow an eviction", fleet.Offender{Name: "PodDisruptionBudget shop/web"})
	pageDeniedRead  = fleet.NewResult(fleet.CauseWebhook, fleet.Unchecked, "Slipway may not list webhooks")
	pageOldAddon    = fleet.Result{Cause: fleet.CauseAddon, Outcome: fleet.Blocker, Message: "cert-manager 1.12 does not support v1.34", Subject: "cert-manager 1.12", Fix: "move to 1.19"}
	pageNoHelm      = fleet.Result{Cause: fleet.CauseHelm, Outcome: fleet.Unchecked, Message: "Slipway may not read Secrets", Subject: fleet.HelmLeftOut.Subject, Optional: true}
)

// quarter is a fleet whose verdicts a test sets itself.
type quarter struct {
	*site
	ids map[string]string // by name
}

// startQuarter discovers clusters at v1.33.5 that are named TEAM-ENV, or TEAM-ENV-MORE. Their management cluster is ops.
func startQuarter(t *testing.T, with setting, names ...string) quarter {
	q := quarter{startWith(t, with), map[string]string{}}
	management := q.sandbox.AddManagement("ops", "v1beta2")
	for _, name := range names {
		parts := strings.Split(name, "-")
		management.AddCluster(capisim.ClusterSpec{Name: name, Version: "v1.33.5", Labels: map[string]string{"team": parts[0], "env": parts[1]}, ControlPlane: 1, CNI: "cilium"})
	}
	id := q.imported(management.Server).ID
	q.await("the clusters to be discovered and checked", func() bool {
		for _, c := range testkit.Must(q.DB.ManagedClusters(t.Context(), id)) {
			if c.State == fleet.Stable {
				q.ids[c.Name] = c.ID
			}
		}
		return len(q.ids) == len(names)
	})
	q.ids["ops"] = id
	return q
}

// finds stores a run of preflight for a cluster's next minor.
func (q quarter) finds(name string, results ...fleet.Result) {
	q.stores(name, fleet.ReadinessRun{Results: append(results, pagePass)})
}

func (q quarter) stores(name string, run fleet.ReadinessRun) {
	q.update(func(tx db.Tx) error {
		return tx.ChangeReadiness(q.t.Context(), q.ids[name], func(c *fleet.ClusterReadiness) {
			run.Minor, run.Before = c.Minor+1, c
			c.Record(run, q.Now())
		})
	})
}

func (q quarter) runs(name string, scan fleet.AddonScan) {
	scan.At = q.Now()
	q.update(func(tx db.Tx) error { return tx.SetAddons(q.t.Context(), q.ids[name], fleet.AddonScan{}, scan) })
}

// rolledOut returns each wave of each rollout, as in "Canary: shop-dev".
func (q quarter) rolledOut() (waves []string) {
	for _, head := range testkit.Must(q.DB.Rollouts(q.t.Context(), fleet.Query{})).Items {
		r := testkit.Must(q.DB.Rollout(q.t.Context(), head.ID))
		for i, w := range r.Waves {
			text := w.Name + ":"
			for _, m := range r.Members {
				if m.Wave == i {
					text += " " + m.ClusterName
				}
			}
			waves = append(waves, text)
		}
	}
	return waves
}

func (r reply) element(id string) *html.Node {
	r.client.t.Helper()
	for _, n := range elements(r.document()) {
		if attr(n, "id") == id {
			return n
		}
	}
	r.client.t.Fatalf("%s has no #%s: %.2000s", r.request, id, textOf(r.document()))
	return nil
}

// reads checks the text of one part of a page, where the texts must come in this order.
func (r reply) reads(id string, texts ...string) reply {
	r.client.t.Helper()
	whole := textOf(r.element(id))
	rest, found := whole, false
	for _, text := range texts {
		if _, rest, found = strings.Cut(rest, text); !found {
			r.client.t.Fatalf("%s: #%s lacks %q at its place in: %s", r.request, id, text, whole)
		}
	}
	return r
}

func (r reply) listedClusters() (names []string) {
	for _, row := range elements(r.element("list"), "tr") {
		if attr(row, "id") != "" {
			names = append(names, textOf(elements(row, "a")[0]))
		}
	}
	return names
}

// wantCountsExact follows each link to the table whose text has a count. It returns how many it followed.
func (r reply) wantCountsExact() (followed int) {
	r.client.t.Helper()
	count := regexp.MustCompile(`^(\d+) | (\d+) clusters?$`)
	for _, link := range elements(r.document(), "a") {
		address, toTable := strings.CutSuffix(attr(link, "href"), "#list")
		if found := count.FindStringSubmatch(textOf(link)); toTable && found != nil {
			followed++
			if got := r.client.get(address).want(http.StatusOK).listedClusters(); strconv.Itoa(len(got)) != found[1]+found[2] {
				r.client.t.Errorf("%q leads to %s, which lists %v", textOf(link), address, got)
			}
		}
	}
	return followed
}

func TestTheReadinessPageAnswersOrdersTheWorkAndLinksEachCountToItsClusters(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, withCatalog(fleet.Rules{}), "shop-dev", "shop-prod", "shop-test", "data-dev", "data-prod", "data-test", "data-qa")
	soon := fleet.Support{End: q.Now().Add(30 * 24 * time.Hour)}
	q.finds("shop-dev", pageNoHelm)
	q.finds("shop-prod", pageOldAddon)
	q.finds("data-prod", pageOldAddon)
	q.stores("data-dev", fleet.ReadinessRun{Results: []fleet.Result{pageBlockingPDB}, Support: soon})
	q.finds("shop-test", pageOldAddon, pageBlockingPDB)
	q.finds("data-test", pageDeniedRead)
	q.finds("data-qa")
	q.stores("data-qa", fleet.ReadinessRun{Problem: "the API server timed out"})

	viewer := q.browser(account.Viewer)
	page := viewer.get("/readiness").want(http.StatusOK).wantInert().wantNot("Check now").wantNot("Roll out").
		reads("headline", "2 of 8 clusters are ready for the next minor, 4 are blocked and 2 unknown").
		reads("caveats", "loses support in", "1 has not been checked yet", "Helm was not checked in 1 ready cluster").
		reads("work", "cert-manager 1.12 blocks 3 clusters", "move to 1.19", "Alone unblocks 2", "in 2 clusters", "Add a replica", "Alone unblocks 1", "Could not be checked", "may not list webhooks").
		reads("by-label", "data", "1 ready 2 blocked 1 unknown 1 old", "shop", "1 ready 2 blocked", "No team").
		reads("cluster-"+q.ids["data-qa"], "Ready old", "the API server timed out").
		reads("cluster-"+q.ids["shop-dev"], "Ready", "Helm was not checked").
		reads("cluster-"+q.ids["ops"], "Slipway cannot upgrade it", "Unknown", "never").
		reads("trend", "2 ready, 4 blocked")
	if followed := page.wantCountsExact(); followed < 15 {
		t.Errorf("only %d counts are links", followed)
	}
	viewer.get("/readiness?selector=env!%3Dqa&verdict=unknown&by=env").reads("by-label", "prod", "2 blocked").wantCountsExact()
	viewer.get("/readiness?order=support").reads("work", "PodDisruptionBudget can never", "cert-manager 1.12")
	testkit.WantEqual(t, viewer.get("/readiness?q=shop&verdict=+Blocked&sort=-name").reads("in-force", "Search: shop", "Verdict").listedClusters(), []string{"shop-test", "shop-prod"})
	viewer.get("/").reads("blocked-next", "4 clusters")

	viewer.get("/clusters/"+q.ids["shop-test"]).reads("readiness", "v1.34", "Blocked", "cert-manager 1.12: move to 1.19")
	viewer.get("/clusters/"+q.ids["shop-test"]+"/readiness").wantInert().
		reads("answer", "2 findings block the upgrade to v1.34", "Move to 1.19. Upgrade the add-on", "PodDisruptionBudget shop/web", "1 check passed")
	viewer.get("/clusters/"+q.ids["shop-dev"]+"/readiness").reads("headline", "Helm was not checked")
	viewer.get("/clusters/"+q.ids["data-qa"]+"/readiness").reads("caveats", "This verdict is old", "timed out")

	narrowed := viewer.get("/readiness?version=1.34&selector=team%3Dshop&verdict=blocked&by=env&all=groups&limit=1")
	for _, link := range elements(narrowed.element("report"), "a") {
		export := viewer.get(attr(link, "href"))
		if export.status != http.StatusOK || !strings.Contains(export.body, "shop-test") || strings.Contains(export.body, "shop-dev") || strings.Contains(export.body, "data-prod") {
			t.Errorf("%s answers %d: %s", export.request, export.status, export.body)
		}
	}
}

func TestTheReadinessPageSaysWhatToDoWhenThereIsNoWork(t *testing.T) {
	t.Parallel()
	start(t).browser(account.Admin).get("/readiness").want(http.StatusOK, "No clusters yet", "Import a cluster").wantNot("Check now")

	q := startQuarter(t, withCatalog(fleet.Rules{}), "shop-dev", "shop-prod")
	operator := q.browser(account.Operator)
	q.finds("shop-dev")
	q.finds("shop-prod")
	for _, typed := range []string{"1.34", "v1.34", "+V1.34.2+"} {
		operator.get("/readiness?selector=team&version="+typed).reads("headline", "All 2 clusters are ready for v1.34").reads("work", "Nothing blocks")
	}
	operator.get("/readiness?selector=team&version=1.33").reads("headline", "already at v1.33").wantNot("Check now")
	operator.get("/readiness?version=1.36").reads("answer", "No cluster has been checked for v1.36 yet", "Press Check now").wantNot("Nothing blocks")
	q.browser(account.Viewer).get("/readiness?version=1.36").reads("answer", "Ask an operator")
	operator.get("/readiness?q=nothing").want(http.StatusOK, "Nothing matches")

	q.skew.Store(int64(3 * fleet.ReadinessInterval))
	q.browser(account.Operator).get("/readiness?selector=team").reads("headline", "but 2 verdicts are old").reads("left-out", "2 with an old verdict").wantNot("Roll out").wantNot("Nothing blocks")
}

func TestTheReadinessPagesNameWhatIsWrongWithAnAddress(t *testing.T) {
	t.Parallel()
	viewer := start(t).browser(account.Viewer)
	for address, cause := range map[string]string{
		"/readiness?version=latest": "is not a minor", "/readiness?verdict=fine": "is not a verdict", "/readiness?finding=x": "a finding is named by",
		"/readiness?old=maybe": "true, false", "/readiness?order=size": "unblocks, support", "/readiness?all=x": "blocker", "/readiness?sort=size": "cannot sort",
		"/readiness?cursor=x": "the cursor", "/readiness?team=shop": "no filter", "/readiness?selector=a%3Db,": "cannot be read",
		"/addons?release=1.2": "give the addon too", "/addons?scan=x": "incomplete", "/addons?version=1.34": "no filter",
	} {
		viewer.get(address).want(http.StatusUnprocessableEntity, cause, "These filters cannot be used")
	}
	viewer.get("/readiness?version=1.34&selector=a%3Db,").reads("minors", "v1.34")
}

func TestCheckNowShowsItsProgressAndItsVerdictsOverTheSocket(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, setting{}, "shop-dev", "shop-prod", "data-dev")
	const address = "/readiness?selector=team%3Dshop&version=1.34"
	operator := q.browser(account.Operator)
	socket := operator.watch(address)
	socket.until("No cluster has been checked")
	operator.get(address).submit("/readiness/refresh?selector=team%3Dshop&version=1.34", nil).follow().reads("checking", "2 clusters to go").reads("in-force", "team=shop")
	q.finds("shop-dev", pageOldAddon)
	socket.until("Checking: 1 cluster to go")
	q.finds("shop-prod")
	if last := socket.until("1 of 2 clusters is ready"); strings.Contains(last, "Checking") {
		t.Errorf("the page still waits: %s", last)
	}

	path := "/clusters/" + q.ids["data-dev"] + "/readiness?version=1.35"
	operator.get(path).wantNot("checking").submit(path, nil).follow().reads("answer", "not been checked for v1.35", "checking")
}

func TestOneButtonRollsOutTheReadyClustersCanaryFirst(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, withCatalog(fleet.Rules{}), "shop-prod", "shop-qa", "shop-test", "shop-dev-blocked", "shop-dev-busy", "shop-dev-unknown")
	for _, name := range []string{"shop-prod", "shop-qa", "shop-test", "shop-dev-busy", "ops"} {
		q.finds(name)
	}
	q.finds("shop-dev-blocked", pageOldAddon)
	q.requested(workload{id: q.ids["shop-dev-busy"]})

	page := q.browser(account.Operator).get("/readiness").reads("roll-out", "Roll out 3 ready clusters to v1.34", "1 in another upgrade or rollout, 1 that Slipway cannot upgrade")
	made := page.submit("/readiness/rollout", nil).follow().want(http.StatusOK, "Ready for v1.34")
	testkit.WantEqual(t, q.rolledOut(), []string{"Canary: shop-test", "Others: shop-qa", "Production: shop-prod"})
	r := testkit.Must(q.Rollouts.AwaitPreview(t.Context(), strings.TrimPrefix(made.address(), "/rollouts/"), waitTimeout))
	testkit.WantEqual(t, r.State, fleet.AwaitingApproval)
	testkit.WantEqual(t, r.Waves[0].Soak, fleet.CanarySoak)
	testkit.WantEqual(t, r.Waves[2].Approval, true)

	page.submit("/readiness/rollout", nil).want(http.StatusConflict, "no rollout was made", "4 in another upgrade or rollout")
	testkit.WantEqual(t, len(q.rolledOut()), 3)
}

func TestAStalePageRollsOutNoClusterThatIsBlockedByNow(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, withCatalog(fleet.Rules{}), "shop-dev", "shop-prod", "data-dev")
	q.finds("shop-dev")
	q.finds("shop-prod")
	q.finds("data-dev")
	const action = "/readiness/rollout?selector=team%3Dshop"
	stale := q.browser(account.Operator).get("/readiness?selector=team%3Dshop")
	q.finds("shop-prod", pageBlockingPDB)
	fresh := stale.submit(action, nil).want(http.StatusConflict, "changed after the page was loaded", "Roll out 1 ready cluster")
	testkit.WantEqual(t, len(q.rolledOut()), 0)
	fresh.submit(action, nil).follow().want(http.StatusOK)
	testkit.WantEqual(t, q.rolledOut(), []string{"Canary: shop-dev"})
}

func TestPeopleWhoPressRollOutAtOnceMakeOneRollout(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, withCatalog(fleet.Rules{}), "shop-dev")
	q.finds("shop-dev")
	page := q.browser(account.Operator).get("/readiness")
	var presses sync.WaitGroup
	// While this transaction is open, every press reads that the cluster is free, and then waits for its own.
	q.update(func(db.Tx) error {
		for range 4 {
			presses.Go(func() { page.submit("/readiness/rollout", nil) })
		}
		q.await("every press to be about to write", func() bool { return strings.Count(q.log.String(), "rolling out the ready clusters") == 4 })
		return nil
	})
	presses.Wait()
	testkit.WantEqual(t, q.rolledOut(), []string{"Canary: shop-dev"})
}

func TestARolloutOfReadyClustersAsksForTheVersionThatTheCatalogLacks(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, setting{}, "shop-dev")
	q.finds("shop-dev")
	page := q.browser(account.Operator).get("/readiness").reads("roll-out", "The catalog has no patch of v1.34 for 1 cluster")
	for typed, cause := range map[string]string{"": "give a full version", "1.34": "give a full version", "1.35.0": "is not a version of v1.34", "next": "is not a version of v1.34"} {
		page.submit("/readiness/rollout", fields{"patch": typed}).want(http.StatusUnprocessableEntity, cause).wantKept("/readiness/rollout", fields{"patch": typed})
	}
	made := page.submit("/readiness/rollout", fields{"patch": " V1.34.1 "}).follow()
	r := testkit.Must(q.Rollouts.AwaitPreview(t.Context(), strings.TrimPrefix(made.address(), "/rollouts/"), waitTimeout))
	testkit.WantEqual(t, r.Version, "v1.34.1")
	testkit.WantEqual(t, r.State, fleet.AwaitingApproval)
}

func TestALimitedRoleSeesChecksAndRollsOutOnlyItsOwnClusters(t *testing.T) {
	t.Parallel()
	q := startQuarter(t, withCatalog(fleet.Rules{}), "shop-dev", "shop-prod", "zebra-dev", "zebra-zebra")
	secret := pageOldAddon
	secret.Subject = "zebra-mesh 1.0"
	q.finds("shop-dev")
	q.finds("shop-prod", pageOldAddon)
	q.finds("zebra-dev")
	q.finds("zebra-zebra", pageOldAddon, secret)
	q.runs("shop-dev", fleet.AddonScan{Addons: []fleet.InstalledAddon{{Name: "keda", Version: "2.16.0"}}})
	q.runs("zebra-dev", fleet.AddonScan{Addons: []fleet.InstalledAddon{{Name: "keda", Version: "2.16.0"}, {Name: "zebra-mesh"}}})

	shop, _ := q.member("ada", shopOperator)
	for _, address := range []string{"/", "/readiness", "/readiness?by=env", "/readiness?version=1.34", "/addons", "/addons?addon=keda", "/addons?scan=incomplete"} {
		if body := shop.get(address).want(http.StatusOK).body; strings.Contains(body, "zebra") || strings.Contains(body, q.ids["ops"]) {
			t.Errorf("%s shows another team's cluster: %s", address, body)
		}
	}
	shop.get("/readiness").reads("headline", "1 of 2 clusters").reads("work", "blocks 1 cluster").reads("trend", "1 ready, 1 blocked").wantCountsExact()
	shop.get("/").reads("blocked-next", "1 cluster")
	shop.get("/addons").reads("addon-keda", "1 cluster").reads("incomplete", "1 cluster")
	shop.get("/clusters/" + q.ids["zebra-dev"] + "/readiness").want(http.StatusNotFound)
	shop.post("/clusters/"+q.ids["zebra-dev"]+"/readiness", nil).want(http.StatusNotFound)

	both, _ := q.member("bob", fleetViewer, shopOperator)
	page := both.get("/readiness").reads("roll-out", "Roll out 1 ready cluster", "1 outside your operator role")
	page.submit("/readiness/refresh", nil).follow().reads("checking", "2 clusters to go")
	both.get("/readiness?q=zebra").wantNot("Checking").submit("/readiness/refresh?q=zebra", nil).want(http.StatusConflict, "within your operator role")
	page.submit("/readiness/rollout", nil).follow().want(http.StatusOK)
	testkit.WantEqual(t, q.rolledOut(), []string{"Canary: shop-dev"})
}

func TestLongListsOfWorkAndOfGroupsAreCappedAndLeadToTheRest(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 14 {
		names = append(names, fmt.Sprintf("team%02d-dev", i))
	}
	q := startQuarter(t, setting{}, names...)
	for i, name := range names {
		own := pageOldAddon
		own.Subject = fmt.Sprintf("operator%02d 1.0", i)
		q.finds(name, own)
		q.runs(name, fleet.AddonScan{Addons: []fleet.InstalledAddon{{Name: "keda", Version: fmt.Sprintf("2.%d.0", i)}}})
	}
	viewer := q.browser(account.Viewer)
	for _, list := range []struct{ page, id, last string }{{"/readiness", "work", "operator13"}, {"/readiness", "by-label", "team13"}, {"/addons", "addon-keda", "2.13.0"}} {
		part := viewer.get(list.page).element(list.id)
		if strings.Contains(textOf(part), list.last) {
			t.Errorf("#%s is not capped", list.id)
		}
		links := elements(part, "a")
		address, _, _ := strings.Cut(attr(links[len(links)-1], "href"), "#")
		viewer.get(address).reads(list.id, list.last)
	}
}

func TestAddonsShowWhereTheyRunAndWhatTheirProjectsState(t *testing.T) {
	t.Parallel()
	const markup = `"><marquee>`
	series := fleet.AddonRelease{First: fleet.Version{Major: 1, Minor: 12}, Last: fleet.Version{Major: 1, Minor: 12, Patch: fleet.AnyPatch}}
	both, tested := series, series
	both.Supported, both.Tested = fleet.MinorRange{Oldest: 22, Newest: 33}, fleet.MinorRange{Oldest: 22, Newest: 29}
	tested.Tested = fleet.MinorRange{Oldest: 31, Newest: 34}
	q := startQuarter(t, setting{rules: fleet.Rules{Addons: fleet.AddonCatalog{
		{Name: "cert-manager", Source: "https://example.com/releases", AsOf: time.Date(2026, 8, 22, 0, 0, 0, 0, time.UTC), Releases: []fleet.AddonRelease{both}},
		{Name: "gate", Source: "javascript://example.com/%0aalert(1)", Retired: "It ended in March.", Releases: []fleet.AddonRelease{tested}},
	}}}, "shop-dev", "shop-prod")
	certManager := fleet.InstalledAddon{Name: "cert-manager", Version: "1.12.3", Kind: "Deployment", Workload: "certs/controller" + markup}
	q.runs("shop-dev", fleet.AddonScan{Addons: []fleet.InstalledAddon{certManager, {Name: "gate", Version: "1.12.0"}}, Gaps: []fleet.ScanGap{{Kind: "DaemonSet", Why: "denied" + markup}}})
	q.runs("shop-prod", fleet.AddonScan{Addons: []fleet.InstalledAddon{{Name: "cert-manager", Image: "cert-manager-controller:latest" + markup}}})
	q.finds("shop-dev", fleet.Result{Cause: fleet.CauseAddon, Outcome: fleet.Blocker, Message: markup, Subject: markup, Fix: markup, Objects: []string{markup}})

	viewer, dev := q.browser(account.Viewer), "/clusters/"+q.ids["shop-dev"]
	page := viewer.get(dev).reads("installed-addons", "On v1.33, now", "On v1.34", "cert-manager 1.12.3", "Deployment certs/controller", "as of 2026-08-22", "v1.22 to v1.33", "v1.22 to v1.29", "Untested", "Unsupported",
		"gate 1.12.0 retired", "Source: javascript:", "not stated", "v1.31 to v1.34", "Tested", "DaemonSets could not be searched: denied")
	var sources []string
	for _, link := range elements(page.element("installed-addons"), "a") {
		if !strings.HasPrefix(attr(link, "href"), "/") {
			sources = append(sources, attr(link, "href"))
		}
	}
	testkit.WantEqual(t, sources, []string{"https://example.com/releases"})
	viewer.get("/clusters/"+q.ids["shop-prod"]).reads("installed-addons", "version unknown", "controller:latest", "Unknown")
	viewer.get("/clusters/"+q.ids["ops"]).reads("installed-addons", "has not been searched").wantNot("It runs none")

	viewer.get("/addons").reads("addon-cert-manager", "2 clusters", "1.12.3", "Unsupported in 1", "shop-dev", "unknown", "Unknown in 1", "shop-prod").reads("addon-gate", "It ended in March.")
	for query, want := range map[string][]string{
		"addon=Cert-Manager": {"shop-dev", "shop-prod"}, "addon=cert-manager&release=v1.12.3": {"shop-dev"}, "addon=cert-manager&release=unknown": {"shop-prod"},
		"addon=cert-manager&selector=env%3Dprod": {"shop-prod"}, "scan=incomplete": {"ops", "shop-dev"}, "addon=none": nil,
	} {
		testkit.WantEqual(t, viewer.get("/addons?"+query).want(http.StatusOK).listedClusters(), want)
	}
	for _, address := range []string{dev, dev + "/readiness", "/addons?addon=cert-manager", "/readiness?finding=" + url.QueryEscape("blocker/addon-support/"+markup)} {
		page := viewer.get(address).want(http.StatusOK, markup)
		if slices.ContainsFunc(elements(page.document()), func(n *html.Node) bool { return n.Data == "marquee" }) {
			t.Errorf("%s takes a cluster's text for markup", address)
		}
	}
}

func TestAnUpgradesPageNamesTheReleaseThatMendsAnAddon(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.requested(s.workload())
	s.update(func(tx db.Tx) error {
		_, err := tx.ChangeUpgrade(t.Context(), id, func(u *fleet.Upgrade) error { u.Preflight.Set([]fleet.Result{pageOldAddon}, s.Now()); return nil })
		return err
	})
	s.browser(account.Viewer).get("/upgrades/"+id).reads("preflight", "cert-manager 1.12 does not support", "Move to 1.19. Upgrade the add-on")
}
