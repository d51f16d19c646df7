package kube

import (
	"context"
	"net/http"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
)

func deploymentsIn(namespace string) string {
	return "/apis/apps/v1/namespaces/" + namespace + "/deployments"
}

func deployed(name string, available, wanted int32) appsv1.Deployment {
	return appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &wanted},
		Status:     appsv1.DeploymentStatus{Replicas: wanted, ReadyReplicas: wanted, AvailableReplicas: available},
	}
}

func TestUtilitiesAreOnlyReadAndComeInTheOrderGiven(t *testing.T) {
	server := serveObjects(t, map[string]string{
		deploymentsIn("ready"): listOf(t, "Deployment", deployed("whole", 2, 2), deployed("surging", 3, 2)),
		deploymentsIn("empty"): listOf[appsv1.Deployment](t, "Deployment"),
		deploymentsIn("mixed"): listOf(t, "Deployment", deployed("short", 1, 2), deployed("whole", 1, 1), deployed("off", 0, 0), deployed("bifrost", 0, 2)),
	})
	wantEqual(t, Inspector{}.Utilities(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)}, []string{"ready", "empty", "mixed"}), []fleet.Utility{
		{Namespace: "ready", Deployments: 2},
		{Namespace: "empty"},
		{Namespace: "mixed", Deployments: 4, NotReady: []string{"bifrost (0 of 2 pods)", "off (0 of 0 pods)", "short (1 of 2 pods)"}, Lacking: 3, Down: 2},
	})
}

func TestAUtilityThatCannotBeReadSaysSoAndSpoilsNoOther(t *testing.T) {
	healthy := listOf(t, "Deployment", deployed("pgbouncer", 1, 1))
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case deploymentsIn("silent"):
			<-t.Context().Done()
		case deploymentsIn("closed"):
			forbid(w, "deployments.apps")
		default:
			reply(w, http.StatusOK, healthy)
		}
	})
	// The other two lists must fit in this time, on a busy machine too.
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	wantEqual(t, Inspector{}.Utilities(ctx, fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)}, []string{"silent", "closed", "pgbouncer"}), []fleet.Utility{
		{Namespace: "silent", Problem: server.URL + " is unreachable: it did not answer in time"},
		{Namespace: "closed", Problem: `Slipway lacks an RBAC rule: verb list, resource deployments, API group "apps" (` + server.URL + " answered 403: deployments.apps is forbidden)"},
		{Namespace: "pgbouncer", Deployments: 1},
	})
}

func TestNoUtilityPassesWithoutAClient(t *testing.T) {
	const why = "the kubeconfig is empty"
	wantEqual(t, Inspector{}.Utilities(t.Context(), fleet.Target{}, []string{"a", "b"}), []fleet.Utility{{Namespace: "a", Problem: why}, {Namespace: "b", Problem: why}})
	wantEqual(t, Inspector{}.Utilities(t.Context(), fleet.Target{}, nil), nil)
}
