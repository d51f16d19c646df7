//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"slipway/internal/e2e/binary"
	"slipway/internal/testkit"
)

func TestTheManifestsMakeARestrictedPodWhoseCommandAndProbesWork(t *testing.T) {
	t.Parallel()
	slipwayKubeconfig(t)
	management.Kubeconfig(t, "../../docs/deploy/kubernetes.yaml", "slipway", "slipway")
	client := kubernetes.NewForConfigOrDie(management.Admin)
	spec := testkit.Must(client.AppsV1().StatefulSets("slipway").Get(t.Context(), "slipway", metav1.GetOptions{})).Spec.Template.Spec

	const strict = "restricted"
	testkit.Must(client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: strict, Labels: map[string]string{"pod-security.kubernetes.io/enforce": strict}},
	}, metav1.CreateOptions{}))
	testkit.Must(client.CoreV1().ServiceAccounts(strict).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: spec.ServiceAccountName}}, metav1.CreateOptions{}))
	// The controller of StatefulSets would add this volume.
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}})
	_, err := client.CoreV1().Pods(strict).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "slipway-0"}, Spec: spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(t, err)

	folder := t.TempDir()
	for name, text := range testkit.Must(client.CoreV1().ConfigMaps("slipway").Get(t.Context(), "slipway", metav1.GetOptions{})).Data {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	container, here := spec.Containers[0], strings.NewReplacer("=:8080", "=127.0.0.1:0", "=:9090", "=127.0.0.1:0", "/etc/slipway", folder)
	for i, arg := range container.Args {
		if container.Args[i] = here.Replace(arg); strings.Contains(container.Args[i], "=:") {
			t.Fatalf("%s would listen beyond loopback", arg)
		}
	}
	server := binary.New(t).Start(container.Args...)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		await(t, probe.HTTPGet.Path, func() bool {
			answer, err := http.DefaultClient.Do(testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+probe.HTTPGet.Path, nil)))
			must(t, err)
			defer answer.Body.Close()
			return answer.StatusCode == http.StatusOK && answer.Request.URL.Path == probe.HTTPGet.Path
		})
	}
}
