package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	capisim "slipway/internal/sandbox/capi"
	fluxsim "slipway/internal/sandbox/flux"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

const firstPull = "phases.0.steps.0.pullRequests.0."

// inRepository adds the cluster prod, which Flux applies from the site's repository.
func (s *site) inRepository(changes ...func(*capisim.ClusterSpec)) (workload, *fluxsim.Flux) {
	w := s.workload(append(changes, flux)...)
	return w, s.sandbox.AddFlux(s.forge, w.Cluster)
}

// proposed approves an upgrade, and waits until its first pull request is due to be merged.
func (s *site) proposed(w workload) (id string) {
	id = s.requested(w)
	s.decide(id, fleet.Approve)
	s.awaitMerge(id, 1)
	return id
}

func (s *site) awaitMerge(id string, number int64) {
	s.t.Helper()
	s.await(fmt.Sprint("pull request ", number, " to await its merge"), func() bool {
		u := s.upgrade(id)
		return u.AwaitsMerge() && u.Progress[u.Current()].PullRequest().Number == number
	})
}

func linkTo(pull forgesim.Pull) string {
	return fmt.Sprintf(`<a href="%s" rel="noopener noreferrer">Pull request #%d</a>`, pull.URL, pull.Number)
}

func (r reply) wantNoCommitAsked() reply {
	r.client.t.Helper()
	return r.wantNot("Commit this").wantNot("Commit each").wantNot("as YAML").wantNot("Needs a commit").wantNot("must still")
}

func TestAnApproverReadsTheDiffsAndTheCopiesOfEachPullRequest(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{forge: fleet.GitHub})
	w, applier := s.inRepository(func(c *capisim.ClusterSpec) { c.Image = "ami-old" })
	file, repository := applier.Folder+"/prod/control-plane.yaml", s.forge.Repository()
	s.browser(account.Operator).get("/clusters/"+w.id).want(http.StatusOK, "Repository "+repository.Name+" Branch main", "one pull request at a time").wantInert()

	u := s.program(account.Operator).call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1", "image": "ami-new"}).want(http.StatusCreated).wantJSON(fields{
		"repository.url": repository.URL, "repository.type": "github", "repository.merge": "false",
		"phases.0.steps.0.plannedPullRequest.files.0.path": file, "phases.0.steps.0.plannedPullRequest.copies.0.changes.0.new": "ami-new",
	}).want(http.StatusCreated, `\n+  version: v1.34.1\n`).wantNot(`"commit"`)

	s.browser(account.Approver).get("/upgrades/"+u.at("id")).wantInert().part("plan").
		want(http.StatusOK, "opens the pull requests, and does not merge them", "A person merges each", "branch main", file, "Adds a whole copy of", "And changes",
			"from "+u.at("phases.0.steps.0.plannedPullRequest.copies.0.copyOf.name")).
		wantMarkup(`<details class="commit" open=""><summary>Its pull request`).
		wantMarkup(`<del class="bad"><b>-</b><span>  version: v1.33.5</span></del>`).
		wantMarkup(`<ins class="good"><b>+</b><span>  version: v1.34.1</span></ins>`).
		wantNot("+ b/").wantNoCommitAsked()
}

func TestAPlanSaysThatSlipwayMergesAndWhichStepsItCannotPropose(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{forge: fleet.GitLab, merge: true})
	w, applier := s.inRepository()
	approver := s.browser(account.Approver)
	id := s.requested(w)
	approver.get("/upgrades/"+id).part("gitops").want(http.StatusOK, "merges them itself", "protections on GitLab").wantNoCommitAsked()
	s.decide(id, fleet.Reject)

	s.forge.Commit("Keep a spare", forgesim.Files{applier.Folder + "/spare.yaml": s.forge.File(applier.Folder + "/prod/workers.yaml")})
	id = s.requested(w)
	steps := s.upgrade(id).Plan.Steps
	plan := approver.get("/upgrades/"+id).part("plan").want(http.StatusOK, "gets no pull request", "The change as YAML · do not commit it yet")
	plan.part("by-hand").want(http.StatusOK, "must still commit 1 step: “"+steps[len(steps)-2].Title+"”").wantNot(steps[0].Title)
}

func TestAStepFollowsItsPullRequestAndKeepsItsLink(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{forge: fleet.GitHub})
	w, applier := s.inRepository()
	id := s.proposed(w)
	viewer, program, path, link := s.browser(account.Viewer), s.program(account.Viewer), "/upgrades/"+id, linkTo(s.forge.Pulls()[0])
	viewer.get(path).wantNoCommitAsked().wantInert().part("commit").want(http.StatusOK, "Open Pull request #1", "ago").wantMarkup(link).wantNot("Do not merge")
	for list, part := range map[string]string{"/": "needs-you", "/clusters": "cluster-" + w.id, "/upgrades": "upgrade-" + id, "/clusters/" + w.id: "history"} {
		viewer.get(list).wantNoCommitAsked().part(part).want(http.StatusOK, "Needs a merge")
	}
	viewer.get("/").want(http.StatusOK, "See the pull request").wantNot("Commit the change")

	const check = `<img src=x onerror=alert(1)>`
	s.forge.SetCheck(1, check, fleet.ChecksFailing)
	viewer.awaitPage(path, "Checks failing").wantInert().part("step-0").want(http.StatusOK, "Failing: "+check)
	program.call("GET "+path, nil).wantJSON(fields{firstPull + "stage": "checks-failing", firstPull + "failingChecks.0": check, firstPull + "url": s.forge.Pulls()[0].URL})

	s.forge.RevokeTokens()
	s.await("the read to fail", func() bool { return s.upgrade(id).Progress[0].PullRequest().Problem != "" })
	viewer.get(path).part("step-0").want(http.StatusOK, "token")
	s.forge.RestoreToken()

	applier.Suspend(true)
	testkit.Check(s.forge.Merge(1))
	s.awaitState(id, fleet.NeedsAttention)
	viewer.awaitPage(path, "Waiting for Flux Pull request #1").part("step-0").want(http.StatusOK, "Merged by "+s.forge.Pulls()[0].MergedBy).wantNot("Do not merge")
	applier.Suspend(false)
	s.awaitMerge(id, 2)
	testkit.Check(s.forge.Merge(2))
	s.awaitState(id, fleet.Succeeded)

	viewer.get(path).part("step-0").want(http.StatusOK, "Merged Pull request #1").wantMarkup(link)
	viewer.get(path).part("timeline").want(http.StatusOK, "Opened pull request #1", "merged pull request #2")
	viewer.get(path+"/report").want(http.StatusOK, "## Pull requests", "/pull/2 | Merged |")
	viewer.get("/audit?action=upgrade.pull-merged").wantMarkup(`id="action-upgrade.pull-failing"`).part("list").want(http.StatusOK, "2 events").wantNot("Opened")
}

func TestAPauseSaysNotToMergeAndACancelClosesThePullRequest(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{forge: fleet.GitLab})
	w, _ := s.inRepository()
	id := s.proposed(w)
	operator, path := s.browser(account.Operator), "/upgrades/"+id

	s.forge.Close(1)
	s.awaitState(id, fleet.NeedsAttention)
	operator.get("/").part("needs-you").want(http.StatusOK, "Review and retry").wantNot("Stalled")
	operator.get(path).want(http.StatusOK, "Closed Pull request #1 It was closed without a merge").wantNot("goes on by itself").submit("/retry", nil).follow()
	s.awaitMerge(id, 2)

	operator.get(path).submit("/pause", nil).follow().part("step-0").want(http.StatusOK, "Do not merge it now")
	s.program(account.Viewer).call("GET "+path, nil).wantJSON(fields{firstPull + "doNotMerge": "false", "phases.0.steps.0.pullRequests.1.doNotMerge": "true"})
	operator.get("/clusters").wantNot("Needs a merge")

	page := operator.get(path)
	page.part("cancel").want(http.StatusOK, "Slipway closes pull request #2").wantNot("nothing will be")
	page.submit("/cancel", nil).follow()
	operator.awaitPage(path, "Closed Pull request #2").part("step-0").wantMarkup(linkTo(s.forge.Pulls()[0])).wantMarkup(linkTo(s.forge.Pulls()[1])).wantNot("Do not merge")
}

func TestAfterTheMergeAPersonIsAskedToRunAToolThatIsNotGitOps(t *testing.T) {
	t.Parallel()
	with := managedBy(fleet.Helm)
	with.forge = fleet.GitHub
	s := startWith(t, with)
	w, viewer := s.workload(flux), s.browser(account.Viewer)
	s.forge.Commit("Add prod", fluxsim.Manifests(w.Cluster, "prod"))
	path := "/upgrades/" + s.proposed(w)
	viewer.get(path).want(http.StatusOK, "A person must then apply it with Helm").wantNot("Apply the branch")

	testkit.Check(s.forge.Merge(1))
	viewer.awaitPage(path, "Apply the branch main with Helm now").want(http.StatusOK, "Waiting for Helm Pull request #1").wantNoCommitAsked()
	viewer.get("/clusters").want(http.StatusOK, "Needs a change")
	viewer.get("/").want(http.StatusOK, "Apply the change")

	s.decide(strings.TrimPrefix(path, "/upgrades/"), fleet.Cancel)
	viewer.get(path).part("step-0").want(http.StatusOK, "Merged Pull request #1").wantNot("Waiting for Helm")
}

func TestARolloutShowsTheDiffsAndReportsThePullRequests(t *testing.T) {
	t.Parallel()
	with := withCatalog(fleet.Rules{})
	with.forge = fleet.GitHub
	s := startWith(t, with)
	w, _ := s.inRepository()
	approver, path := s.browser(account.Approver), s.previewed([]object{{"clusterIds": []string{w.id}}})
	page := approver.get(path).wantInert()
	page.part("member-"+w.id).want(http.StatusOK, "someone must merge each", "control-plane.yaml", "+ version: v1.34.1").wantNot("must commit")
	page.submit("/approve", nil).follow()

	approver.awaitPage(path, "1 needs a person")
	approver.get(path+"?show=needs-a-person").part("member-"+w.id).want(http.StatusOK, "Needs a merge")
	reportRows(approver.get(path + "/report?format=csv"))["prod"].want(t, fields{"pullRequests": s.forge.Pulls()[0].URL + " (open)"})
	approver.get(path+"/report").want(http.StatusOK, "## Pull requests", "/pull/1 | open |")
}

func TestEachNoticeOfAPullRequestHasItsLink(t *testing.T) {
	t.Parallel()
	var received testkit.Transcript
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct {
			Type string
			Data struct{ PullRequestURL string }
		}
		testkit.Check(json.Unmarshal(testkit.Must(io.ReadAll(r.Body)), &body))
		_, _ = fmt.Fprintln(&received, body.Type, body.Data.PullRequestURL)
	}))
	t.Cleanup(hook.Close)
	s := startWith(t, setting{forge: fleet.GitHub, endpoints: []notify.Endpoint{{
		Receiver: notice.Receiver{Name: "hook", Kind: notice.Webhook, EventTypes: []notice.EventType{notice.OnCommitNeeded, notice.OnMerged, notice.OnFailed}},
		URL:      testkit.Must(notify.ParseURL(hook.URL)), Secret: testkit.Must(notify.ParseSecret("whsec_" + strings.Repeat("hush", 8))),
	}}})
	w, _ := s.inRepository()
	s.proposed(w)
	w.Freeze(true) // so that no second pull request follows
	want := ""
	next := func(event string) {
		t.Helper()
		want += event + " " + s.forge.Pulls()[0].URL + "\n"
		s.await("a notice of "+event, func() bool { return len(received.String()) >= len(want) })
		testkit.WantEqual(t, received.String(), want)
	}

	next("commit-needed")
	s.forge.SetCheck(1, "lint", fleet.ChecksFailing)
	next("commit-needed")
	s.forge.Close(1)
	next("failed")
	testkit.Check(s.forge.Reopen(1))
	testkit.Check(s.forge.Merge(1))
	next("merged")
}

func TestTheConfigListsTheRepositoriesWithoutTheirTokens(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{forge: fleet.GitLab, merge: true})
	address := s.forge.Repository().URL
	s.browser(account.Admin).get("/config").wantInert().part("repositories").want(http.StatusOK, "GitLab, "+address+" main / every cluster a token Slipway")
	s.program(account.Viewer).call("GET /config", nil).wantJSON(fields{"repositories.0.url": address, "repositories.0.merge": "true"})
}
