//go:build e2e

package rig

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// status holds the status fields of a Cluster, a KubeadmControlPlane, a MachineDeployment or a MachinePool.
type status struct {
	ObservedGeneration    int64
	Conditions            []metav1.Condition
	counts                                        // not on a Cluster
	ControlPlane, Workers counts                  // only on a Cluster
	NodeRefs              []struct{ Name string } // only on a MachinePool
}

type counts struct {
	Replicas, ReadyReplicas, AvailableReplicas, UpToDateReplicas int
}

func (c counts) are(n int) bool { return c == counts{n, n, n, n} }

func (s status) atRest() bool {
	return meta.IsStatusConditionTrue(s.Conditions, "Available") &&
		meta.IsStatusConditionFalse(s.Conditions, "RollingOut") &&
		meta.IsStatusConditionFalse(s.Conditions, "ScalingUp")
}

// settle waits until an object's status is current, at rest and complete.
func (c *Cluster) settle(ctx context.Context, resource schema.GroupVersionResource, name string, complete func(status) bool) error {
	var last status
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		s, current, err := c.status(ctx, resource, name)
		if err == nil {
			last = s
		}
		return current && s.atRest() && complete(s), client.IgnoreNotFound(err) // a tool may have yet to apply it
	})
	if err != nil {
		return fmt.Errorf("wait for %s/%s: %w; its last status was %+v", resource.Resource, name, err, last)
	}
	return nil
}

// status reads an object's status, and reports whether it has observed the current generation.
func (c *Cluster) status(ctx context.Context, resource schema.GroupVersionResource, name string) (s status, current bool, err error) {
	obj, err := c.objects(resource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return s, false, err
	}
	raw, err := json.Marshal(obj.Object["status"])
	if err == nil {
		err = json.Unmarshal(raw, &s)
	}
	return s, s.ObservedGeneration == obj.GetGeneration(), err
}
