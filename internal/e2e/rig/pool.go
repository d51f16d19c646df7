//go:build e2e

package rig

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// AddPool creates the MachinePool NAME-mp-0, and returns the name of its one Node.
// As with most providers, the pool has no Machines.
func (c *Cluster) AddPool(t testing.TB) string {
	t.Helper()
	must(t, applyTemplate(t.Context(), c.rig.client, "pool.yaml", c.spec))
	return c.RollPool(t)
}

// RollPool acts as the pool's provider, which does nothing until it is called: it replaces the
// instance by one of the pool's image, or else of its version. It returns the new Node's name once the pool lists it.
func (c *Cluster) RollPool(t testing.TB) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	name := c.spec.Name + "-mp-0"
	pool, err := c.objects(machinePools).Get(ctx, name, metav1.GetOptions{})
	must(t, err)
	infra, err := c.objects(dockerPools).Get(ctx, name, metav1.GetOptions{})
	must(t, err)

	version := c.kubeletOf(field[string](infra, "spec", "template", "customImage"), specVersion(pool))
	n := node{name: fmt.Sprintf("%s-%d", name, pool.GetGeneration()), version: version, pool: name}
	n.providerID = "docker:////" + n.name
	must(t, c.workload.join(ctx, n))
	patch := fmt.Appendf(nil, `{"spec": {"providerIDList": [%q]}, "status": {"ready": true, "replicas": 1}}`, n.providerID)
	for _, subresource := range [][]string{nil, {"status"}} {
		_, err = c.objects(dockerPools).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...)
		must(t, err)
	}

	must(t, wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		s, current, err := c.status(ctx, machinePools, name)
		return current && s.are(1) && len(s.NodeRefs) == 1 && s.NodeRefs[0].Name == n.name, err
	}))
	return n.name
}
