package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pods is the resource of [Pod].
var Pods = corev1.SchemeGroupVersion.WithResource("pods")

// Pod holds the fields of a pod that tell how a drain treats it, and why it is not running.
type Pod struct {
	Meta struct {
		Namespace   string                  `json:"namespace"`
		Name        string                  `json:"name"`
		Labels      map[string]string       `json:"labels"`
		Owners      []metav1.OwnerReference `json:"ownerReferences"`
		Finalizers  []string                `json:"finalizers"`
		Deleted     *metav1.Time            `json:"deletionTimestamp"` // the end of its grace period
		Annotations struct {
			Mirror *string `json:"kubernetes.io/config.mirror"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		NodeName string `json:"nodeName"`
		Volumes  []struct {
			Name     string `json:"name"`
			EmptyDir *struct {
				Medium string `json:"medium"` // empty for the Node's disk
			} `json:"emptyDir"`
			HostPath *corev1.HostPathVolumeSource `json:"hostPath"`
		} `json:"volumes"`
		Containers []struct {
			Mounts []struct {
				Name     string `json:"name"`
				ReadOnly bool   `json:"readOnly"`
			} `json:"volumeMounts"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase `json:"phase"`
		Conditions     Conditions      `json:"conditions"`
		InitContainers []Container     `json:"initContainerStatuses"`
		Containers     []Container     `json:"containerStatuses"`
	} `json:"status"`
}

// Container is the status of one of a pod's containers.
type Container struct {
	Name      string         `json:"name"`
	Image     string         `json:"image"`
	Restarts  int            `json:"restartCount"`
	State     containerState `json:"state"`
	LastState containerState `json:"lastState"`
}

type containerState struct {
	Waiting    corev1.ContainerStateWaiting     `json:"waiting"`
	Terminated *corev1.ContainerStateTerminated `json:"terminated"`
}

func (p Pod) String() string { return p.Meta.Namespace + "/" + p.Meta.Name }

// Controller returns the owner that would start the pod again, or the zero reference.
func (p Pod) Controller() metav1.OwnerReference {
	if i := slices.IndexFunc(p.Meta.Owners, func(o metav1.OwnerReference) bool { return o.Controller != nil && *o.Controller }); i >= 0 {
		return p.Meta.Owners[i]
	}
	return metav1.OwnerReference{}
}

// Finished reports whether the pod has succeeded or failed.
func (p Pod) Finished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// Evictable reports whether the pod is scheduled, and is neither a mirror pod nor a DaemonSet's.
func (p Pod) Evictable() bool {
	return p.Spec.NodeName != "" && p.Meta.Annotations.Mirror == nil && p.Controller().Kind != "DaemonSet"
}

// EvictedByDrain reports whether a drain evicts the pod. Cluster API has a label that exempts a pod.
func (p Pod) EvictedByDrain() bool {
	exemption := p.Meta.Labels["cluster.x-k8s.io/drain"]
	return p.Evictable() && exemption != "skip" && exemption != "wait-completed"
}

// SubjectToPDB reports whether a PDB can block the pod's eviction.
// The API server checks no PDB for a pod that is pending, finished or terminating.
func (p Pod) SubjectToPDB() bool {
	return p.EvictedByDrain() && p.Status.Phase != corev1.PodPending && !p.Finished() && p.Meta.Deleted == nil
}

func (p Pod) ready() bool { return p.Status.Conditions.Get("Ready").Status == True }
