package jobs_test

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

var ownCluster = clusters.Import{Name: "home", Access: fleet.Access{InCluster: true}}

// mount does what a kubelet does for a pod.
func mount(folder string, server *kubesim.Server) {
	config := testkit.Must(clientcmd.RESTConfigFromKubeConfig(server.Kubeconfig()))
	testkit.Check(os.WriteFile(filepath.Join(folder, "token"), []byte(config.BearerToken+"\n"), 0o600))
	testkit.Check(os.WriteFile(filepath.Join(folder, "ca.crt"), config.CAData, 0o600))
}

func TestThePodsOwnClusterIsImportedWithNoTokenStoredAndFollowsItsRenewal(t *testing.T) {
	var home *kubesim.Server
	folder := t.TempDir()
	w := newFixture(t, func(w *fixture) {
		home = w.sandbox.AddStandalone("home", oldVersion, 1)
		w.options.Pod = kube.OwnPod{Server: home.Endpoint(), Folder: folder}
	})
	_, err := w.clusters.Import(w.ctx(), admin, ownCluster)
	requireError(t, err, fault.Invalid, "automountServiceAccountToken")

	mount(folder, home)
	both := ownCluster
	both.Kubeconfig = home.Kubeconfig()
	_, err = w.clusters.Import(w.ctx(), admin, both)
	requireError(t, err, fault.Invalid, "choose one")
	c := testkit.Must(w.clusters.Import(w.ctx(), admin, ownCluster))
	_, err = w.DB.Credential(w.ctx(), c.ID)
	requireError(t, err, fault.NotFound)

	home.RotateToken()
	w.refresh("home")
	w.awaitCluster("home", fleet.Unreachable)
	mount(folder, home)
	w.refresh("home")
	w.awaitCluster("home", fleet.Stable)
}

func TestOutsideAPodThereIsNoOwnCluster(t *testing.T) {
	w := newFixture(t)
	_, err := w.clusters.Import(w.ctx(), admin, ownCluster)
	requireError(t, err, fault.Invalid, "does not run in a pod")
}
