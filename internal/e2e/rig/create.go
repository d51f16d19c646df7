//go:build e2e

package rig

import (
	"bytes"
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
	groups := v.Groups
	if v.Topology != nil {
		groups = v.Topology.Groups
		err = c.provision(ctx, "topology.yaml", v)
	} else {
		err = c.createPlain(ctx, v)
	}
	if err != nil {
		return err
	}
	return c.settle(ctx, clusters, v.Name, func(s status) bool {
		return s.ControlPlane.are(v.ControlPlane) && s.Workers.are(v.Workers*len(groups))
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
	for _, v.Group = range v.Groups {
		if err := c.deliver(ctx, "workers.yaml", v); err != nil {
			return err
		}
	}
	for _, group := range v.Groups {
		if err := c.settle(ctx, machineDeployments, v.Name+"-"+group, func(s status) bool { return s.are(v.Workers) }); err != nil {
			return err
		}
	}
	return nil
}

// deliver applies a manifest, or has it committed.
func (c *Cluster) deliver(ctx context.Context, template string, v *values) error {
	if v.Commit == nil {
		return applyTemplate(ctx, c.rig.client, template, v)
	}
	var manifest bytes.Buffer
	if err := templates.ExecuteTemplate(&manifest, template, v); err != nil {
		return err
	}
	v.Commit(manifest.Bytes())
	return nil
}

// provision applies the manifest of a Cluster, and reports its DockerCluster as provisioned.
// That of a topology appears only once the controller has made it.
func (c *Cluster) provision(ctx context.Context, manifest string, v *values) error {
	if err := c.deliver(ctx, manifest, v); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := c.markProvisioned(ctx, dockerClusters, v.Name)
		return !apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}
