//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// StaleImage boots the kubelet that its cluster was created with, although its name has no version.
const StaleImage = "kindest/node:latest"

// BrokenImage boots a machine that never joins, whatever its tag.
const BrokenImage = "broken/node"

// provider stands in for one cluster's infrastructure provider: it boots a
// simulated machine for each Machine. Cluster API deletes the Nodes itself.
type provider struct {
	cluster  *Cluster
	machines cache.GenericLister
	changed  chan struct{}
}

func newProvider(c *Cluster, informers dynamicinformer.DynamicSharedInformerFactory) (*provider, error) {
	informer := informers.ForResource(machines)
	p := &provider{cluster: c, machines: informer.Lister(), changed: make(chan struct{}, 1)}
	wake := onChange(func(watch.EventType, any) {
		select {
		case p.changed <- struct{}{}:
		default: // A pass is already due.
		}
	})
	if _, err := informer.Informer().AddEventHandler(wake); err != nil {
		return nil, err
	}
	var err error
	c.workload, err = newWorkload(c.Workload, wake)
	return p, err
}

// run makes a pass over the whole cluster after each change, until ctx ends.
func (p *provider) run(ctx context.Context, logf func(string, ...any)) {
	workload := p.cluster.workload
	defer workload.informers.Shutdown()
	workload.informers.Start(ctx.Done())
	workload.informers.WaitForCacheSync(ctx.Done())

	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := errors.Join(p.bootMachines(ctx), workload.sync(ctx)); err != nil && ctx.Err() == nil {
			logf("rig: the provider of %s will retry: %v", p.cluster.spec.Name, err)
			retry = time.After(time.Second)
		}
		select {
		case <-p.changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (p *provider) bootMachines(ctx context.Context) error {
	list, err := p.machines.List(labels.SelectorFromSet(labels.Set{clusterNameLabel: p.cluster.spec.Name}))
	if err != nil {
		return err
	}
	var errs []error
	for _, obj := range list {
		if machine, ok := obj.(*unstructured.Unstructured); ok && awaitsBoot(machine) {
			errs = append(errs, p.boot(ctx, machine))
		}
	}
	return errors.Join(errs...)
}

// awaitsBoot is false for a member of etcd, which has no version and gets no Node.
func awaitsBoot(machine *unstructured.Unstructured) bool {
	return machine.GetDeletionTimestamp() == nil && specVersion(machine) != "" &&
		field[string](machine, "spec", "bootstrap", "dataSecretName") != "" &&
		providerID(machine) == ""
}

// boot reports the machine as provisioned last, so a boot that fails halfway is repeated.
func (p *provider) boot(ctx context.Context, machine *unstructured.Unstructured) error {
	name := field[string](machine, "spec", "infrastructureRef", "name")
	infra, err := p.cluster.objects(dockerMachines).Get(ctx, name, metav1.GetOptions{})
	if err != nil || field[bool](infra, "status", "initialization", "provisioned") {
		return err
	}

	image := field[string](infra, "spec", "customImage")
	n := node{
		name:         machine.GetName(),
		providerID:   "docker:////" + name,
		version:      p.cluster.kubeletOf(image, specVersion(machine)),
		controlPlane: isControlPlane(machine),
	}
	if !strings.HasPrefix(image, BrokenImage) {
		if err := p.cluster.joinOrHold(ctx, n); err != nil {
			return err
		}
	}

	patch := fmt.Appendf(nil, `{"spec": {"providerID": %q}}`, n.providerID)
	if _, err := p.cluster.objects(dockerMachines).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	return p.cluster.markProvisioned(ctx, dockerMachines, name)
}

// kubeletOf returns the version of the kubelet that an image boots, which may differ from the Machine's version.
func (c *Cluster) kubeletOf(image, specVersion string) string {
	switch image {
	case "":
		return specVersion
	case StaleImage:
		return c.spec.Version
	}
	return image[strings.LastIndex(image, ":")+1:]
}

func (c *Cluster) markProvisioned(ctx context.Context, resource schema.GroupVersionResource, name string) error {
	patch := []byte(`{"status": {"initialization": {"provisioned": true}}}`)
	_, err := c.objects(resource).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
