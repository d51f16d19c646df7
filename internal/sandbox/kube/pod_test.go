package kubesim_test

import (
	"encoding/json"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
	"slipway/internal/sandbox/simtest"
)

func restClient(s *kubesim.Server) *rest.RESTClient {
	return sim.Must(rest.UnversionedRESTClientFor(dynamic.ConfigFor(sim.Must(clientcmd.RESTConfigFromKubeConfig(s.Kubeconfig())))))
}

func TestABudgetCountsItsPodsAndPodsAreListedInPages(t *testing.T) {
	t.Parallel()
	s := kubesim.NewServer(simtest.NewHost(t), "lab", "v1.33.5", apiserver.Builtin).WithNodes(3)
	s.AddBudget("shop", "api", 9, 9)
	s.AddBudget("shop", "api", 5, 3)
	if b := simtest.One[policyv1.PodDisruptionBudget](t, s, k8s.KindPDB, ""); b.Status.ExpectedPods != 5 || b.Status.DisruptionsAllowed != 2 ||
		b.Status.ObservedGeneration != b.Generation {
		t.Errorf("the budget is %+v", b)
	}
	s.RemoveBudget("shop", "api")

	var pages []string
	for options := (metav1.ListOptions{Limit: 2}); len(pages) == 0 || options.Continue != ""; {
		page, names := sim.Must(simtest.Client(s, k8s.KindPod).List(t.Context(), options)), ""
		for _, pod := range page.Items {
			names += pod.GetName()
		}
		pages, options.Continue = append(pages, names), page.GetContinue()
	}
	if got := strings.Join(pages, " "); got != "api-0api-1 api-2api-3 api-4" || len(simtest.All[k8s.Object](t, s, k8s.KindPDB, "")) > 0 {
		t.Errorf("the pages are %q, or the budget is still there", got)
	}
	for _, bad := range []metav1.ListOptions{{Continue: "x"}, {FieldSelector: "spec.nodeName=a"}} {
		if _, err := simtest.Client(s, k8s.KindVolumeAttachment).List(t.Context(), bad); !apierrors.IsBadRequest(err) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestARemovedAPIShowsInTheMetricAndInManagedFields(t *testing.T) {
	t.Parallel()
	s := kubesim.NewServer(simtest.NewHost(t), "lab", "v1.31.13", apiserver.Builtin).WithNodes(1)
	get := restClient(s).Get().AbsPath("/metrics")
	counted := func() bool {
		return strings.Contains(string(sim.Must(get.DoRaw(t.Context()))), `removed_release="1.32"`)
	}
	if counted() {
		t.Error("a healthy server counts a removed API")
	}
	s.UseRemovedAPI("helm")
	if by := simtest.One[flowcontrolv1.FlowSchema](t, s, k8s.KindFlowSchema, "").ManagedFields[0]; !counted() || by.Manager != "helm" || by.APIVersion != apiserver.RemovedAPI {
		t.Errorf("counted: %t, and managed by %+v", counted(), by)
	}
	s.Forbid("metrics")
	if _, err := get.DoRaw(t.Context()); !apierrors.IsForbidden(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnAccessReviewFollowsTheFaultAndWhatIsForbiddenAndIsNoWrite(t *testing.T) {
	t.Parallel()
	s := kubesim.NewServer(simtest.NewHost(t), "lab", "v1.33.5", apiserver.Builtin).WithNodes(1)
	s.Forbid("pods")
	for _, tc := range []struct {
		fault          apiserver.Fault
		verb, resource string
		want           bool
	}{
		{apiserver.Healthy, "patch", "nodes", true},
		{apiserver.Healthy, "list", "pods", false},
		{apiserver.ReadOnly, "list", "nodes", true},
		{apiserver.ReadOnly, "patch", "nodes", false},
	} {
		s.SetFault(tc.fault)
		var review authorizationv1.SelfSubjectAccessReview
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: tc.verb, Resource: tc.resource}
		reply := sim.Must(restClient(s).Post().AbsPath(apiserver.ReviewPath).Body(sim.Encode(review)).DoRaw(t.Context()))
		if err := json.Unmarshal(reply, &review); err != nil || review.Status.Allowed != tc.want || len(s.Writes()) > 0 {
			t.Errorf("%+v: got %s and %v, with the writes %v", tc, reply, err, s.Writes())
		}
	}
}
