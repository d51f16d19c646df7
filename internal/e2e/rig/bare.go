//go:build e2e

package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/procfs"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// StartBare brings up an API server with no CRD, webhook or controller, for tests of schemas.
func StartBare(logDir string) (*Rig, error) {
	log.SetLogger(logr.Discard())
	in, err := findInputs()
	if err != nil {
		return nil, err
	}
	stateDir, err := os.MkdirTemp("", "slipway-rig-")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	r := &Rig{inputs: in, logDir: logDir, stateDir: stateDir}
	if err = r.startEtcd(ctx); err == nil {
		err = r.startManagement(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}

// AdminClient has every right on the management API server.
func (r *Rig) AdminClient() client.Client { return r.client }

// AdminKubeconfig has them too.
func (r *Rig) AdminKubeconfig(t testing.TB) []byte {
	t.Helper()
	kubeconfig, err := kubeconfigFor(r.Admin)
	must(t, err)
	return kubeconfig
}

// UpstreamCRD returns the path of one of Cluster API's own CRDs, such as cluster.x-k8s.io_machines.yaml.
func (r *Rig) UpstreamCRD(t testing.TB, file string) string {
	t.Helper()
	for _, c := range controllers {
		path := filepath.Join(r.inputs.manifests, c.config, "crd", "bases", file)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Fatalf("rig: Cluster API has no %s", file)
	return ""
}

// ServerCPU returns the CPU time that the management API server has used.
func (r *Rig) ServerCPU(t testing.TB) time.Duration {
	t.Helper()
	process, err := procfs.NewProc(int(r.server.pid.Load()))
	must(t, err)
	used, err := process.Stat()
	must(t, err)
	return time.Duration(used.CPUTime() * float64(time.Second))
}
