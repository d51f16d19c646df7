package web

import (
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// everyPage returns the address of each page that a viewer can open.
func everyPage(s *site, w workload, upgradeID string) []string {
	management := testkit.Must(s.DB.Cluster(s.t.Context(), w.id)).ManagementID
	return []string{"/", "/clusters", "/clusters/" + w.id, "/clusters/" + management, "/upgrades", "/upgrades/" + upgradeID, "/audit"}
}

// wantUpgradePage checks the state that an upgrade's page shows, and the actions that it offers to an approver and to a viewer.
func (s *site) wantUpgradePage(id string, state fleet.UpgradeState, offers ...fleet.Action) {
	s.t.Helper()
	s.awaitState(id, state)
	for role, want := range map[account.Role][]fleet.Action{account.Approver: offers, account.Viewer: nil} {
		page := s.browser(role).get("/upgrades/"+id).want(http.StatusOK, "prod", "v1.33.5", "v1.34.1").wantInert()
		got := slices.DeleteFunc(slices.Clone(fleet.Actions), func(a fleet.Action) bool {
			form, _ := page.form("/" + string(a))
			return form == nil
		})
		if !slices.Equal(got, want) || !strings.Contains(page.body, `data-state="`+string(state)+`"`) {
			s.t.Errorf("when %s, the %s is offered %v, want %v: %s", state, role, got, want, textOf(page.document()))
		}
	}
}

func TestEveryEmptyPageSaysWhatToDoNext(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, viewer := s.browser(account.Admin), s.browser(account.Viewer)
	for _, page := range []string{"/", "/clusters"} {
		admin.get(page).want(http.StatusOK, "No clusters yet", "Import a cluster").wantInert()
		viewer.get(page).want(http.StatusOK, "No clusters yet", "Ask an admin").wantInert()
	}
	viewer.get("/upgrades").want(http.StatusOK, "No upgrades yet").wantInert()
	viewer.get("/warnings").want(http.StatusOK, "No warnings", "cannot be checked").wantInert()
	viewer.watch("/vpcs").until("No VPCs found")
	for _, page := range []string{"/clusters", "/vpcs", "/warnings", "/upgrades", "/audit"} {
		viewer.get(page+"?q=nothing-has-this").want(http.StatusOK, "Nothing matches").wantInert()
	}
	for _, page := range []string{"/clusters/x", "/vpcs/x", "/upgrades/x", "/nowhere"} {
		viewer.get(page).want(http.StatusNotFound).wantInert()
	}
}

func TestEveryPageShowsTheFleetWithoutCallingACluster(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64 // HTTP requests that are made in the course of one to Slipway
	s := startWith(t, setting{adjust: func(s *Server) {
		s.echo.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error {
				trace := &httptrace.ClientTrace{WroteHeaders: func() { calls.Add(1) }}
				c.SetRequest(c.Request().WithContext(httptrace.WithClientTrace(c.Request().Context(), trace)))
				return next(c)
			}
		})
	}})
	w := s.workload()
	id := s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1"}).at("id")
	if calls.Swap(0) == 0 {
		t.Fatal("not even a plan's calls are counted")
	}

	w.management.SetFault(apiserver.Hang)
	w.SetFault(apiserver.Hang)
	for _, role := range account.Roles {
		browser := s.browser(role)
		for _, page := range everyPage(s, w, id) {
			browser.get(page).want(http.StatusOK, "prod").wantInert()
			browser.watch(page).until("prod")
		}
	}
	if n := calls.Load(); n != 0 {
		t.Errorf("pages made %d calls", n)
	}
}

func TestATableSearchesFiltersSortsAndPagesThroughItsAddress(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.workload()
	s.imported(s.sandbox.AddStandalone("lab", "v1.31.0", 1))
	viewer := s.browser(account.Viewer)
	for query, want := range map[string]string{
		"": "lab mgmt prod", "q=PRO": "prod", "kind=external": "lab mgmt", "state=unreachable": "", "sort=-name&limit=2": "prod mgmt | lab",
	} {
		var got []string
		for next := "?" + query; next != ""; {
			page := viewer.get("/clusters" + next).want(http.StatusOK)
			next = ""
			for _, link := range elements(page.document(), "a") {
				if strings.HasPrefix(attr(link, "href"), "/clusters/") {
					got = append(got, textOf(link))
				} else if attr(link, "rel") == "next" {
					got, next = append(got, "|"), "?"+testkit.Must(url.Parse(attr(link, "href"))).RawQuery
				}
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("?%s lists %v, want %s", query, got, want)
		}
	}
	for query, cause := range map[string]string{"limit=many": "must be a number", "limit=-1": "between 1 and", "sort=size": "cannot sort by", "cursor=x": "cursor", "state=odd": "not a state"} {
		viewer.get("/clusters?"+query).want(http.StatusUnprocessableEntity, cause)
	}
}

func TestAnUpgradeIsRequestedApprovedPausedRetriedAndFinishedThroughForms(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	operator, approver := s.browser(account.Operator), s.browser(account.Approver)
	requested := operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "1.34.1", "holdWorkers": "on"}).want(http.StatusSeeOther)
	page := requested.headers.Get("Location")
	id := strings.TrimPrefix(page, "/upgrades/")
	s.wantUpgradePage(id, fleet.AwaitingApproval, fleet.Approve, fleet.Reject, fleet.Cancel)

	w.management.SetFault(apiserver.ReadOnly)
	firstForm := approver.get(page)
	firstForm.submit("/approve", fields{"reason": "change 42"}).follow().want(http.StatusOK, "change 42")
	s.wantUpgradePage(id, fleet.NeedsAttention, fleet.Retry, fleet.Cancel, fleet.Override)

	w.Freeze(true)
	w.management.SetFault(apiserver.Healthy)
	operator.get(page).submit("/retry", nil).want(http.StatusSeeOther)
	s.wantUpgradePage(id, fleet.Running, fleet.Pause, fleet.Cancel)
	operator.get(page).submit("/pause", nil).want(http.StatusSeeOther)
	s.wantUpgradePage(id, fleet.Paused, fleet.Resume, fleet.Cancel)
	operator.get(page).submit("/resume", nil).want(http.StatusSeeOther)
	w.Freeze(false)

	s.wantUpgradePage(id, fleet.AwaitingApproval, fleet.Approve, fleet.Reject, fleet.Cancel)
	firstForm.submit("/approve", nil).want(http.StatusConflict, "meant for the plan stage")
	approver.get(page).submit("/approve", nil).want(http.StatusSeeOther)
	s.wantUpgradePage(id, fleet.Succeeded)
	if w.WorkersStartedEarly() {
		t.Error("the workers started early")
	}
}

func TestAnUpgradeThatEndsBeforeApprovalWritesNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	for action, state := range map[string]fleet.UpgradeState{"/reject": fleet.Rejected, "/cancel": fleet.Cancelled} {
		id := s.requested(w)
		page := s.browser(account.Approver).get("/upgrades/" + id)
		page.submit(action, fields{"reason": "not on a Friday"}).follow().want(http.StatusOK, "not on a Friday", "nothing was written")
		s.wantUpgradePage(id, state)
		page.submit("/approve", nil).want(http.StatusConflict, "its state is "+string(state))
	}

	id := s.requested(w)
	s.rewrite(id, func(u *fleet.Upgrade) { u.Fail("the cluster is gone", s.Now()) })
	s.wantUpgradePage(id, fleet.Failed)
	if writes := w.management.Writes(); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestAClusterLeftHalfUpgradedIsOfferedTheRest(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, operator := s.workload(), s.browser(account.Operator)
	operator.get("/clusters/"+w.id).submit("/upgrades", fields{"version": "v1.34.1", "holdWorkers": "on"})
	id := testkit.Must(s.DB.Cluster(t.Context(), w.id)).UpgradeID
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.AwaitingApproval)
	s.decide(id, fleet.Cancel)
	s.awaitCluster(w.id, "the new control plane to be seen", func(c fleet.Cluster) bool { return c.Version == "v1.34.1" && c.Source.Rolling == "" })

	operator.get("/clusters/"+w.id).want(http.StatusOK, "workers still at v1.33.5. Give v1.34.1").submit("/upgrades", fields{"version": "v1.34.1"})
	if plan := s.upgrade(testkit.Must(s.DB.Cluster(t.Context(), w.id)).UpgradeID).Plan; plan.From != "v1.33.5" {
		t.Errorf("the plan goes from %s, want the workers' version", plan.From)
	}
}

func TestARefusedRequestOrApprovalKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.Image = "ami-old" })
	admin := s.browser(account.Admin)
	typed := fields{"version": "v1.35.0", "image": "ami-all", "controlPlaneImage": "ami-cp", "workerImage.prod-general": "ami-workers", "holdWorkers": "on"}
	refused := admin.get("/clusters/"+w.id).submit("/upgrades", typed).want(http.StatusUnprocessableEntity, "skip a minor").wantInert().wantKept("/upgrades", typed)
	refused.submit("/upgrades", fields{"version": "latest"}).want(http.StatusUnprocessableEntity, "not a full Kubernetes version")
	plan := refused.submit("/upgrades", fields{"version": "v1.34.1"}).follow().want(http.StatusOK, "ami-old", "ami-cp", "ami-workers")

	plan.submit("/approve", nil).want(http.StatusForbidden, "give a reason")
	plan.submit("/approve", fields{"planHash": "0123", "reason": "on call"}).
		want(http.StatusConflict, "stale").wantKept("/approve", fields{"reason": "on call"}).
		submit("/approve", nil).follow().want(http.StatusOK, "own request")
}

func TestAClusterIsCheckedAndRemovedThroughForms(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	id := s.requested(w)
	admin := s.browser(account.Admin)
	live := admin.watch("/clusters/" + w.id)
	w.SetFault(apiserver.Down)
	admin.get("/clusters/"+w.id).submit("/refresh", nil).want(http.StatusSeeOther)
	live.until(`data-state="unreachable"`)
	admin.get("/clusters/"+w.id).want(http.StatusOK, "Unreachable", "Last seen").wantInert()

	management := admin.get("/clusters/" + testkit.Must(s.DB.Cluster(t.Context(), w.id)).ManagementID)
	management.submit("/remove", nil).want(http.StatusConflict, "prod has an active upgrade")
	s.decide(id, fleet.Cancel)
	management.submit("/remove", nil).follow().want(http.StatusOK, "prod", "Missing")
	live.until(`data-state="missing"`)
	admin.get("/clusters/"+w.id).submit("/remove", nil).follow().want(http.StatusOK, "No clusters yet")
	live.until("404")
	admin.get("/upgrades/"+id).want(http.StatusOK, "prod", "Cancelled")
}

func TestMarkupFromAClusterOrAPersonStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<marquee onstart=x>`
	const breakout = `"'></textarea></title>` + markup
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.Labels, c.Image = map[string]string{markup: breakout}, markup })
	admin := s.browser(account.Admin)
	cluster := admin.get("/clusters/" + w.id)
	badVersion := cluster.submit("/upgrades", fields{"version": breakout, "image": breakout})
	plan := cluster.submit("/upgrades", fields{"version": "v1.34.1", "image": "resolve:ssm:<marquee/onstart=x>"}).follow()
	id := plan.upgradeID()
	named := strings.ReplaceAll(s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1)), `"lab"`, fmt.Sprintf("%q", breakout))

	shown := []reply{
		cluster, badVersion, plan,
		plan.submit("/approve", fields{"planHash": breakout, "reason": breakout}),
		plan.submit("/reject", fields{"reason": breakout}).follow(),
		admin.post("/clusters", fields{"name": breakout, "labels": breakout, "kubeconfig": named}),
		admin.get("/clusters?q=" + url.QueryEscape(breakout)),
		admin.get("/audit?sort=" + url.QueryEscape(breakout)),
		admin.get("/audit"),
	}
	for _, page := range shown {
		if !strings.Contains(page.wantInert().body, "&lt;marquee") {
			t.Errorf("%s does not show the text", page.request)
		}
	}
	for _, page := range everyPage(s, w, id) {
		admin.get(page).wantInert()
		testkit.Must(admin.watch(page).next())
	}
	if strings.Contains(s.sent.String(), "<marquee") {
		t.Error("the markup was sent as markup")
	}
}
