package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/selector"
)

// outdatedOnEKS imports a cluster for each name, labeled env=NAME, whose group general is one AMI release behind.
func (s *site) outdatedOnEKS(names ...string) (clusters map[string]hosted, old, next string) {
	clusters = map[string]hosted{}
	for _, name := range names {
		clusters[name] = hosted{EKSCluster: s.region().AddEKSCluster(awssim.EKSSpec{Name: name, Groups: []awssim.EKSGroup{{Name: "general", Nodes: 2}}})}
	}
	old, next = clusters[names[0]].Group("general").Release, s.sandbox.AWS().PublishRelease("1.33", 72*time.Hour)
	for name, c := range clusters {
		id := s.program(account.Admin).call("POST /clusters", object{"name": name, "eksName": name, "labels": object{"env": name}}).want(http.StatusCreated).at("id")
		clusters[name] = hosted{c.EKSCluster, id, "/clusters/" + id}
	}
	return clusters, old, next
}

// withProbe gives the selected clusters an HTTP check named shop, which fails while failing is set.
func withProbe(t *testing.T, clusters selector.Selector) (_ setting, failing *atomic.Bool) {
	failing = new(atomic.Bool)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	check := fleet.TeamCheck{Name: "shop", Type: fleet.HTTPCheck, Selector: clusters, URL: server.URL + "/healthz", Interval: 50 * time.Millisecond, Timeout: fleet.MaxCheckTimeout}
	return setting{rules: fleet.Rules{Checks: []fleet.TeamCheck{check}}}, failing
}

// approveDraft approves the upgrade or the rollout in an answer, and returns its path.
func (s *site) approveDraft(collection string, draft reply) string {
	s.t.Helper()
	path := collection + "/" + draft.want(http.StatusCreated).at("id")
	s.program(account.Approver).call("POST "+path+"/approve", object{"planHash": draft.at("planHash")}).want(http.StatusOK)
	return path
}

// awaitField polls a path until a field has a value, and returns that answer.
func (c client) awaitField(path, field, value string) (answer reply) {
	c.t.Helper()
	c.await(path+" to have "+field+" "+value, func() bool {
		answer = c.call("GET "+path, nil)
		return answer.at(field) == value
	})
	return answer
}

func (r reply) wantNoText(texts ...string) reply {
	r.client.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.body, text) {
			r.client.t.Errorf("%s: %q is in: %.3000s", r.request, text, r.body)
		}
	}
	return r
}

func TestTheAPIPatchesAClusterAndRevertsIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	clusters, old, next := s.outdatedOnEKS("shop")
	shop, operator := clusters["shop"], s.program(account.Operator)
	request := "POST " + shop.path + "/upgrades"
	for cause, body := range map[string]object{
		"a version is required":   {"version": " "},
		"unless patch is true":    {},
		"a patch keeps the minor": {"patch": true, "version": "1.34"},
		"not a full Kubernetes":   {"patch": true, "version": "latest"},
		"newest":                  {"patch": true, "releaseVersions": object{"general": "newest"}},
	} {
		operator.call(request, body).problem(http.StatusUnprocessableEntity, cause)
	}
	named := operator.call(request, object{"patch": true, "version": "1.33", "releaseVersions": object{"general": next}}).want(http.StatusCreated)
	operator.call("POST /upgrades/"+named.at("id")+"/revert", nil).problem(http.StatusConflict, "nothing was written")
	operator.call("POST /upgrades/"+named.at("id")+"/cancel", nil).want(http.StatusOK)

	patch := operator.call(request, object{"patch": true}).wantJSON(fields{
		"title": "Patch to " + next, "imageChanges.0.group": "Nodegroup general", "imageChanges.0.from.image": old, "imageChanges.0.to.image": next, "heldByCheck": "false",
	})
	path := s.approveDraft("/upgrades", patch)
	operator.awaitField(path, "state", "succeeded").wantNoText("whyNoWayBack", "rollbackDeadline")

	_, outsider := s.member("ada", shopOperator)
	outsider.call("POST "+path+"/revert", nil).problem(http.StatusNotFound, "upgrade")
	operator.call("POST "+path+"/revert", object{"reason": strings.Repeat("x", fleet.MaxReason+1)}).problem(http.StatusUnprocessableEntity, "reason")
	back := operator.call("POST "+path+"/revert", object{"reason": "errors are up", "planHash": patch.at("planHash"), "stage": "plan"}).wantJSON(fields{
		"state": "awaiting-approval", "title": "Revert to " + old, "reverts": patch.at("id"), "imageChanges.0.to.image": old,
	})
	operator.call("GET /audit?action=upgrade.revert", nil).want(http.StatusOK, "errors are up")
	operator.awaitField(s.approveDraft("/upgrades", back), "state", "succeeded")
	if got := shop.Group("general").Release; got != old {
		t.Errorf("the group runs %s, want %s", got, old)
	}
}

func TestAMinorOnEKSHasARollbackDeadlineAndNoWayBack(t *testing.T) {
	t.Parallel()
	s := start(t)
	clusters, _, _ := s.outdatedOnEKS("shop")
	operator := s.program(account.Operator)
	draft := operator.call("POST "+clusters["shop"].path+"/upgrades", object{"version": "1.34"}).wantJSON(fields{"title": "v1.33 → v1.34", "imageChanges.#": "0"})
	path := s.approveDraft("/upgrades", draft)
	done := operator.awaitField(path, "state", "succeeded").want(http.StatusOK, "takes nothing back a minor")
	if deadline, _ := time.Parse(time.RFC3339, done.at("rollbackDeadline")); (time.Until(deadline) - 7*24*time.Hour).Abs() > time.Hour {
		t.Errorf("the deadline is %s", deadline)
	}
	operator.call("POST "+path+"/revert", nil).problem(http.StatusConflict, "takes nothing back a minor")

	s.program(account.Admin).call("DELETE "+clusters["shop"].path, nil).want(http.StatusNoContent)
	operator.call("GET "+path, nil).want(http.StatusOK)
}

func TestTheAPIShowsTheCheckThatHoldsAnUpgrade(t *testing.T) {
	t.Parallel()
	with, failing := withProbe(t, "")
	failing.Store(true)
	s := startWith(t, with)
	clusters, _, _ := s.outdatedOnEKS("shop")
	operator := s.program(account.Operator)
	path := s.approveDraft("/upgrades", operator.call("POST "+clusters["shop"].path+"/upgrades", object{"patch": true}))
	operator.awaitField(path, "healthIssues.#", "1").wantJSON(fields{"heldByCheck": "true", "checks.0.check": "shop", "checks.0.outcome": "fail"})
	failing.Store(false)
	operator.awaitField(path, "state", "succeeded").wantJSON(fields{"heldByCheck": "false"})

	results := operator.call("GET "+path+"/checks?limit=1", nil).wantJSON(fields{"items.#": "1", "items.0.outcome": "pass", "items.0.soak": "false"})
	operator.call("GET "+path+"/checks?outcome=FAIL&check=shop&cursor="+results.at("next"), nil).wantJSON(fields{"items.0.outcome": "fail"})
	operator.call("GET "+path+"/checks?check=other", nil).wantJSON(fields{"total": "0"})
	operator.call("GET "+path+"/checks?outcome=fine", nil).problem(http.StatusUnprocessableEntity, "pass, fail, unknown")
	operator.call("GET /upgrades/x/checks", nil).problem(http.StatusNotFound, "upgrade")
	_, outsider := s.member("ada", shopOperator)
	outsider.call("GET "+path+"/checks", nil).problem(http.StatusNotFound, "upgrade")
}

func TestAPatchRolloutIsHaltedWaivedAndRevertedThroughTheAPI(t *testing.T) {
	t.Parallel()
	with, failing := withProbe(t, "")
	s := startWith(t, with)
	clusters, old, next := s.outdatedOnEKS("canary", "prod")
	operator, approver := s.program(account.Operator), s.program(account.Approver)
	waves := []object{{"selector": "env=canary", "soak": "1h"}, {"selector": "env=prod"}}
	operator.call("POST /rollouts", object{"waves": waves}).problem(http.StatusUnprocessableEntity, "unless patch is true")
	operator.call("POST /rollouts", object{"waves": waves, "patch": true, "version": "1.34"}).problem(http.StatusUnprocessableEntity, "takes no version")
	draft := operator.call("POST /rollouts", object{"waves": waves, "patch": true}).wantJSON(fields{
		"patch": "true", "version": "", "title": "Patch rollout", "waves.1.clusters.0.hops.0.targets.Nodegroup general.image": next,
	}).want(http.StatusCreated, "no cluster was written to").wantNoText("issuesHash")
	operator.call("GET "+clusters["prod"].path, nil).wantJSON(fields{"upgradeId": draft.at("waves.1.upgrades.0.id")})
	path := s.approveDraft("/rollouts", draft)
	operator.awaitField(path, "tally.done", "1")
	approver.call("POST "+path+"/waive", object{"reason": "noise"}).problem(http.StatusConflict, "nothing to waive")

	failing.Store(true)
	hash := operator.awaitField(path, "state", "needs-attention").wantJSON(fields{"waves.0.clusters.0.checkIssues.#": "1", "waves.1.clusters.0.checkIssues.#": "0"}).at("issuesHash")
	approver.call("POST "+path+"/waive", nil).problem(http.StatusUnprocessableEntity, "needs a reason")
	approver.call("POST "+path+"/waive", object{"reason": "noise", "issuesHash": "0123"}).problem(http.StatusConflict, "have changed")
	approver.call("POST "+path+"/waive", object{"reason": "noise", "clusterId": clusters["prod"].id}).problem(http.StatusConflict, "no check holds")
	approver.call("POST "+path+"/waive", object{"reason": "noise", "clusterId": clusters["canary"].id, "issuesHash": hash}).wantJSON(fields{"state": "running"})
	failing.Store(false)

	_, limited := s.member("ada", account.Grant{Role: account.Operator, Selector: "env=canary"})
	limited.call("POST "+path+"/revert", nil).problem(http.StatusNotFound, "rollout")
	limited.call("GET "+path+"/report", nil).problem(http.StatusNotFound, "rollout")
	back := operator.call("POST "+path+"/revert", nil).wantJSON(fields{
		"state": "awaiting-approval", "reverts": draft.at("id"), "tally.total": "1", "waves.0.clusters.0.hops.0.revert.0.from.image": old,
	})
	operator.call("POST "+path+"/revert", object{"reason": "again"}).problem(http.StatusConflict, "already reverts")
	operator.call("GET "+path+"/report", nil).want(http.StatusOK, "not yet: the upgrade "+back.at("waves.0.upgrades.0.id"))
	operator.awaitField(s.approveDraft("/rollouts", back), "state", "succeeded")
	for name, c := range clusters {
		if got := c.Group("general").Release; got != old {
			t.Errorf("%s runs %s, want %s", name, got, old)
		}
	}

	operator.call("GET "+path+"/report", nil).want(http.StatusOK, "| canary | Nodegroup general | "+old+" | "+next+" | done |", "Halted by canary").wantNoText("→ v1.33", "| prod | Nodegroup")
	rows := reportRows(operator.call("GET "+path+"/report?format=csv", nil))
	rows["canary"].want(t, fields{"approvedBy": "approver", "exceptions": "noise", "checks": "failed", "reverted": "yes, by the upgrade " + back.at("waves.0.upgrades.0.id"), "left": "It was reverted"})
	rows["prod"].want(t, fields{"state": "cancelled", "moved": "", "checks": "none ran", "reverted": "no", "exceptions": "", "left": "Cancelled by operator"})
}

func TestAPatternsScheduleIsSetAndRemoved(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.outdatedOnEKS("shop")
	operator := s.program(account.Operator)
	const schedule = "PUT /wave-patterns/usual/schedule"
	operator.call(schedule, object{"every": "weekly"}).problem(http.StatusNotFound, "pattern")
	operator.call("PUT /wave-patterns/usual", object{"waves": []object{{"selector": "*"}}}).want(http.StatusOK).wantNoText("schedule")
	for cause, body := range map[string]object{
		"never, weekly, monthly": {"every": "daily"},
		"every":                  {},
		"first":                  {"every": "weekly", "first": "Monday"},
		"within 90 days":         {"every": "weekly", "first": s.Now().AddDate(1, 0, 0)},
		"tolerance":              {"every": "weekly", "tolerance": -1},
	} {
		operator.call(schedule, body).problem(http.StatusUnprocessableEntity, cause)
	}
	_, limited := s.member("ada", shopOperator)
	limited.call(schedule, object{"every": "weekly"}).problem(http.StatusForbidden, "whole fleet")

	first := s.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	operator.call(schedule, object{"every": "Monthly", "first": first, "tolerance": 2}).wantJSON(fields{
		"schedule.every": "monthly", "schedule.next": first, "schedule.tolerance": "2", "schedule.requester": "operator",
	})
	operator.call(schedule, object{"every": "never"}).want(http.StatusOK).wantNoText("schedule")
	operator.call(schedule, object{"every": "weekly"}).want(http.StatusOK)
	draft := operator.awaitField("/rollouts", "total", "1").wantJSON(fields{"items.0.patch": "true", "items.0.approvals.#": "0"})
	operator.call("GET /wave-patterns", nil).wantJSON(fields{"items.0.schedule.rolloutId": draft.at("items.0.id")})
}

func TestTheConfigNamesEachCheckButNotWhereItAsks(t *testing.T) {
	t.Parallel()
	check := fleet.TeamCheck{Name: "errors", Type: fleet.PrometheusCheck, Selector: "env=prod", URL: "http://127.0.0.1:9/tenant-of-the-shop", Token: "token-of-the-shop"}
	s := startWith(t, setting{rules: fleet.Rules{Checks: []fleet.TeamCheck{check}}})
	s.secret("of-the-shop")
	s.program(account.Viewer).call("GET /config", nil).wantJSON(fields{
		"file": "", "needsRestart.#": "0", "checks.0.name": "errors", "checks.0.type": "prometheus", "checks.0.selector": "env=prod",
	})
	_, limited := s.member("ada", shopApprover)
	limited.call("GET /config", nil).problem(http.StatusForbidden, "whole fleet")
	s.program(account.Admin).call("POST /config/reload", nil).problem(http.StatusUnprocessableEntity, "no config file")
}
