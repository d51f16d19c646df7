//go:build e2e

package rig

import (
	"context"
	"testing"
)

// Older returns the same rig, except that new clusters run the kube-apiserver of SLIPWAY_E2E_OLD_APISERVER.
// That is 1.31, the last minor to serve an API by default that a later one removes.
func (r *Rig) Older(t testing.TB) *Rig {
	t.Helper()
	older := *r
	older.inputs.apiServer = program(t, "SLIPWAY_E2E_OLD_APISERVER")
	return &older
}

// NewUnmanaged runs a cluster with one Node, a CNI and an audit log of its own until the test ends.
// Of a Rig, Admin, Kubeconfig, Writes, Denied and RestartAPIServer work on it.
func (r *Rig) NewUnmanaged(t testing.TB, name, kubelet string) *Rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	u := &Rig{inputs: r.inputs, logDir: r.logDir, stateDir: t.TempDir(), etcdURL: r.etcdURL}
	must(t, u.startAudited(ctx, name))
	t.Cleanup(func() { must(t, u.server.stop()) })
	must(t, applyTemplate(ctx, u.client, "workload.yaml", nil))
	must(t, u.client.Create(ctx, node{name: name, version: kubelet}.object()))
	return u
}

// RestartAPIServer resets the metrics of a cluster from NewUnmanaged.
func (r *Rig) RestartAPIServer(t testing.TB) {
	t.Helper()
	r.server.restart(t)
}

// RestartAPIServer resets the metrics of the cluster's own API server.
func (c *Cluster) RestartAPIServer(t testing.TB) {
	t.Helper()
	c.server.restart(t)
}
