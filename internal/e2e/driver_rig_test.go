//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"slipway/internal/e2e/rig"
	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/k8s"
)

func TestTheDriverOnRealControllers(t *testing.T) {
	testDriver(t, func(t *testing.T, spec subjectSpec) subjectAccess {
		kubeconfig := slipwayKubeconfig(t)
		if spec.apiVersion == "v1beta1" {
			kubeconfig = management.OnlyV1beta1(t, kubeconfig)
		}
		management.NewCluster(t, rig.ClusterSpec{Name: spec.name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: spec.image})
		return subjectAccess{slipway: kubeconfig, admin: management.Admin}
	})
}

func TestTheRBACManifestLetsSlipwayWriteOnlyWhereItIsBound(t *testing.T) {
	slipwayKubeconfig(t)
	management.Bind(t, slipwayUser, "slipway-observer", "observed")
	reviews := authorization.NewForConfigOrDie(management.Admin).SubjectAccessReviews()
	const core, controlPlane, infrastructure = "cluster.x-k8s.io", "controlplane.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"
	for _, c := range []struct {
		verb, group, resource, namespace string
		allowed                          bool
	}{
		{"list", core, "clusters", "other", true},
		{"get", "", "secrets", "default", true},
		{"get", "", "secrets", "other", false},
		{"get", "", "secrets", "slipway", false},
		{"list", "", "secrets", "default", false},
		{"patch", controlPlane, "kubeadmcontrolplanes", "other", false},
		{"patch", core, "machinedeployments", "other", false},
		{"create", infrastructure, "dockermachinetemplates", "other", false},
		{"patch", infrastructure, "dockermachinetemplates", "default", false},
		{"patch", core, "clusters", "default", true},
		{"patch", core, "clusters", "other", false},
		{"patch", core, "machinepools", "other", false},
		{"patch", anywhere.EtcdGroup, "etcdadmclusters", "other", false},
		{"patch", k8s.GroupAnywhere, "clusters", "other", false},
		{"create", k8s.GroupAnywhere, "vspheremachineconfigs", "other", false},
		{"patch", k8s.GroupAnywhere, "vspheremachineconfigs", "default", false},
		{"get", "", "secrets", "observed", true},
		{"patch", core, "clusters", "observed", false},
		{"create", infrastructure, "dockermachinetemplates", "observed", false},
		{"delete", core, "machines", "default", false},
		{"patch", "", "nodes", "", false},
	} {
		request := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               slipwayUser,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: c.verb, Group: c.group, Resource: c.resource, Namespace: c.namespace},
		}}
		// The authorizer learns of a new binding a moment after it is stored.
		err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
			review, err := reviews.Create(ctx, request, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed == c.allowed, err
		})
		if err != nil {
			t.Errorf("%s %s in %q: want allowed to be %t: %v", c.verb, c.resource, c.namespace, c.allowed, err)
		}
	}
}
