//go:build e2e

package rig

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// Event is one change to one of a cluster's objects.
type Event struct {
	Type            watch.EventType
	Kind, Name      string
	ResourceVersion uint64 // comparable across kinds, as one etcd holds them all
	Generation      int64
	Version         string // the Kubernetes version in the spec; empty for a template
	ControlPlane    bool   // set for the KubeadmControlPlane and its Machines
}

type eventLog struct {
	mu     sync.Mutex
	events []Event
}

// Log returns the changes to the cluster's KubeadmControlPlane,
// MachineDeployments, Machines and machine templates, from their creation on,
// in the order that they were stored. It is fed by watches, so it may trail the
// API server by a moment.
func (c *Cluster) Log() []Event {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return slices.SortedFunc(slices.Values(c.log.events), func(a, b Event) int {
		return cmp.Compare(a.ResourceVersion, b.ResourceVersion)
	})
}

func (c *Cluster) record(informers dynamicinformer.DynamicSharedInformerFactory) error {
	handler := onChange(func(change watch.EventType, obj any) {
		if obj, ok := obj.(*unstructured.Unstructured); ok && c.owns(obj) {
			c.log.add(change, obj)
		}
	})
	for _, resource := range []schema.GroupVersionResource{controlPlanes, machineDeployments, machines, machineTemplates} {
		if _, err := informers.ForResource(resource).Informer().AddEventHandler(handler); err != nil {
			return err
		}
	}
	return nil
}

func (l *eventLog) add(change watch.EventType, obj *unstructured.Unstructured) {
	revision, err := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	if err != nil {
		panic(err) // The rig's own etcd issued it.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, Event{
		Type:            change,
		Kind:            obj.GetKind(),
		Name:            obj.GetName(),
		ResourceVersion: revision,
		Generation:      obj.GetGeneration(),
		Version:         cmp.Or(field[string](obj, "spec", "version"), field[string](obj, "spec", "template", "spec", "version")),
		ControlPlane:    isControlPlane(obj),
	})
}

func onChange(f func(change watch.EventType, obj any)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { f(watch.Added, obj) },
		UpdateFunc: func(_, obj any) { f(watch.Modified, obj) },
		DeleteFunc: func(obj any) { f(watch.Deleted, obj) },
	}
}
