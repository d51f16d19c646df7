//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/testkit"
)

// home is a management cluster that the Cluster prod can be moved to and from, in the same order as clusterctl move.
type home struct {
	t        *testing.T
	id       string
	clusters dynamic.ResourceInterface
	secrets  coreclient.SecretInterface
}

func newHome(admin binary.Program, name string, server *rig.Rig) home {
	kubeconfig := server.Kubeconfig(admin.T, "../../docs/rbac.yaml", "slipway", "slipway")
	resource := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "clusters"}
	return home{
		t:        admin.T,
		id:       binary.Call[api.Cluster](admin, http.StatusCreated, "POST /clusters", encode(map[string]string{"name": name, "kubeconfig": string(kubeconfig)})).ID,
		clusters: dynamic.NewForConfigOrDie(server.Admin).Resource(resource).Namespace("default"),
		secrets:  coreclient.NewForConfigOrDie(server.Admin).Secrets("default"),
	}
}

func (h home) createPaused(kubeconfig []byte) {
	var cluster unstructured.Unstructured
	must(h.t, cluster.UnmarshalJSON([]byte(`{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": "prod"}, "spec": {"paused": true}}`)))
	testkit.Must(h.clusters.Create(h.t.Context(), &cluster, metav1.CreateOptions{}))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "prod-kubeconfig"}, Data: map[string][]byte{"value": kubeconfig}}
	testkit.Must(h.secrets.Create(h.t.Context(), secret, metav1.CreateOptions{}))
}

func (h home) pause(on bool) {
	testkit.Must(h.clusters.Patch(h.t.Context(), "prod", types.MergePatchType, fmt.Appendf(nil, `{"spec": {"paused": %t}}`, on), metav1.PatchOptions{}))
}

func (h home) remove() {
	must(h.t, h.secrets.Delete(h.t.Context(), "prod-kubeconfig", metav1.DeleteOptions{}))
	must(h.t, h.clusters.Delete(h.t.Context(), "prod", metav1.DeleteOptions{}))
}

// oracle/cluster-api-provider-oci#73
func TestAClusterThatMovesBetweenRealManagementClustersKeepsItsEntryAndItsVPC(t *testing.T) {
	t.Parallel()
	moto := management.StartMoto(t)
	vpc := moto.AddVPC(t, "prod")
	slipway := binary.New(t)
	slipway.Env = append(slipway.Env, moto.Env()...)
	admin := slipway.AdminOf(slipway.Start("serve", "--listen", "127.0.0.1:0"))
	east, west := newHome(admin, "east", management.NewBareManagement(t, "east")), newHome(admin, "west", management.NewBareManagement(t, "west"))
	workload := management.NewBareCluster(t, "moved")

	var prod api.Cluster
	awaitOnly := func(what string, state string, in home) {
		t.Helper()
		await(t, what, func() bool {
			found := binary.Call[api.List[api.Cluster]](admin, http.StatusOK, "GET /clusters?kind=capi", "").Items
			if len(found) != 1 {
				return false
			}
			prod = found[0]
			return prod.State == state && prod.ManagementID == in.id
		})
	}
	east.createPaused(workload)
	east.pause(false)
	awaitOnly("its discovery", "stable", east)
	id := prod.ID
	binary.Call[struct{}](admin, http.StatusOK, "POST /clusters/"+id+"/vpc", `{"vpcId": "`+vpc.ID+`"}`)
	claimed := moto.Tags(t, vpc.ID)
	requireKept := func() {
		t.Helper()
		if diff := cmp.Diff(claimed, moto.Tags(t, vpc.ID)); diff != "" || prod.ID != id || prod.Name != "prod" || prod.VPCID != vpc.ID {
			t.Fatalf("the entry is %+v, and the tags differ by (-want +got):\n%s", prod, diff)
		}
	}

	east.pause(true)
	west.createPaused(workload)
	east.remove()
	west.pause(false)
	awaitOnly("the move", "stable", west)
	requireKept()

	west.remove()
	awaitOnly("it to be missing", "missing", west)
	requireKept()
	east.createPaused(workload)
	awaitOnly("the restore", "stable", east)
	requireKept()

	east.remove()
	awaitOnly("it to be missing again", "missing", east)
	binary.Call[struct{}](admin, http.StatusNoContent, "DELETE /clusters/"+id, "")
	if tags := moto.Tags(t, vpc.ID); tags["Available"] != "true" {
		t.Errorf("after the removal, the tags are %v", tags)
	}
}
