//go:build e2e

package rig

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// create applies the cluster's manifests, and waits until it has settled.
func (c *Cluster) create(ctx context.Context, v *values) (err error) {
	if err := applyTemplate(ctx, c.rig.client, "base.yaml", v); err != nil {
		return err
	}
	if v.Etcd != nil {
		if v.EtcdEndpoints, err = v.Etcd(ctx); err != nil {
			return err
		}
	}
	workers := v.Workers
	if v.Topology != nil {
		workers *= len(v.Topology.Groups)
		err = c.provision(ctx, "topology.yaml", v)
	} else {
		err = c.createPlain(ctx, v)
	}
	if err != nil {
		return err
	}
	return c.settle(ctx, clusters, v.Name, func(s status) bool {
		return s.ControlPlane.are(v.ControlPlane) && s.Workers.are(workers)
	})
}

func (c *Cluster) createPlain(ctx context.Context, v *values) error {
	if err := c.provision(ctx, "cluster.yaml", v); err != nil {
		return err
	}
	if err := c.settle(ctx, controlPlanes, v.Name+"-cp", func(s status) bool { return s.are(v.ControlPlane) }); err != nil {
		return err
	}
	// Any sooner, and the workers would fail a preflight check and sit out its retry.
	if err := applyTemplate(ctx, c.rig.client, "workers.yaml", v); err != nil {
		return err
	}
	return c.settle(ctx, machineDeployments, v.Name+"-md-0", func(s status) bool { return s.are(v.Workers) })
}

// provision applies the manifest of a Cluster, and reports its DockerCluster as provisioned.
// That of a topology appears only once the controller has made it.
func (c *Cluster) provision(ctx context.Context, manifest string, v *values) error {
	if err := applyTemplate(ctx, c.rig.client, manifest, v); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := c.markProvisioned(ctx, dockerClusters, v.Name)
		return !apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}
