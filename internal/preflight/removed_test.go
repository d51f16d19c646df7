package preflight

import (
	"net/http"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/testkit"
)

var cronJobs = []fleet.Removal{{In: fleet.Version{Major: 1, Minor: 25}, Group: "batch", Version: "v1beta1", Resource: "cronjobs", Successor: "batch/v1"}}

func cronJobsWith(verb string) http.HandlerFunc {
	return kubetest.Text(`{"resources": [{"name": "cronjobs", "verbs": ["` + verb + `"]}]}`)
}

func requested(version string) http.HandlerFunc {
	return kubetest.Text(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="batch",removed_release="1.25",resource="cronjobs",subresource="",version="` + version + `"} 1
apiserver_request_total{group="batch",resource="cronjobs",version="v1beta1"} 0
`)
}

var nightly = kubetest.Objects{"cronjobs": {`{metadata: {namespace: shop, name: nightly, managedFields: [
	{manager: helm, apiVersion: batch/v1beta1}, {manager: helm, apiVersion: batch/v1beta1, subresource: status},
	{manager: kubectl, apiVersion: batch/v1}, {manager: kube-apiserver, apiVersion: batch/v1beta1}]}}`}}

const byHelm = "blocker: *; batch/v1beta1 cronjobs shop/nightly: written by helm; v1.25 removes it, so use batch/v1"

func TestManagedFieldsNameTheClientAndAreReadThroughTheSuccessor(t *testing.T) {
	s := serve(t, nightly, nil)
	wantResults(t, run(t, s), fleet.CauseRemovedAPI, byHelm)
	if calls := s.Calls("v1beta1/"); len(calls) > 0 {
		t.Errorf("preflight itself used the removed API: %q", calls)
	}
}

func TestRemovedAPIs(t *testing.T) {
	const gap = "could-not-check: *"
	none := kubetest.Text(`{}`)
	for _, c := range []struct {
		name     string
		objects  kubetest.Objects
		handlers kubetest.Handlers
		want     []string
	}{
		{"the metric shows a request", nil, kubetest.Handlers{"/metrics": requested("v1beta1")}, []string{"blocker: *; API batch/v1beta1 cronjobs: requested since *"}},
		{"the metric shows an API that stays", nil, kubetest.Handlers{"/metrics": requested("v2beta1")}, []string{"pass: *"}},
		{"the metrics are denied", nightly, kubetest.Handlers{"/metrics": kubetest.Fail(http.StatusForbidden)}, []string{gap + "verb get, nonResourceURL /metrics *", byHelm}},
		{"the metrics are absent", nil, kubetest.Handlers{"/metrics": http.NotFound}, []string{gap}},
		{"the metrics fail", nil, kubetest.Handlers{"/metrics": kubetest.Fail(http.StatusInternalServerError)}, []string{gap}},
		{"the successor is not served", nightly, kubetest.Handlers{"/apis/batch/v1": none}, []string{gap + "does not serve batch/v1"}},
		{"the group is not served", nightly, kubetest.Handlers{"/apis": none, "/apis/batch/v1": http.NotFound}, []string{"pass: *"}},
		{"the resource is never stored", nightly, kubetest.Handlers{"/apis/batch/v1": cronJobsWith("create")}, []string{"pass: *"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantResults(t, run(t, serve(t, c.objects, c.handlers)), fleet.CauseRemovedAPI, c.want...)
		})
	}
}

func TestAnAPIWithNoSuccessorIsJudgedByTheMetricAlone(t *testing.T) {
	gone := cronJobs[0]
	gone.Successor = ""
	s := serve(t, nightly, kubetest.Handlers{"/metrics": requested("v1beta1")})
	wantResults(t, testkit.Must(checkRemoved(t.Context(), s.Client, []fleet.Removal{gone})), fleet.CauseRemovedAPI, "blocker: *with no successor")
	if calls := s.Calls("batch"); len(calls) > 0 {
		t.Errorf("got %q", calls)
	}
}

func TestOnlyAFindingThatRestsOnTheMetricAloneAdvisesARestart(t *testing.T) {
	fix := func(objects kubetest.Objects) string {
		s := serve(t, objects, kubetest.Handlers{"/metrics": requested("v1beta1")})
		return testkit.Must(checkRemoved(t.Context(), s.Client, cronJobs))[0].Fix
	}
	testkit.WantEqual(t, []string{fix(nil), fix(nightly)}, []string{"once the client has moved, restart the API server to clear its metric", ""})
}

func TestAnUpgradeThatRemovesNothingPassesWithoutACall(t *testing.T) {
	s := serve(t, nightly, nil)
	wantResults(t, testkit.Must(checkRemoved(t.Context(), s.Client, nil)), fleet.CauseRemovedAPI, "pass: *")
	if calls := s.Calls(""); len(calls) > 0 {
		t.Errorf("got %q", calls)
	}
}

func TestABlockerStandsWithItsAgeWhileTheReadThatFoundItFails(t *testing.T) {
	for name, c := range map[string]struct {
		objects      kubetest.Objects
		found, later kubetest.Handlers
	}{
		"the metrics": {nil, kubetest.Handlers{"/metrics": requested("v1beta1")}, kubetest.Handlers{"/metrics": kubetest.Fail(http.StatusInternalServerError)}},
		"the objects": {nightly, nil, kubetest.Handlers{"/apis/batch/v1/cronjobs": kubetest.Fail(http.StatusForbidden)}},
	} {
		t.Run(name, func(t *testing.T) {
			var p fleet.Preflight
			first := time.Now()
			for i, handlers := range []kubetest.Handlers{c.found, c.later, c.later} {
				p.Set(run(t, serve(t, c.objects, handlers)), first.Add(time.Duration(i)*time.Hour))
			}
			wantResults(t, p.Results, fleet.CauseRemovedAPI, "blocker: *", "could-not-check: *")
			if kept := p.Results[0].KeptFrom; !kept.Equal(first) {
				t.Errorf("it is kept from %s, and was found at %s", kept, first)
			}
		})
	}
}
