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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

// original names the one cluster that the real controllers run.
const original = "original"

const serviceAccount = "system:serviceaccount:slipway:slipway"

func BenchmarkRealAPIServer(b *testing.B) {
	r, err := rig.Start(b.TempDir())
	must(b, err)
	b.Cleanup(func() { must(b, r.Stop()) })
	r.NewCluster(b, rig.ClusterSpec{Name: original, Version: "v1.34.0", ControlPlane: 1, Workers: 1})
	m := newManagement(b, r)
	m.carryWorkload(b)
	m.importSelf(b)

	b.Run("Roll", func(b *testing.B) { measureRoll(b, m) }) // first, since it copies the cluster as it was made
	b.Run("Handoff", func(b *testing.B) { measureHandoff(b, m) })
	b.Run("List", func(b *testing.B) { measureList(b, m) })
}

func startBare(b *testing.B) *rig.Rig {
	r, err := rig.StartBare(b.TempDir())
	must(b, err)
	b.Cleanup(func() { must(b, r.Stop()) })
	return r
}

// management is a real API server, and an install that can reach it. Both Slipway and kubectl go over the link, which is as fast as loopback until a benchmark slows it.
type management struct {
	install
	rig        *rig.Rig
	admin      dynamic.Interface
	link       *link
	kubeconfig []byte
	home       string // kubectl's
}

func newManagement(b *testing.B, r *rig.Rig) management {
	noAWS := httptest.NewServer(http.NotFoundHandler())
	b.Cleanup(noAWS.Close)
	r.Admin.WarningHandler = rest.NoWarnings{}
	m := management{install: newInstall(b, noAWS.URL, ""), rig: r, admin: dynamic.NewForConfigOrDie(r.Admin), link: new(link), home: b.TempDir()}
	m.kubeconfig = m.link.carry(b, r.Kubeconfig(b, "../../../docs/rbac.yaml", "slipway", "slipway"))
	r.Bind(b, serviceAccount, "cluster-admin", "default") // unlike Slipway, kubectl needs the verb get
	must(b, os.WriteFile(filepath.Join(m.home, "kubeconfig"), m.kubeconfig, 0o600))
	return m
}

func (m management) importSelf(b *testing.B) {
	setup := m.serve(b)
	defer setup.stop()
	setup.importCluster("management", api.Credentials{Kubeconfig: string(m.kubeconfig)})
}

// carryWorkload leads the original's kubeconfig over the link too.
func (m management) carryWorkload(b *testing.B) {
	secrets := kubernetes.NewForConfigOrDie(m.rig.Admin).CoreV1().Secrets("default")
	secret, err := secrets.Get(b.Context(), original+"-kubeconfig", metav1.GetOptions{})
	must(b, err)
	secret.Data["value"] = m.link.carry(b, secret.Data["value"])
	_, err = secrets.Update(b.Context(), secret, metav1.UpdateOptions{})
	must(b, err)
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
	machineSets        = clusterAPI("machinesets.cluster.x-k8s.io")
	machines           = clusterAPI("machines.cluster.x-k8s.io")
)

func clusterAPI(name string) schema.GroupVersionResource {
	resource, group, _ := strings.Cut(name, ".")
	return schema.GroupVersionResource{Group: group, Version: "v1beta2", Resource: resource}
}

func (m management) objects(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return m.admin.Resource(resource).Namespace("default")
}
