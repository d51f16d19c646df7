package preflight

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/testkit"
)

const readyNode = `{metadata: {name: w-1}, status: {conditions: [{type: Ready, status: "True"}]}}`

func cilium(ready int) string {
	return fmt.Sprintf(`{metadata: {namespace: kube-system, name: cilium},
		status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberReady: %d, numberAvailable: %[1]d}}`, ready)
}

// serve starts a healthy cluster that uses every check, with the given resources and answers in place of its own.
func serve(t testing.TB, objects kubetest.Objects, handlers kubetest.Handlers) *kubetest.Server {
	all := kubetest.Objects{
		"nodes": {readyNode}, "daemonsets": {cilium(1)}, "pods": {kubetest.Pod("web-1")},
		"validatingwebhookconfigurations": {webhook("")},
		"services":                        {`{metadata: {namespace: policy, name: gate}, spec: {type: ExternalName}}`},
	}
	answers := kubetest.Handlers{
		"/metrics":            kubetest.Text("apiserver_request_total 1\n"),
		"/apis":               kubetest.Text(`{"groups": [{"name": "batch", "versions": [{"version": "v1"}, {"version": "v1beta1"}]}]}`),
		"/apis/batch/v1":      cronJobsWith("list"),
		"/apis/batch/v1beta1": cronJobsWith("list"),
	}
	maps.Copy(all, objects)
	maps.Copy(answers, handlers)
	return kubetest.Serve(t, all, answers)
}

func run(t testing.TB, s *kubetest.Server) []fleet.Result {
	return testkit.Must(Workload(t.Context(), s.Client, cronJobs))
}

// wantResults checks a cause's results, as lines of "outcome: message; object; object", against one pattern each.
// A pattern's "*" stands for any text.
func wantResults(t *testing.T, results []fleet.Result, cause fleet.Cause, patterns ...string) {
	t.Helper()
	var lines []string
	for _, r := range results {
		if r.Cause == cause {
			lines = append(lines, fmt.Sprintf("%s: %s", r.Outcome, strings.Join(append([]string{r.Message}, r.Objects...), "; ")))
		}
	}
	if !slices.EqualFunc(lines, patterns, func(line, pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(line)
	}) {
		t.Errorf("%s\n got %q\nwant %q", cause, lines, patterns)
	}
}

var causes = []fleet.Cause{
	fleet.CauseUnsettled, fleet.CausePDB, fleet.CauseTwoPDBs, fleet.CauseBarePod, fleet.CauseLocalData, fleet.CauseRemovedAPI, fleet.CauseWebhook,
}

func TestAHealthyClusterPassesEveryCheckOnOneListOfPods(t *testing.T) {
	s := serve(t, nil, nil)
	results := run(t, s)
	for _, cause := range causes {
		wantResults(t, results, cause, "pass: *")
	}
	if calls := s.Calls("/pods"); len(calls) != 1 {
		t.Errorf("the pods were listed by %q", calls)
	}
}

// reads lists all that Workload lists, with the checks that need it and the rule that allows it.
var reads = []struct {
	resource, rule string
	causes         []fleet.Cause
}{
	{"nodes", `resource nodes, API group ""`, causes[:1]},
	{"daemonsets", `resource daemonsets*, API group "apps"`, causes[:1]},
	{"deployments", `deployments, API group "apps"`, causes[:1]},
	{"poddisruptionbudgets", `resource poddisruptionbudgets, API group "policy"`, causes[1:3]},
	{"pods", `resource pods, API group ""`, causes[1:5]},
	{"cronjobs", `resource cronjobs, API group "batch"`, causes[5:6]},
	{"mutatingwebhookconfigurations", `resource mutatingwebhookconfigurations, API group "admissionregistration.k8s.io"`, causes[6:]},
	{"validatingwebhookconfigurations", `resource validatingwebhookconfigurations, API group "admissionregistration.k8s.io"`, causes[6:]},
	{"endpointslices", `resource endpointslices, API group "discovery.k8s.io"`, causes[6:]},
	{"services", `resource services, API group ""`, causes[6:]},
}

func TestADeniedReadSpoilsOnlyItsOwnChecksAndNamesTheRule(t *testing.T) {
	for _, read := range reads {
		t.Run(read.resource, func(t *testing.T) {
			results := run(t, serve(t, nil, kubetest.Handlers{read.resource: kubetest.Fail(http.StatusForbidden)}))
			for _, cause := range causes {
				if slices.Contains(read.causes, cause) {
					wantResults(t, results, cause, "could-not-check: *RBAC rule: verb list, *"+read.rule+"*")
				} else {
					wantResults(t, results, cause, "pass: *")
				}
			}
		})
	}
}

func TestAnOutageOfAnyReadIsTheError(t *testing.T) {
	for _, read := range reads {
		s := serve(t, nil, kubetest.Handlers{read.resource: kubetest.Fail(http.StatusServiceUnavailable)})
		if results, err := Workload(t.Context(), s.Client, cronJobs); fault.CodeOf(err) != fault.Unavailable || results != nil {
			t.Errorf("%s: got %v, %v", read.resource, results, err)
		}
	}
}

func TestARejectedCredentialIsNoMissingRule(t *testing.T) {
	s := serve(t, nil, kubetest.Handlers{"pods": kubetest.Fail(http.StatusUnauthorized)})
	if _, err := Workload(t.Context(), s.Client, nil); fault.CodeOf(err) != fault.Refused {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerThatIsNoListIsNoPass(t *testing.T) {
	for _, body := range []string{`{}`, `<html>`, `{"kind": "PodList", "items": [{`} {
		s := serve(t, nil, kubetest.Handlers{"pods": kubetest.Text(body)})
		if _, err := Workload(t.Context(), s.Client, nil); fault.CodeOf(err) != fault.Unavailable {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestAKindThatIsNotServedIsUnchecked(t *testing.T) {
	s := serve(t, nil, kubetest.Handlers{"poddisruptionbudgets": kubetest.Fail(http.StatusNotFound)})
	wantResults(t, run(t, s), fleet.CausePDB, "could-not-check: *")
}

func TestPoorHealthWarnsAndNeverBlocks(t *testing.T) {
	s := serve(t, kubetest.Objects{"nodes": {readyNode, `{metadata: {name: w-2}}`}, "daemonsets": {cilium(0)}}, nil)
	const warning = "warning: The Nodes or the CNI are not healthy. Issues that exist before the first write do not block any step; "
	wantResults(t, run(t, s), fleet.CauseUnsettled, warning+"Node w-2 is not ready")
	s = serve(t, kubetest.Objects{"daemonsets": {cilium(0)}}, nil)
	wantResults(t, run(t, s), fleet.CauseUnsettled, warning+"DaemonSet kube-system/cilium has 0 of 1 pods ready")
}

func TestAnUnknownCNIIsUnchecked(t *testing.T) {
	wantResults(t, run(t, serve(t, kubetest.Objects{"daemonsets": nil}, nil)), fleet.CauseUnsettled, "could-not-check: The CNI was not checked*")
}
