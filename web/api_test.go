package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func TestTheAPIImportsListsChecksAndForgetsACluster(t *testing.T) {
	t.Parallel()
	s := start(t)
	lab, admin := s.sandbox.AddStandalone("lab", "v1.33.5", 2), s.program(account.Admin)
	admin.call("GET /clusters", nil).want(http.StatusOK).wantJSON(fields{"items.#": "0", "next": ""})

	both := merged(s.kubeconfig(s.sandbox.AddStandalone("other", "v1.31.0", 1)), s.kubeconfig(lab))
	want := fields{"name": "my lab", "kind": "external", "state": "stable", "version": "v1.33.5", "labels.env": "dev", "nodes": "2"}
	id := admin.call("POST /clusters", object{"name": "my lab", "kubeconfig": both, "context": "lab", "labels": object{"env": "dev"}}).
		want(http.StatusCreated).wantJSON(want).at("id")
	admin.call("GET /clusters/"+id, nil).want(http.StatusOK).wantJSON(want)
	admin.call("GET /clusters/"+id+"/nodes", nil).want(http.StatusOK).wantJSON(fields{"items.#": "2", "items.0.version": "v1.33.5", "items.0.ready": "true"})
	admin.call("GET /clusters?q=LAB", nil).wantJSON(fields{"items.0.id": id})
	admin.call("GET /clusters?q=prod", nil).wantJSON(fields{"items.#": "0"})
	admin.call("POST /clusters/"+id+"/upgrades", object{"version": "v1.34.1"}).problem(http.StatusConflict, "cannot upgrade my lab")

	lab.SetFault(apiserver.Down)
	admin.call("POST /clusters/"+id+"/refresh", nil).want(http.StatusAccepted)
	s.await("it to be unreachable", func() bool { return admin.call("GET /clusters?state=unreachable", nil).at("total") == "1" })
	admin.call("GET /clusters/"+id, nil).want(http.StatusOK, `"problem"`, `"lastSeenAt"`)

	admin.call("DELETE /clusters/"+id, nil).want(http.StatusNoContent)
	s.wantClusters(0)
	admin.call("GET /audit?kind=cluster&clusterId="+id, nil).wantJSON(fields{"items.0.action": "cluster.remove", "items.0.actor": "admin"})
}

func TestTheSameClusterImportedTwiceIsAConflictThatNamesTheFirst(t *testing.T) {
	t.Parallel()
	s := start(t)
	kubeconfig, admin := s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1)), s.program(account.Admin)
	admin.call("POST /clusters", object{"name": "the first", "kubeconfig": kubeconfig}).want(http.StatusCreated)
	admin.call("POST /clusters", object{"name": "the second", "kubeconfig": kubeconfig}).problem(http.StatusConflict, "the first")
	s.wantClusters(1)
}

func TestABadImportNamesTheCauseAndNeverEchoesTheKubeconfig(t *testing.T) {
	t.Parallel()
	s := start(t)
	good, admin := s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1)), s.program(account.Admin)
	down := s.sandbox.AddStandalone("down", "v1.33.5", 1)
	down.SetFault(apiserver.Down)
	whole := string(testkit.Must(json.Marshal(object{"name": "lab", "kubeconfig": good})))
	const invalid = http.StatusUnprocessableEntity
	for _, bad := range []struct {
		body   any
		status int
		cause  string
	}{
		{nil, http.StatusBadRequest, "body is required"},
		{strings.TrimSuffix(whole, "}"), http.StatusBadRequest, "unexpected end of JSON"},
		{whole + whole, http.StatusBadRequest, "after top-level value"},
		{good, http.StatusBadRequest, "invalid character"},
		{[]string{good}, invalid, "expected object"},
		{object{"kubeconfig": good}, invalid, "name"},
		{object{"name": "lab"}, invalid, "kubeconfig"},
		{object{"name": "lab", "kubeconfig": good, "colour": good}, invalid, "colour: unexpected property"},
		{object{"name": "lab", "kubeconfig": object{"text": good}}, invalid, "kubeconfig: expected string"},
		{object{"name": "lab", "kubeconfig": good, "labels": []string{good}}, invalid, "labels: expected object"},
		{object{"name": " ", "kubeconfig": good}, invalid, "a name is required"},
		{object{"name": "lab", "kubeconfig": good, "context": "other"}, invalid, `no context named "other"`},
		{object{"name": "lab", "kubeconfig": good + "    exec: {command: never-run}\n"}, invalid, "exec"},
		{object{"name": "lab", "kubeconfig": s.kubeconfig(down)}, invalid, "cannot be used"},
		{object{"name": "lab", "kubeconfig": good + strings.Repeat("#", fleet.MaxKubeconfig)}, http.StatusRequestEntityTooLarge, "4 MiB"},
	} {
		admin.call("POST /clusters", bad.body).problem(bad.status, bad.cause)
	}
	admin.send(http.MethodPost, "/api/v1/clusters", "application/x-www-form-urlencoded", strings.NewReader(whole)).
		problem(http.StatusUnsupportedMediaType, "content type")
	s.wantClusters(0)

	admin.with("Accept", "text/html").call("POST /clusters", "\ufeff"+whole).want(http.StatusCreated).wantJSON(fields{"name": "lab"})
}

func TestTheAPITakesAnUpgradeThroughEveryActionToItsEnd(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	operator, approver := s.program(account.Operator), s.program(account.Approver)
	operator.call("GET /clusters?kind=capi", nil).wantJSON(fields{"total": "1", "items.0.name": "prod", "items.0.groups.#": "2"})
	requested := operator.call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1", "holdWorkers": true}).want(http.StatusCreated).wantJSON(fields{
		"state": "awaiting-approval", "waitingFor": "Waiting for someone other than operator to approve the plan",
		"phases.#": "4", "phases.0.name": "control-plane", "phases.1.name": "cni", "phases.2.name": "workers", "phases.3.name": "verify",
		"phases.0.state": "pending", "phases.0.steps.0.changes.0.old": "v1.33.5", "phases.0.steps.0.changes.0.new": "v1.34.1",
	})
	id, hash := requested.at("id"), requested.at("planHash")
	path := "/upgrades/" + id

	w.management.SetFault(apiserver.ReadOnly)
	approver.call("POST "+path+"/approve", object{"planHash": hash, "reason": "change 42"}).want(http.StatusOK).
		wantJSON(fields{"state": "running", "approvals.0.by": "approver", "approvals.0.reason": "change 42"})
	s.awaitState(id, fleet.NeedsAttention)
	w.Freeze(true)
	w.management.SetFault(apiserver.Healthy)
	for _, step := range [][2]string{{"retry", "running"}, {"pause", "paused"}, {"resume", "running"}} {
		operator.call("POST "+path+"/"+step[0], nil).want(http.StatusOK).wantJSON(fields{"state": step[1]})
	}
	w.Freeze(false)

	s.awaitState(id, fleet.AwaitingApproval)
	approver.call("POST "+path+"/approve", object{"planHash": hash, "stage": "plan"}).problem(http.StatusConflict, "at the workers stage")
	approver.call("POST "+path+"/approve", object{"planHash": hash}).want(http.StatusOK)
	s.awaitState(id, fleet.Succeeded)
	operator.call("GET "+path, nil).want(http.StatusOK, `"outcome"`).wantJSON(fields{"state": "succeeded", "waitingFor": "", "phases.3.state": "done", "planHash": hash})
	operator.call("GET "+path+"/timeline", nil).wantJSON(fields{"items.0.action": "upgrade.succeed"})
	operator.call("GET /upgrades?state=succeeded&clusterId="+w.id, nil).wantJSON(fields{"items.0.id": id})
	operator.call("GET /upgrades?state=running", nil).wantJSON(fields{"items.#": "0"})
}

func TestAVersionMeansTheSameWithoutItsV(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, approver := s.workload(), s.program(account.Approver)
	with := approver.call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1"})
	approver.call("POST /upgrades/"+with.at("id")+"/reject", nil).wantJSON(fields{"state": "rejected"})
	without := approver.call("POST /clusters/"+w.id+"/upgrades", object{"version": "1.34.1"}).wantJSON(fields{"version": "v1.34.1", "planHash": with.at("planHash")})
	approver.call("POST /upgrades/"+without.at("id")+"/cancel", "").wantJSON(fields{"state": "cancelled"})
}

func TestTheAPIPassesMachineImagesOnToThePlan(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) {
		c.Image, c.Workers = "ami-old", append(c.Workers, capisim.Pool{Name: "memory", Replicas: 1})
	})
	request, operator := "POST /clusters/"+w.id+"/upgrades", s.program(account.Operator)
	operator.call(request, object{"version": "v1.34.1"}).problem(http.StatusUnprocessableEntity, "name the machine image")
	operator.call(request, object{"version": "v1.34.1", "image": "ami-all", "controlPlaneImage": "ami-cp", "workerImages": object{"prod-memory": "ami-big"}}).
		want(http.StatusCreated, "ami-all", "ami-cp", "ami-big")
}

func TestARefusedRequestOrDecisionChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, requester, admin := s.workload(), s.program(account.Approver), s.program(account.Admin)
	request, before := "POST /clusters/"+w.id+"/upgrades", s.audited()
	const invalid = http.StatusUnprocessableEntity
	for version, cause := range map[string]string{"v1.33.4": "downgrade", "v1.35.0": "skip a minor", "v1.33.5": "already at", "1.34": "not a full"} {
		requester.call(request, object{"version": version}).problem(invalid, cause)
	}
	requester.call(request, object{"version": 1.34}).problem(invalid, "version: expected string")
	requester.call(request, object{"version": "v1.34.1", "holdWorker": true}).problem(invalid, "holdWorker: unexpected property")

	requested := requester.call(request, object{"version": "v1.34.1"}).want(http.StatusCreated)
	path, hash := "/upgrades/"+requested.at("id"), requested.at("planHash")
	requester.call(request, object{"version": "v1.34.1"}).problem(http.StatusConflict, "already has an active upgrade")
	requester.call("POST "+path+"/approve", object{"planHash": hash, "reason": "trust me"}).problem(http.StatusForbidden, "someone else must approve")
	admin.call("POST "+path+"/approve", object{"planHash": strings.Repeat("0", 64)}).problem(http.StatusConflict, "stale")
	admin.call("POST "+path+"/approve", nil).problem(invalid, "planHash is required")
	admin.call("POST "+path+"/cancel", "{").problem(http.StatusBadRequest, "JSON")
	for _, action := range []string{"pause", "resume", "retry"} {
		admin.call("POST "+path+"/"+action, nil).problem(http.StatusConflict, "its state is awaiting-approval")
	}
	admin.call("DELETE /clusters/"+w.id, nil).problem(http.StatusConflict, "discovered in mgmt")

	admin.call("GET "+path, nil).wantJSON(fields{"state": "awaiting-approval", "approvals.#": "0"})
	if happened, writes := s.audited()-before, w.management.Writes(); happened != 1 || len(writes) > 0 {
		t.Errorf("%d things happened besides the one request, and the writes are %v", happened-1, writes)
	}
}

func TestEveryOperationOnAnUnknownIDIsNotFound(t *testing.T) {
	t.Parallel()
	admin := start(t).program(account.Admin)
	bodies := object{
		"POST /clusters/x/upgrades":   object{"version": "v1.34.1"},
		"POST /clusters/x/adopt":      object{"uid": "any"},
		"PATCH /clusters/x":           object{},
		"PUT /clusters/x/credentials": object{"secretName": "any"},
		"POST /warnings/x/snooze":     object{"reason": "any"},
		"PUT /users/x/roles":          object{"roles": []object{{"role": "viewer"}}},
		"PUT /users/x/password":       object{"password": "long enough"},
	}
	for name := range leastRole {
		if !strings.Contains(name, " /api/") || !strings.Contains(name, ":id") {
			continue
		}
		noun := strings.Replace(strings.TrimSuffix(strings.Split(name, "/")[3], "s"), "vpc", "VPC", 1)
		operation := strings.NewReplacer("/api/v1", "", ":id", "x").Replace(name)
		admin.call(operation, bodies[operation]).problem(http.StatusNotFound, noun)
	}
}

func TestEveryListIsPagedWithLimitAndCursor(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, viewer := s.workload(), s.program(account.Viewer)
	s.imported(s.sandbox.AddStandalone("lab", "v1.31.0", 1))
	var id string
	for range 3 {
		id = s.requested(w)
		s.decide(id, fleet.Reject)
	}
	for list, key := range map[string]string{"GET /clusters": "id", "GET /upgrades": "id", "GET /audit": "message", "GET /upgrades/" + id + "/timeline": "message"} {
		all := viewer.call(list, nil).wantJSON(fields{"next": ""})
		total, cursor := testkit.Must(strconv.Atoi(all.at("total"))), ""
		for i := range total {
			want := fields{"items.#": "1", "items.0." + key: all.at(fmt.Sprintf("items.%d.%s", i, key))}
			cursor = viewer.call(list+"?limit=1&cursor="+cursor, nil).wantJSON(want).at("next")
		}
		if total < 2 || cursor != "" {
			t.Errorf("%s: after %d pages, the cursor is %q", list, total, cursor)
		}
		for query, cause := range map[string]string{"limit=0": "limit", "limit=501": "limit", "limit=many": "limit", "cursor=x": "cursor", "sort=size": "cannot sort by"} {
			viewer.call(list+"?"+query, nil).problem(http.StatusUnprocessableEntity, cause)
		}
	}
}

func TestTheOpenAPIDocumentListsEveryOperationWithItsRole(t *testing.T) {
	t.Parallel()
	s := start(t)
	var document struct {
		Paths map[string]map[string]struct{ Description string }
	}
	testkit.Check(json.Unmarshal([]byte(s.anonymous().call("GET /openapi.json", nil).want(http.StatusOK, `"bearer"`).body), &document))
	var listed, served []string
	for path, operations := range document.Paths {
		for method, operation := range operations {
			name := strings.ToUpper(method) + " " + strings.NewReplacer("{", ":", "}", "").Replace(path)
			listed = append(listed, name)
			if !strings.Contains(operation.Description, leastRole[name]+" role") {
				t.Errorf("%s is described as %q", name, operation.Description)
			}
		}
	}
	for _, route := range s.server.echo.Routes() {
		if strings.HasPrefix(route.Path, "/api/") && !strings.HasSuffix(route.Path, "/openapi.json") {
			served = append(served, route.Method+" "+route.Path)
		}
	}
	slices.Sort(listed)
	slices.Sort(served)
	if !slices.Equal(listed, served) {
		t.Errorf("listed %v\nserved %v", listed, served)
	}
}
