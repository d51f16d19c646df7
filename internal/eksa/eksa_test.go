package eksa

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"slipway/internal/capi"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

// Whole upgrades are tested through the runner, in package jobs.

const api = "/apis/anywhere.eks.amazonaws.com/v1alpha1"

// serve answers each path with its JSON, and forbids any other.
func serve(t *testing.T, answers map[string]string) *kube.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer, ok := answers[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write([]byte(answer))
	}))
	t.Cleanup(server.Close)
	return testkit.Must(kube.Connect(fleet.Target{Kubeconfig: fmt.Appendf(nil,
		`{contexts: [{name: a, context: {cluster: a, user: a}}], clusters: [{name: a, cluster: {server: %q}}], users: [{name: a, user: {}}]}`, server.URL)}))
}

func clusterList(items string) string {
	return `{"apiVersion": "anywhere.eks.amazonaws.com/v1alpha1", "kind": "ClusterList", "items": [` + items + `]}`
}

func wantWords(t *testing.T, got, words string) {
	t.Helper()
	if !strings.Contains(got, words) || (got == "") != (words == "") {
		t.Errorf("got %q, want %q", got, words)
	}
}

func TestWithoutTheRightToListItsClustersOnlyThoseInItsNamespaceAreRefused(t *testing.T) {
	client := serve(t, map[string]string{"/apis": `{"groups": [{"name": "anywhere.eks.amazonaws.com", "versions": [{"version": "v1alpha1"}]}]}`})
	sources := []fleet.Source{{Namespace: "default"}, {Namespace: systemNamespace}}
	testkit.Must(discoveryHook{}.AddCaches(t.Context(), client, kube.NewCaches(client)))(sources, capi.GroupTemplates{})
	wantWords(t, sources[0].Refusal, "")
	wantWords(t, sources[1].Refusal, "EKS Anywhere may own it, and its Clusters cannot be read")
}

func TestTheGuardRefusesOnlyAClusterThatEKSAnywhereOwns(t *testing.T) {
	const installed = `{"groups": [{"name": "anywhere.eks.amazonaws.com", "versions": [{"version": "v1alpha1"}]}]}`
	for _, c := range []struct{ namespace, apis, items, want string }{
		{systemNamespace, installed, `{"metadata": {"name": "prod"}}`, "EKS Anywhere owns this cluster"},
		{"default", installed, `{"metadata": {"name": "prod"}}`, ""},
		{systemNamespace, installed, "", ""},
		{systemNamespace, `{"groups": []}`, "", ""},
	} {
		client := serve(t, map[string]string{"/apis": c.apis, api + "/clusters": clusterList(c.items)})
		wantWords(t, testkit.Must(Guard(t.Context(), client, fleet.Source{Namespace: c.namespace, Name: "prod"})), c.want)
	}
}

func TestAnOwnerIsExactlyOneClusterOfTheName(t *testing.T) {
	for words, items := range map[string]string{
		"no longer exists":                 "",
		"the namespaces a and b each have": `{"metadata": {"namespace": "a"}}, {"metadata": {"namespace": "b"}}`,
	} {
		_, err := ownerResolver{}.Owner(t.Context(), serve(t, map[string]string{api + "/clusters": clusterList(items)}), fleet.Source{Name: "prod"})
		wantWords(t, fault.MessageOf(err), words)
	}
}

func TestTinkerbellsOneImageForAllMachinesBarsOnlyANewVersion(t *testing.T) {
	client := serve(t, map[string]string{
		api + "/clusters":                    clusterList(`{"metadata": {"namespace": "a"}, "spec": {"datacenterRef": {"kind": "TinkerbellDatacenterConfig", "name": "dc"}}}`),
		api:                                  `{"resources": [{"name": "datacenters", "kind": "TinkerbellDatacenterConfig"}]}`,
		api + "/namespaces/a/datacenters/dc": `{"apiVersion": "a/v1", "kind": "TinkerbellDatacenterConfig", "spec": {"osImageURL": "ubuntu-1-33"}}`,
	})
	o := testkit.Must(ownerResolver{}.Owner(t.Context(), client, fleet.Source{})).(owner)
	testkit.Check(o.check(new(capi.Planner), false))
	wantWords(t, fault.MessageOf(o.check(new(capi.Planner), true)), "move osImageURL to the machine configs")

	o.Spec.Etcd = new(group)
	wantWords(t, fault.MessageOf(o.check(new(capi.Planner), false)), "disagree on whether etcd is external")
}

func TestAClusterIsBehindUntilBothGenerationsAreCurrentAndUnreadyUntilItSaysSo(t *testing.T) {
	var c cluster
	c.Meta.Generation = 2
	for generations, words := range map[[2]int64]string{{2, 2}: "", {2, 1}: "still working", {1, 2}: "still working"} {
		c.Status.Observed, c.Status.Reconciled = generations[0], generations[1]
		wantWords(t, c.OwnerStatus().Behind, words)
	}
	wantWords(t, c.OwnerStatus().Unready, "is not ready")
	c.Status.Conditions = kube.Conditions{{Type: "Ready", Status: kube.True}}
	wantWords(t, c.OwnerStatus().Unready, "")
}

func TestACopyThatAPullRequestCarriesIsJudgedByItsOriginal(t *testing.T) {
	var g group
	g.Machines.Name = "old"
	made := fleet.Edit{Object: fleet.Ref{Name: "new"}, CopyOf: fleet.Ref{Name: "old"}, Values: []fleet.Value{{Change: fleet.Change{New: "http://example.com/1.34"}}}}
	plan := fleet.Plan{Steps: []fleet.Step{{
		Changes:     []fleet.Change{{Field: controlPlaneField + ".machineGroupRef.name", Old: "old", New: "new"}},
		PullRequest: &fleet.PullRequestPlan{Edits: []fleet.Edit{made}},
	}}}
	if next, source, image := nextConfig(plan, controlPlaneField, g); next != "new" || source != "old" || image != made.Values[0].New {
		t.Errorf("got %s, from %s, with %s", next, source, image)
	}
}
