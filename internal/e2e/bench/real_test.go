//go:build e2e

package bench

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

// original names the one cluster that the real controllers run.
const original = "original"

func BenchmarkRealAPIServer(b *testing.B) {
	r, err := rig.Start(b.TempDir())
	must(b, err)
	b.Cleanup(func() { must(b, r.Stop()) })
	r.NewCluster(b, rig.ClusterSpec{Name: original, Version: "v1.34.0", ControlPlane: 1, Workers: 1})

	noAWS := httptest.NewServer(http.NotFoundHandler())
	b.Cleanup(noAWS.Close)
	r.Admin.WarningHandler = rest.NoWarnings{}
	m := management{install: newInstall(b, noAWS.URL, ""), admin: dynamic.NewForConfigOrDie(r.Admin), home: b.TempDir()}
	kubeconfig := r.Kubeconfig(b, "../../../docs/rbac.yaml", "slipway", "slipway")
	r.Bind(b, "system:serviceaccount:slipway:slipway", "cluster-admin", "default") // unlike Slipway, kubectl needs the verb get
	must(b, os.WriteFile(filepath.Join(m.home, "kubeconfig"), kubeconfig, 0o600))
	setup := m.serve(b)
	setup.importCluster("management", api.Credentials{Kubeconfig: string(kubeconfig)})
	setup.stop()

	b.Run("Handoff", func(b *testing.B) { measureHandoff(b, m) })
	b.Run("List", func(b *testing.B) { measureList(b, m) })
}

// management is a real management cluster, and an install that has imported it.
type management struct {
	install
	admin dynamic.Interface
	home  string // kubectl's
}

// shell returns a script in which kubectl signs in as Slipway does, and keeps its cache of discovery between runs.
func (m management) shell(b *testing.B, script string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), "/bin/sh", "-c", script)
	cmd.Env = []string{"PATH=" + os.Getenv("KUBEBUILDER_ASSETS"), "HOME=" + m.home, "KUBECONFIG=" + filepath.Join(m.home, "kubeconfig")}
	cmd.Stderr = os.Stderr
	return cmd
}

var (
	secrets            = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	clusters           = clusterAPI("clusters.cluster.x-k8s.io")
	controlPlanes      = clusterAPI("kubeadmcontrolplanes.controlplane.cluster.x-k8s.io")
	machineDeployments = clusterAPI("machinedeployments.cluster.x-k8s.io")
)

func clusterAPI(name string) schema.GroupVersionResource {
	resource, group, _ := strings.Cut(name, ".")
	return schema.GroupVersionResource{Group: group, Version: "v1beta2", Resource: resource}
}

func (m management) objects(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return m.admin.Resource(resource).Namespace("default")
}
