//go:build e2e

package rig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// Event is one change to one of a cluster's objects.
type Event struct {
	At              time.Time // when the watch brought it
	Type            watch.EventType
	Kind, Name      string
	ResourceVersion uint64 // comparable across kinds, as one etcd holds them all
	Generation      int64
	Version         string // the Kubernetes version in the spec; empty for a template, a Node and etcd
	Group           string // Etcd, ControlPlane, or workers' name without the cluster's, as in "md-0"; empty for a template
	Paused          bool   // by the annotation
	EtcdReady       bool   // a Machine is a healthy member
	Provisioned     bool   // a Machine has its provider ID
	Deleting        bool
}

// The groups that are not workers.
const (
	Etcd         = "etcd"
	ControlPlane = "control-plane"
)

type eventLog struct {
	mu     sync.Mutex
	events []Event
}

// Log returns the changes to the cluster's groups, their Machines and machine
// templates, and the Nodes of its pool, from their creation on, in the order
// that they were stored. It is fed by watches, so it may trail the API server by a moment.
func (c *Cluster) Log() []Event {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return slices.SortedFunc(slices.Values(c.log.events), func(a, b Event) int {
		return cmp.Compare(a.ResourceVersion, b.ResourceVersion)
	})
}

func (c *Cluster) record(informers dynamicinformer.DynamicSharedInformerFactory) error {
	handler := onChange(func(change watch.EventType, obj any) {
		switch obj := obj.(type) {
		case *unstructured.Unstructured:
			if c.owns(obj) {
				c.log.add(obj, Event{Type: change, Kind: obj.GetKind(), Version: specVersion(obj), Group: c.groupOf(obj), Provisioned: providerID(obj) != ""})
			}
		case *corev1.Node:
			if pool := obj.Labels[poolLabel]; pool != "" {
				c.log.add(obj, Event{Type: change, Kind: "Node", Group: c.shorten(pool)})
			}
		}
	})
	for _, resource := range []schema.GroupVersionResource{etcdClusters, controlPlanes, machineDeployments, machinePools, machines, machineTemplates} {
		if _, err := informers.ForResource(resource).Informer().AddEventHandler(handler); err != nil {
			return err
		}
	}
	_, err := c.workload.informers.Core().V1().Nodes().Informer().AddEventHandler(handler)
	return err
}

func (c *Cluster) groupOf(obj *unstructured.Unstructured) string {
	labels := obj.GetLabels()
	switch {
	case obj.GetKind() == "DockerMachineTemplate":
		return ""
	case isControlPlane(obj):
		return ControlPlane
	}
	return cmp.Or(labels["topology.cluster.x-k8s.io/deployment-name"],
		c.shorten(cmp.Or(labels["cluster.x-k8s.io/etcd-cluster"], labels["cluster.x-k8s.io/deployment-name"], obj.GetName())))
}

func (c *Cluster) shorten(name string) string { return strings.TrimPrefix(name, c.spec.Name+"-") }

// add completes the event from the object's metadata.
func (l *eventLog) add(obj metav1.Object, e Event) {
	revision, err := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	if err != nil {
		panic(err) // The rig's own etcd issued it.
	}
	e.Name, e.ResourceVersion, e.Generation = obj.GetName(), revision, obj.GetGeneration()
	e.At, e.Deleting = time.Now(), obj.GetDeletionTimestamp() != nil
	_, e.Paused = obj.GetAnnotations()["cluster.x-k8s.io/paused"]
	_, e.EtcdReady = obj.GetLabels()["cluster.x-k8s.io/etcd-ready"]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, e)
}

func onChange(f func(change watch.EventType, obj any)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { f(watch.Added, obj) },
		UpdateFunc: func(_, obj any) { f(watch.Modified, obj) },
		DeleteFunc: func(obj any) { f(watch.Deleted, obj) },
	}
}
