package kube

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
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

// Unfinished says why the workload has not rolled out, or returns "". It allows for excused missing pods, such as those on Nodes that are down.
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
	Template struct {
		Spec struct {
			Containers []struct {
				Image string `json:"image"`
			} `json:"containers"`
		} `json:"spec"`
	} `json:"template"`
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
	return Workload{DaemonSet, ds.Meta, ds.Spec.image(), s.ObservedGeneration, s.Desired, s.Desired, s.Updated, min(s.Ready, s.Available)}
}

func (s workloadSpec) image() string {
	if len(s.Template.Spec.Containers) == 0 {
		return ""
	}
	return display.Sanitize(s.Template.Spec.Containers[0].Image)
}

// Workloads returns the DaemonSet or the Deployment of that name, if there is one. It lists, so it needs no permission to get.
func (c *Client) Workloads(ctx context.Context, kind, namespace, name string) (found []Workload, err error) {
	if kind == DaemonSet {
		err = Each(ctx, c, Query{Resource: daemonSetsQuery.Resource, Namespace: namespace, Name: name}, func(ds daemonSet) {
			found = append(found, ds.workload())
		})
		return found, err
	}
	err = Each(ctx, c, Query{Resource: deployments, Namespace: namespace, Name: name}, func(d deployment) {
		s := d.Status
		found = append(found, Workload{kind, d.Meta, d.Spec.image(), s.ObservedGeneration, d.Spec.Replicas, s.Replicas, s.Updated, s.Available})
	})
	return found, err
}

// Utilities reports on the Deployments of each namespace, in the order given.
// The lists run concurrently, so one that hangs does not delay the others.
func (i Inspector) Utilities(ctx context.Context, t fleet.Target, namespaces []string) []fleet.Utility {
	if len(namespaces) == 0 {
		return nil
	}
	c, err := i.For(t)
	utilities := make([]fleet.Utility, len(namespaces))
	var lists safely.Group
	for n, namespace := range namespaces {
		if err != nil {
			utilities[n] = fleet.Utility{Namespace: namespace, Problem: fault.MessageOf(err)}
		} else {
			lists.Go(func() { utilities[n] = c.utility(ctx, namespace) })
		}
	}
	if lists.Wait(); err == nil {
		c.Close()
	}
	return utilities
}

func (c *Client) utility(ctx context.Context, namespace string) fleet.Utility {
	found, err := List[deployment](ctx, c, Query{Resource: deployments, Namespace: namespace})
	if err != nil {
		return fleet.Utility{Namespace: namespace, Problem: fault.MessageOf(err)}
	}
	u := fleet.Utility{Namespace: namespace, Deployments: len(found)}
	for _, d := range found {
		// A Deployment that is scaled to zero serves nobody, so it counts as down.
		if wanted := d.Spec.Replicas; wanted == 0 || d.Status.Available < wanted {
			u.NotReady = append(u.NotReady, fmt.Sprintf("%s (%d of %s)", display.Sanitize(d.Meta.Name), d.Status.Available, display.Count(wanted, "pod")))
			u.Lacking += max(wanted-d.Status.Available, 0)
			if wanted == 0 || d.Status.Available == 0 {
				u.Down++
			}
		}
	}
	slices.Sort(u.NotReady)
	return u
}
