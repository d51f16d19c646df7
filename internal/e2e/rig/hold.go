//go:build e2e

package rig

import (
	"context"
	"sync"
	"testing"
)

// heldJoins are the machines that have booted, but cannot reach their API server.
type heldJoins struct {
	mu    sync.Mutex
	on    bool
	nodes []node
}

// HoldJoins has new machines provisioned as usual, but keeps them from registering their Nodes.
func (c *Cluster) HoldJoins() {
	c.held.mu.Lock()
	defer c.held.mu.Unlock()
	c.held.on = true
}

// ReleaseJoins lets the held machines join, and all later ones.
func (c *Cluster) ReleaseJoins(t testing.TB) {
	t.Helper()
	c.held.mu.Lock()
	defer c.held.mu.Unlock()
	for _, n := range c.held.nodes {
		must(t, c.workload.join(t.Context(), n))
	}
	c.held.on, c.held.nodes = false, nil
}

func (c *Cluster) joinOrHold(ctx context.Context, n node) error {
	c.held.mu.Lock()
	defer c.held.mu.Unlock()
	if c.held.on {
		c.held.nodes = append(c.held.nodes, n)
		return nil
	}
	return c.workload.join(ctx, n)
}
