//go:build e2e

// Package rig runs Cluster API for end-to-end tests, without containers.
//
// etcd, the API servers and the core, control plane and bootstrap controllers
// are the upstream binaries. Only the infrastructure provider and its machines
// are simulated, so a roll has the order, the pace and the stale status of a
// real one.
//
// Everything listens on loopback, except the controllers' three webhook
// servers: they bind every interface, and have no flag against it.
//
// These variables, which "make e2e" sets, say where the parts are:
//
//	KUBEBUILDER_ASSETS       holds etcd, kube-apiserver and kube-controller-manager
//	SLIPWAY_E2E_CONTROLLERS  holds core, controlplane and bootstrap
//	SLIPWAY_E2E_MANIFESTS    is the sigs.k8s.io/cluster-api module
//	SLIPWAY_E2E_FLUX         holds source-controller, kustomize-controller and crds
//	SLIPWAY_E2E_MOTO         is moto_server
//	SLIPWAY_E2E_HELM         is helm
//	SLIPWAY_E2E_OLD_APISERVER is the kube-apiserver of 1.31
//
// SLIPWAY_E2E_CRDS may name a folder with the real CRDs of etcdadm and EKS Anywhere, as
// GROUP_PLURAL.yaml. Without it, those kinds have no schema.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// waitTimeout bounds every wait. It is sized for a small, busy CI machine.
	waitTimeout  = 10 * time.Minute
	pollInterval = 250 * time.Millisecond
)

// Rig is a management cluster. Parallel tests may share one.
type Rig struct {
	// Admin has every right on the management API server.
	Admin *rest.Config

	inputs    inputs
	logDir    string
	stateDir  string // keys, etcd's data and the audit log; removed by Stop
	etcdURL   string
	client    client.Client
	server    *apiServer
	processes []*process
}

// Start brings up a management cluster and returns once its webhooks answer.
// Each process writes its own log file in logDir.
func Start(logDir string) (*Rig, error) {
	// Without a logger, controller-runtime prints a stack trace to ask for one.
	log.SetLogger(logr.Discard())

	in, err := findInputs()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(logDir, 0o750); err != nil {
		return nil, err
	}
	stateDir, err := os.MkdirTemp("", "slipway-rig-")
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	r := &Rig{inputs: in, logDir: logDir, stateDir: stateDir}
	for _, start := range []func(context.Context) error{r.startEtcd, r.startManagement, r.installSimulatedKinds, r.startControllers, r.forkClusters} {
		if err := start(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the rig: %w", err), r.Stop())
		}
	}
	return r, nil
}

// Stop ends the rig's processes and removes all but their logs. It reports any
// process that had died on its own.
func (r *Rig) Stop() error {
	var errs []error
	for _, p := range slices.Backward(r.processes) {
		errs = append(errs, p.stop())
	}
	return errors.Join(append(errs, os.RemoveAll(r.stateDir))...)
}

func (r *Rig) startManagement(ctx context.Context) error { return r.startAudited(ctx, "management") }

func (r *Rig) startAudited(ctx context.Context, name string) error {
	policy := filepath.Join(r.stateDir, "audit-policy.yaml")
	if err := os.WriteFile(policy, auditPolicy, 0o600); err != nil {
		return err
	}
	server, err := r.startAPIServer(ctx, name, "--audit-policy-file="+policy, "--audit-log-path="+r.auditLog())
	if err != nil {
		return err
	}
	r.processes = append(r.processes, server.process)
	r.Admin, r.client, r.server = server.admin, server.client, server
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("rig: %v", err)
	}
}
