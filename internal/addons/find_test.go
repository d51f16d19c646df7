package addons

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/testkit"
)

func running(name string, images ...string) string {
	var containers []string
	for _, image := range images {
		containers = append(containers, fmt.Sprintf("{image: %q}", image))
	}
	return fmt.Sprintf(`{metadata: {namespace: ops, name: %q}, spec: {template: {spec: {
		initContainers: [{image: "argoproj/argocd:v2.6.0"}], containers: [%s]}}}}`, name, strings.Join(containers, ", "))
}

func scanOf(t *testing.T, objects kubetest.Objects, handlers kubetest.Handlers) (fleet.AddonScan, error) {
	return scan(t.Context(), kubetest.Serve(t, objects, handlers).Client, testkit.Must(Load(nil)), fleet.Cluster{Version: "v1.33.5"})
}

func TestEveryContainerOfEveryKindIsSearched(t *testing.T) {
	got := testkit.Must(scanOf(t, kubetest.Objects{
		"deployments":  {running("shop", "shop:1.18.0"), running("mesh\x1b[2J", "proxy:1", "istio/pilot:1.18.2", "istio/pilot:1.18.2-debug", "istio/pilot:\x1bnew"), "{}"},
		"daemonsets":   {running("net", "isovalent/cilium:v1.15.16-eksa.1")},
		"statefulsets": {running("cd", "argoproj/argocd:v3.3.2")},
	}, nil))
	testkit.WantEqual(t, got, fleet.AddonScan{Addons: []fleet.InstalledAddon{
		{Name: "istio", Version: "1.18.2", Image: "istio/pilot:1.18.2", Kind: "Deployment", Workload: "ops/mesh [2J"},
		{Name: "istio", Image: "istio/pilot: new", Kind: "Deployment", Workload: "ops/mesh [2J"},
		{Name: "cilium", Version: "1.15.16", Image: "isovalent/cilium:v1.15.16-eksa.1", Kind: "DaemonSet", Workload: "ops/net", MovedBy: "EKS Anywhere"},
		{Name: "argo-cd", Version: "3.3.2", Image: "argoproj/argocd:v3.3.2", Kind: "StatefulSet", Workload: "ops/cd"},
	}})
}

func TestADeniedListIsAGapAndAnOutageIsAnError(t *testing.T) {
	objects := kubetest.Objects{"statefulsets": {running("cd", "argoproj/argocd:v3.3.2")}}
	got := testkit.Must(scanOf(t, objects, kubetest.Handlers{"daemonsets": kubetest.Fail(http.StatusForbidden)}))
	if len(got.Addons) != 1 || len(got.Gaps) != 1 || got.Gaps[0].Kind != "DaemonSet" || !strings.Contains(got.Gaps[0].Why, `verb list, resource daemonsets, API group "apps"`) {
		t.Errorf("the scan is %+v", got)
	}
	for _, answer := range []http.HandlerFunc{kubetest.Fail(http.StatusServiceUnavailable), kubetest.Text("{}")} {
		if got, err := scanOf(t, objects, kubetest.Handlers{"daemonsets": answer}); fault.CodeOf(err) != fault.Unavailable {
			t.Errorf("the scan is %+v, with %v", got, err)
		}
	}
}

func TestMatchesPastTheLimitAreAGap(t *testing.T) {
	one := []string{running("dns", "external-dns:v0.19.0")}
	got := testkit.Must(scanOf(t, kubetest.Objects{"deployments": slices.Repeat(one, maxFound+1), "daemonsets": slices.Repeat(one, maxFound)}, nil))
	if len(got.Addons) != 2*maxFound || len(got.Gaps) != 1 || got.Gaps[0].Kind != "Deployment" || !strings.Contains(got.Gaps[0].Why, "more than 200") {
		t.Errorf("it kept %d, with the gaps %v", len(got.Addons), got.Gaps)
	}
}

func TestAScanLeavesNoConnectionOpen(t *testing.T) {
	var opened, closed atomic.Int32
	server := httptest.NewUnstartedServer(kubetest.Text(`{"kind": "List", "items": []}`))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			closed.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	testkit.Must(Finder{}.Find(t.Context(), fleet.Target{Kubeconfig: fmt.Appendf(nil, `{
		clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: u, user: {token: t}}],
		contexts: [{name: x, context: {cluster: c, user: u}}]}`, server.URL)}, nil))
	if !testkit.Eventually(10*time.Second, func() bool { return opened.Load() > 0 && closed.Load() == opened.Load() }) {
		t.Errorf("%d connections were opened, and %d closed", opened.Load(), closed.Load())
	}
}
