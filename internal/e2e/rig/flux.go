//go:build e2e

package rig

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const fluxNamespace = "flux-system"

// Folder is a folder on the default branch of a repository in Gitea.
type Folder struct{ URL, Path string }

// Sync has Flux apply a folder until the test ends, by a GitRepository and a Kustomization of that name in flux-system.
func (r *Rig) Sync(t testing.TB, name string, folder Folder) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	must(t, applyTemplate(ctx, r.client, "flux.yaml", struct {
		Folder
		Namespace, Name, Branch, User, Password string
	}{folder, fluxNamespace, name, GiteaBranch, GiteaPerson, GiteaPassword}))
	t.Cleanup(func() {
		must(t, r.removeFromFlux("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name))
		must(t, r.removeFromFlux("source.toolkit.fluxcd.io/v1", "GitRepository", name))
	})
}

// removeFromFlux returns once Flux has let the object go, so that it brings back nothing that the test deletes next.
func (r *Rig) removeFromFlux(apiVersion, kind, name string) error {
	var object unstructured.Unstructured
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(fluxNamespace)
	object.SetName(name)
	return wait.PollUntilContextTimeout(context.Background(), pollInterval, waitTimeout, true, func(ctx context.Context) (bool, error) {
		err := r.client.Delete(ctx, &object)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

// StartFlux adds Flux's source and kustomize controllers to the management cluster. Call it before any test runs.
func (r *Rig) StartFlux() error {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	dir := os.Getenv("SLIPWAY_E2E_FLUX")
	if dir == "" {
		return errors.New("rig: SLIPWAY_E2E_FLUX is not set; run make e2e")
	}
	crds := envtest.CRDInstallOptions{Paths: []string{filepath.Join(dir, "crds")}, ErrorIfPathMissing: true, MaxTime: waitTimeout}
	if _, err := envtest.InstallCRDs(r.Admin, crds); err != nil {
		return err
	}
	artifacts, err := os.MkdirTemp(r.stateDir, "artifacts-")
	if err != nil {
		return err
	}
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	err = r.startFluxController(ctx, filepath.Join(dir, "source-controller"),
		"--storage-path="+artifacts, "--storage-addr="+address(port), "--storage-adv-addr="+address(port))
	if err != nil {
		return err
	}
	return r.startFluxController(ctx, filepath.Join(dir, "kustomize-controller"), "--no-remote-bases", "--requeue-dependency=2s")
}

func (r *Rig) startFluxController(ctx context.Context, path string, flags ...string) error {
	name := filepath.Base(path)
	kubeconfig, err := r.writeKubeconfig(name, r.Admin)
	if err != nil {
		return err
	}
	healthPort, err := freePort(ctx)
	if err != nil {
		return err
	}
	// The controllers take these settings only from their environment.
	p := r.spawn(name, "env", append([]string{
		"-i", "KUBECONFIG=" + kubeconfig, "RUNTIME_NAMESPACE=" + fluxNamespace, "TMPDIR=" + r.stateDir,
		path, "--metrics-addr=0", "--health-addr=" + address(healthPort),
	}, flags...)...)
	r.processes = append(r.processes, p)
	return p.awaitReady(ctx, http.DefaultClient, "http://"+address(healthPort)+"/readyz")
}
