package capi

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

func TestAnUpgradeOfClusterAPIUnderAKeptClientIsNeverTakenForDrift(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	steps := s.plan("").Steps
	direct := testkit.Must(kube.ParseReduced(s.proxy(s.mgmt.Server, func(*http.Request) int { return 0 })))
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(direct.Cluster.Server)))
	var beforeUpgrade atomic.Bool
	proxy.ModifyResponse = func(r *http.Response) error {
		if !beforeUpgrade.Load() || !strings.HasSuffix(r.Request.URL.Path, "/apis") {
			return nil
		}
		groups, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(groups, []byte("v1beta2"), []byte("v1beta1"))))
		return err
	}
	server := httptest.NewServer(proxy)
	defer server.Close()
	driver, target := Driver{Clients: new(kube.Clients)}, s.target
	target.Client.ClusterID, target.Kubeconfig = "mgmt", kubeconfigWith(server.URL, "{}")
	cacheOldVersions := func() {
		beforeUpgrade.Store(true)
		defer beforeUpgrade.Store(false)
		testkit.Must(testkit.Must(driver.Clients.For(target)).APIs(t.Context()))
	}

	cacheOldVersions()
	expect(t, testkit.Must(driver.Observe(t.Context(), target, steps[0])), fleet.NotStarted, "")

	cacheOldVersions()
	withoutObject := steps[slices.IndexFunc(steps, func(step fleet.Step) bool { return step.Phase == fleet.PhaseCNI })]
	_, err := driver.Observe(t.Context(), target, withoutObject)
	expectError(t, err, fault.Unavailable, "404")
	expect(t, testkit.Must(driver.Observe(t.Context(), target, withoutObject)), s.observe(withoutObject).Verdict, "")
}
