package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/display"
)

// The kinds of workload.
const (
	DaemonSet  = "DaemonSet"
	Deployment = "Deployment"
)

// Workload is how far a DaemonSet or a Deployment has rolled out.
type Workload struct {
	Kind  string
	Meta  Meta
	Image string // of its first container

	Observed                       int64
	Want, Have, Updated, Available int
}

func (w Workload) String() string { return w.Kind + " " + w.Meta.Namespace + "/" + w.Meta.Name }

// Unfinished says why the workload has not rolled out, or returns "" if it has. So many of its pods are excused, as those on Nodes that are down.
func (w Workload) Unfinished(excused int) string {
	switch {
	case w.Observed != w.Meta.Generation:
		return fmt.Sprintf("%s has not observed generation %d", w, w.Meta.Generation)
	case w.Updated < w.Want-excused || w.Have > w.Want:
		return fmt.Sprintf("%s has %d of %d pods up to date", w, w.Updated, max(w.Want, w.Have))
	case w.Available < w.Want-excused:
		return fmt.Sprintf("%s has %d of %d pods ready", w, w.Available, w.Want)
	}
	return ""
}

type workloadSpec struct {
	Replicas int                  `json:"replicas"` // of a Deployment
	Selector metav1.LabelSelector `json:"selector"`
	Template podSpec              `json:"template"`
}

type daemonSet struct {
	Meta   Meta         `json:"metadata"`
	Spec   workloadSpec `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Desired            int   `json:"desiredNumberScheduled"`
		Updated            int   `json:"updatedNumberScheduled"`
		Ready              int   `json:"numberReady"`
		Available          int   `json:"numberAvailable"`
	} `json:"status"`
}

type deployment struct {
	Meta   Meta         `json:"metadata"`
	Spec   workloadSpec `json:"spec"`
	Status struct {
		ObservedGeneration int64      `json:"observedGeneration"`
		Replicas           int        `json:"replicas"`
		Updated            int        `json:"updatedReplicas"`
		Available          int        `json:"availableReplicas"`
		Conditions         Conditions `json:"conditions"`
	} `json:"status"`
}

func (ds daemonSet) String() string { return ds.workload().String() }

func (ds daemonSet) workload() Workload {
	s := ds.Status
	return Workload{DaemonSet, ds.Meta, ds.Spec.Template.image(), s.ObservedGeneration, s.Desired, s.Desired, s.Updated, min(s.Ready, s.Available)}
}

type podSpec struct {
	Spec struct {
		Containers []struct {
			Image string `json:"image"`
		} `json:"containers"`
	} `json:"spec"`
}

func (p podSpec) image() string {
	if len(p.Spec.Containers) == 0 {
		return ""
	}
	return display.Sanitize(p.Spec.Containers[0].Image)
}

// Workloads returns the DaemonSet or the Deployment of that name, if there is one. It lists, so it needs no right to get.
func (c *Client) Workloads(ctx context.Context, kind, namespace, name string) (found []Workload, err error) {
	if kind == DaemonSet {
		err = Each(ctx, c, Query{Resource: daemonSetsQuery.Resource, Namespace: namespace, Name: name}, func(ds daemonSet) {
			found = append(found, ds.workload())
		})
		return found, err
	}
	err = Each(ctx, c, Query{Resource: deployments, Namespace: namespace, Name: name}, func(d deployment) {
		s := d.Status
		found = append(found, Workload{kind, d.Meta, d.Spec.Template.image(), s.ObservedGeneration, d.Spec.Replicas, s.Replicas, s.Updated, s.Available})
	})
	return found, err
}
