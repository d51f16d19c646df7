//go:build e2e

package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// installInventory records the controllers' version as clusterctl would. The folder of their module ends in it.
func (r *Rig) installInventory(ctx context.Context) error {
	_, version, found := strings.Cut(filepath.Base(r.inputs.manifests), "@")
	if !found {
		return nil // then preflight says that it could not check
	}
	definition, err := os.ReadFile(filepath.Join(r.inputs.manifests, "cmd/clusterctl/config/crd/bases/clusterctl.cluster.x-k8s.io_providers.yaml"))
	if err != nil {
		return err
	}
	if err := apply(ctx, r.client, definition); err != nil {
		return err
	}
	provider := fmt.Appendf(nil, `{"apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Provider",
		"metadata": {"namespace": "kube-system", "name": "cluster-api"}, "providerName": "cluster-api", "type": "CoreProvider", "version": %q}`, version)
	_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err = apply(ctx, r.client, provider) // it fails until the kind is served
		return err == nil, nil
	})
	return err
}
