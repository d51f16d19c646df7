package preflight

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/testkit"
)

var oldCronJob, newCronJob = k8s.HelmObject("batch/v1beta1", "CronJob", "nightly"), k8s.HelmObject("batch/v1", "CronJob", "nightly")

func reports(name, manifest string) k8s.HelmRelease {
	return k8s.HelmRelease{Namespace: "shop", Name: name, Chart: "reports", ChartVersion: "1.2.0", Manifest: manifest}
}

func stored(releases ...k8s.HelmRelease) (secrets []string) {
	for _, r := range releases {
		secrets = append(secrets, string(r.Secret().Encode()))
	}
	return secrets
}

// storedAs returns a release's Secret with other data in it.
func storedAs(name string, data []byte) string {
	secret := reports(name, "").Secret()
	secret.Data["release"] = data
	return string(secret.Encode())
}

func checkSecrets(t *testing.T, secrets ...string) []fleet.Result {
	return run(t, serve(t, kubetest.Objects{"secrets": secrets}, nil))
}

const dailyBlocks = "blocker: *chart reports 1.2.0*; Release shop/daily: revision 1, of the chart reports 1.2.0, has batch/v1beta1 CronJob nightly"

func TestAReleaseIsNamedThoughItsLiveObjectsAreFine(t *testing.T) {
	results := checkSecrets(t, stored(reports("daily", oldCronJob), reports("weekly", newCronJob))...)
	wantResults(t, results, fleet.CauseRemovedAPI, "pass: *")
	wantResults(t, results, fleet.CauseHelm, dailyBlocks)
	for _, r := range results {
		if r.Cause == fleet.CauseHelm {
			testkit.WantEqual(t, r.Subject+": "+r.Fix, "The chart reports 1.2.0: upgrade it to a chart that uses batch/v1")
		}
	}
}

func TestOnlyTheLastDeployedRevisionCounts(t *testing.T) {
	revision := func(n int, status, manifest string) k8s.HelmRelease {
		r := reports("daily", manifest)
		r.Revision, r.Status = n, status
		return r
	}
	for name, c := range map[string]struct {
		history []k8s.HelmRelease
		want    string
	}{
		"it was mended":       {[]k8s.HelmRelease{revision(1, "superseded", oldCronJob), revision(2, "deployed", newCronJob)}, "pass: * 1 deployed Helm release"},
		"the mending failed":  {[]k8s.HelmRelease{revision(1, "deployed", oldCronJob), revision(2, "failed", newCronJob)}, dailyBlocks},
		"two are deployed":    {[]k8s.HelmRelease{revision(10, "deployed", newCronJob), revision(9, "deployed", oldCronJob)}, "pass: *"},
		"it has been removed": {[]k8s.HelmRelease{revision(1, "uninstalled", oldCronJob)}, "pass: * 0 deployed Helm releases"},
	} {
		t.Run(name, func(t *testing.T) { wantResults(t, checkSecrets(t, stored(c.history...)...), fleet.CauseHelm, c.want) })
	}
}

func TestTheServerSelectsTheRecordsAndSendsFewAtATime(t *testing.T) {
	run(t, serve(t, nil, kubetest.Handlers{"secrets": func(w http.ResponseWriter, r *http.Request) {
		testkit.WantEqual(t, []string{r.FormValue("labelSelector"), r.FormValue("fieldSelector"), r.FormValue("limit")},
			[]string{"owner=helm,status=deployed", "type=helm.sh/release.v1", "20"})
		kubetest.Text(`{"kind": "SecretList"}`)(w, r)
	}}))
}

func TestNoSecretIsReadIfNoAPIIsRemoved(t *testing.T) {
	s := serve(t, nil, nil)
	wantResults(t, testkit.Must(checkHelm(t.Context(), s.Client, nil)), fleet.CauseHelm, "pass: *")
	if calls := s.Calls(""); len(calls) > 0 {
		t.Errorf("got %q", calls)
	}
}

func TestAManifestIsReadAsKubernetesReadsIt(t *testing.T) {
	const rest = "kind: CronJob, metadata: {name: nightly}"
	for name, manifest := range map[string]string{
		"CRLF":                     strings.ReplaceAll(newCronJob+oldCronJob, "\n", "\r\n"),
		"a BOM":                    "\ufeff" + oldCronJob,
		"empty documents":          "---\n---\n# nothing\n--- # here\n\n" + oldCronJob + "---",
		"quotes and comments":      "\"apiVersion\": 'batch/v1beta1' # old\nkind:   \"CronJob\"\nmetadata: {name: nightly}",
		"JSON":                     `{"apiVersion":"batch\u002fv1beta1","kind":"CronJob","metadata":{"name":"nightly"}}`,
		"a repeated key":           "{apiVersion: batch/v1, apiVersion: batch/v1beta1, " + rest + "}",
		"a List":                   "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod}, {apiVersion: batch/v1beta1, " + rest + "}]}",
		"a list of one kind":       "{apiVersion: batch/v1beta1, kind: CronJobList, items: [{metadata: {name: nightly}}]}",
		"an alias":                 "{x: &api batch/v1beta1, apiVersion: *api, " + rest + "}",
		"a merge key":              "{x: &type {apiVersion: batch/v1beta1}, <<: [*type], " + rest + "}",
		"a manifest in a string":   oldCronJob + "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  job: |\n    ---\n    apiVersion: batch/v1beta1\n    kind: CronJob\n",
		"another kind of that API": oldCronJob + k8s.HelmObject("batch/v1beta1", "JobTemplate", "other"),
		"a scalar":                 "text\n" + oldCronJob,
	} {
		t.Run(name, func(t *testing.T) {
			wantResults(t, checkSecrets(t, stored(reports("daily", manifest))...), fleet.CauseHelm, dailyBlocks)
		})
	}
}

func TestARecordNeedNotBeCompressedAndItsHooksDoNotCount(t *testing.T) {
	record := fmt.Appendf(nil, `{"name": "daily", "chart": {"metadata": {"name": "reports", "version": "1.2.0"}}, "manifest": %q, "hooks": [{"manifest": %[1]q}]}`, oldCronJob)
	wantResults(t, checkSecrets(t, storedAs("daily", base64.StdEncoding.AppendEncode(nil, record))), fleet.CauseHelm, dailyBlocks)
}

func TestAKindIsMatchedByDiscoveryOrElseByItsPlural(t *testing.T) {
	for resource, kind := range map[string]string{"indices": "Index", "policies": "Policy", "gateways": "Gateway", "ingresses": "Ingress", "chaos": "Chaos"} {
		s := serve(t, kubetest.Objects{"secrets": stored(reports("daily", k8s.HelmObject("example.com/v1beta1", kind, "x")))}, kubetest.Handlers{
			"/apis":                     kubetest.Text(`{"groups": [{"name": "example.com", "versions": [{"version": "v1beta1"}]}]}`),
			"/apis/example.com/v1beta1": kubetest.Text(`{"resources": [{"name": "indices", "kind": "Index"}]}`),
		})
		results := testkit.Must(checkHelm(t.Context(), s.Client, []fleet.Removal{{Group: "example.com", Version: "v1beta1", Resource: resource}}))
		wantResults(t, results, fleet.CauseHelm, "blocker: * has example.com/v1beta1 "+kind+" x")
		testkit.WantEqual(t, results[0].Fix, "upgrade it to a chart that has no "+resource)
	}
}

func TestAnAPIThatIsGoneAlreadyWarns(t *testing.T) {
	manifest := k8s.HelmObject("batch/v2alpha1", "CronJob", "nightly") + k8s.HelmObject("extensions/v1beta1", "Ingress", "web") +
		k8s.HelmObject("v1", "Service", "web") + k8s.HelmObject("example.com/v1", "Widget", "web")
	wantResults(t, checkSecrets(t, stored(reports("daily", manifest))...), fleet.CauseHelm,
		"warning: Helm already cannot*, has batch/v2alpha1 CronJob nightly and extensions/v1beta1 Ingress web")
}

func TestResultsAreBoundedAndAnOverrideStillCoversEachRelease(t *testing.T) {
	var releases []k8s.HelmRelease
	for i := range 2 * maxCharts {
		r := reports(fmt.Sprint("daily-", i), strings.Repeat(oldCronJob, 50))
		r.Chart = r.Name
		releases = append(releases, r)
	}
	results := testkit.Must(checkHelm(t.Context(), serve(t, kubetest.Objects{"secrets": stored(releases...)}, nil).Client, cronJobs))
	keys := 0
	for _, r := range results {
		keys += len(r.Keys)
	}
	if len(results) != maxCharts+1 || keys != len(releases) || !strings.HasSuffix(results[0].Objects[0], "nightly and 47 more") {
		t.Errorf("%d results have %d keys, and the first is %+v", len(results), keys, results[0])
	}
}

func TestWithoutTheOptionalRuleHelmIsNotChecked(t *testing.T) {
	denied := run(t, serve(t, nil, kubetest.Handlers{"secrets": kubetest.Fail(http.StatusForbidden)}))
	wantResults(t, denied, fleet.CauseHelm, `could-not-check: Helm was not checked*rbac-helm.yaml: verb list, resource secrets, API group ""`)
	for _, r := range denied {
		if r.Cause == fleet.CauseHelm && (!r.Optional || r.Subject != "Helm") {
			t.Errorf("got %+v", r)
		}
	}

	var p fleet.Preflight
	first := time.Now()
	p.Set(checkSecrets(t, stored(reports("daily", oldCronJob))...), first)
	for day := 1; day < 7; day++ {
		p.Set(denied, first.Add(time.Duration(day)*24*time.Hour))
		wantResults(t, p.Results, fleet.CauseHelm, dailyBlocks, "could-not-check: *")
	}
	p.Set(denied, first.Add(7*24*time.Hour))
	wantResults(t, p.Results, fleet.CauseHelm, "could-not-check: Helm was not checked*")
}

func TestAListOfSecretsThatFailsStopsNoOtherCheckAndIsNotOptional(t *testing.T) {
	results := run(t, serve(t, nil, kubetest.Handlers{"secrets": kubetest.Fail(http.StatusInternalServerError)}))
	wantResults(t, results, fleet.CauseHelm, "could-not-check: Not every Helm release was checked: *500*")
	for _, r := range results {
		if r.Cause == fleet.CauseHelm && (r.Optional || !r.ReadFailed) {
			t.Errorf("got %+v", r)
		}
	}
}
