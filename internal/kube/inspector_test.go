package kube

import (
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var smallCluster = map[string]string{
	"/version":                       `{"gitVersion": "v1.34.1"}`,
	"/api/v1/namespaces/kube-system": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "1234"}}`,
	"/apis":                          `{"groups": [{"name": "cluster.x-k8s.io", "versions": [{"version": "v1beta1"}]}]}`,
	"/api/v1/nodes": `{"apiVersion": "v1", "kind": "NodeList", "items": [
		{"metadata": {"name": "c"}},
		{"metadata": {"name": "b"}, "spec": {"unschedulable": true},
		 "status": {"nodeInfo": {"kubeletVersion": "v1.33.5"}, "conditions": [{"type": "Ready", "status": "Unknown"}]}},
		{"metadata": {"name": "a", "labels": {"node-role.kubernetes.io/control-plane": ""}},
		 "status": {"nodeInfo": {"kubeletVersion": "v1.34.1"},
		  "addresses": [{"type": "ExternalIP", "address": "192.0.2.1"}, {"type": "InternalIP", "address": "10.0.0.1"}, {"type": "InternalIP", "address": "fd00::1"}],
		  "conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True"}]}}]}`,
}

func TestAnInspectionOnlyReadsAndReportsWhatItFound(t *testing.T) {
	server := serveObjects(t, smallCluster)
	report, nodes, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)})
	must(t, err)
	report.Fingerprint = fleet.Fingerprint{}
	wantEqual(t, report, fleet.Report{Identity: "1234", Endpoint: server.URL, Version: "v1.34.1", ClusterAPI: "v1beta1", Nodes: 3, NodesReady: 1, OldestKubelet: "v1.33.5"})
	wantEqual(t, nodes, []fleet.Node{
		{Name: "a", ControlPlane: true, Version: "v1.34.1", Ready: true, Address: "10.0.0.1", Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
		{Name: "b", Version: "v1.33.5", Cordoned: true},
		{Name: "c"},
	})
}

func TestAnInspectionLeavesNoConnectionOpen(t *testing.T) {
	var open atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, smallCluster[r.URL.Path])
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()

	_, _, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)})
	must(t, err)
	Inspector{}.Utilities(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)}, []string{"ingress"})
	if !testkit.Eventually(20*time.Second, func() bool { return open.Load() == 0 }) {
		t.Errorf("%d connections are open", open.Load())
	}

	testkit.Must(clientOf(t, server).Version(t.Context()))
	if !testkit.Eventually(20*time.Second, func() bool { runtime.GC(); return open.Load() == 0 }) {
		t.Error("a client that is no longer used keeps its connection")
	}
}

func TestAnInspectionFailsIfAnAnswerThatItNeedsIsNotFromKubernetes(t *testing.T) {
	for _, path := range []string{"/version", "/api/v1/namespaces/kube-system", "/apis"} {
		t.Run(path, func(t *testing.T) {
			answers := maps.Clone(smallCluster)
			answers[path] = "<html>Sign in"
			server := serveObjects(t, answers)
			_, _, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)})
			wantError(t, err, fault.Unavailable, server.URL, "Kubernetes")
		})
	}
}

func TestNodesThatCannotBeListedAreReportedAndFailNoInspection(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v1/nodes" {
			forbid(w, "nodes")
		} else {
			reply(w, http.StatusOK, smallCluster[r.URL.Path])
		}
	})
	report, nodes, err := Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfigWith(trusting(server), someToken)})
	must(t, err)
	wantEqual(t, report, fleet.Report{
		Identity: "1234", Endpoint: server.URL, Version: "v1.34.1", ClusterAPI: "v1beta1", Fingerprint: report.Fingerprint,
		NodesProblem: `Slipway lacks an RBAC rule: verb list, resource nodes, API group "" (` + server.URL + " answered 403: nodes is forbidden)",
	})
	wantEqual(t, nodes, nil)
}
