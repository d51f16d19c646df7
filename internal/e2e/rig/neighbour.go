//go:build e2e

package rig

import (
	"context"
	"path/filepath"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// NewBareCluster runs an API server with nothing in it until the test ends, and returns its admin's kubeconfig.
func (r *Rig) NewBareCluster(t testing.TB, name string) []byte {
	t.Helper()
	kubeconfig, err := kubeconfigFor(r.bare(t, name).admin)
	must(t, err)
	return kubeconfig
}

// NewBareManagement runs an API server with Cluster API's core kinds and no controllers until the test ends.
// Of a Rig, only Admin, Kubeconfig and Bind work on it.
func (r *Rig) NewBareManagement(t testing.TB, name string) *Rig {
	t.Helper()
	server := r.bare(t, name)
	kinds := filepath.Join(r.inputs.manifests, controllers[0].config, "crd", "bases")
	_, err := envtest.InstallCRDs(server.admin, envtest.CRDInstallOptions{Paths: []string{kinds}, ErrorIfPathMissing: true, MaxTime: waitTimeout})
	must(t, err)
	return &Rig{Admin: server.admin, client: server.client}
}

func (r *Rig) bare(t testing.TB, name string) *apiServer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	server, err := r.startAPIServer(ctx, name)
	must(t, err)
	t.Cleanup(func() { must(t, server.stop()) })
	return server
}
