package sandbox

import (
	"encoding/json"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func (s *Server) restClient() *rest.RESTClient {
	return must(rest.UnversionedRESTClientFor(dynamic.ConfigFor(must(clientcmd.RESTConfigFromKubeConfig(s.Kubeconfig())))))
}

func TestABudgetTellsTheTruthAboutPodsThatComeInPages(t *testing.T) {
	t.Parallel()
	s := start(t).AddStandalone("lab", oldVersion, 3)
	s.AddBudget("shop", "api", 9, 9)
	s.AddBudget("shop", "api", 5, 3)
	if b := one[policyv1.PodDisruptionBudget](t, s, kindBudget, ""); b.Status.ExpectedPods != 5 || b.Status.DisruptionsAllowed != 2 ||
		b.Status.ObservedGeneration != b.Generation {
		t.Errorf("the budget is %+v", b)
	}
	s.RemoveBudget("shop", "api")

	var pages []string
	for options := (metav1.ListOptions{Limit: 2}); len(pages) == 0 || options.Continue != ""; {
		page, names := must(s.resource(kindPod).List(t.Context(), options)), ""
		for _, pod := range page.Items {
			names += pod.GetName()
		}
		pages, options.Continue = append(pages, names), page.GetContinue()
	}
	if got := strings.Join(pages, " "); got != "api-0api-1 api-2api-3 api-4" || len(all[object](t, s, kindBudget, "")) > 0 {
		t.Errorf("the pages are %q, or the budget is still there", got)
	}
	for _, bad := range []metav1.ListOptions{{Continue: "x"}, {FieldSelector: "spec.nodeName=a"}} {
		if _, err := s.resource(kindVolumeAttachment).List(t.Context(), bad); !apierrors.IsBadRequest(err) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestARollMovesAPodWithAControllerAndLosesABareOne(t *testing.T) {
	t.Parallel()
	c := add(t, "v1beta2", ClusterSpec{Workers: []Pool{{Name: "md", Replicas: 1}}})
	c.AddBudget("shop", "api", 1, 0)
	c.AddBarePod("shop", "debug")
	c.reimage(kindMachineDeployment, "prod-md", "new")
	c.rest(t)
	one[corev1.Node](t, c.Server, kindNode, "metadata.name="+one[corev1.Pod](t, c.Server, kindPod, "metadata.namespace=shop").Spec.NodeName)
}

func TestARemovedAPIShowsInTheMetricAndInManagedFields(t *testing.T) {
	t.Parallel()
	s := start(t).AddStandalone("lab", "v1.31.13", 1)
	get := s.restClient().Get().AbsPath("/metrics")
	counted := func() bool { return strings.Contains(string(must(get.DoRaw(t.Context()))), `removed_release="1.32"`) }
	if counted() {
		t.Error("a healthy server counts a removed API")
	}
	s.UseRemovedAPI("helm")
	if by := one[flowcontrolv1.FlowSchema](t, s, kindFlowSchema, "").ManagedFields[0]; !counted() || by.Manager != "helm" || by.APIVersion != removedAPI {
		t.Errorf("counted: %t, and managed by %+v", counted(), by)
	}
	s.Forbid("metrics")
	if _, err := get.DoRaw(t.Context()); !apierrors.IsForbidden(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnAccessReviewFollowsTheFaultAndWhatIsForbiddenAndIsNoWrite(t *testing.T) {
	t.Parallel()
	s := start(t).AddStandalone("lab", oldVersion, 1)
	s.Forbid("pods")
	for _, tc := range []struct {
		fault          Fault
		verb, resource string
		want           bool
	}{
		{Healthy, "patch", "nodes", true},
		{Healthy, "list", "pods", false},
		{ReadOnly, "list", "nodes", true},
		{ReadOnly, "patch", "nodes", false},
	} {
		s.SetFault(tc.fault)
		var review authorizationv1.SelfSubjectAccessReview
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: tc.verb, Resource: tc.resource}
		reply := must(s.restClient().Post().AbsPath(reviewPath).Body(encode(review)).DoRaw(t.Context()))
		if err := json.Unmarshal(reply, &review); err != nil || review.Status.Allowed != tc.want || len(s.Writes()) > 0 {
			t.Errorf("%+v: got %s and %v, with the writes %v", tc, reply, err, s.Writes())
		}
	}
}
