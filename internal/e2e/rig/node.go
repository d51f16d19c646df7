//go:build e2e

package rig

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// node is a simulated machine as its kubelet would describe it.
type node struct {
	name, providerID, version string
	controlPlane              bool
	pool                      string // the MachinePool that it is in, if any
}

func (n node) object() *corev1.Node {
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, LastHeartbeatTime: now, LastTransitionTime: now}
	}
	obj := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name},
		Spec:       corev1.NodeSpec{ProviderID: n.providerID},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: n.version},
			Conditions: []corev1.NodeCondition{
				condition(corev1.NodeReady, corev1.ConditionTrue),
				condition(corev1.NodeMemoryPressure, corev1.ConditionFalse),
				condition(corev1.NodeDiskPressure, corev1.ConditionFalse),
				condition(corev1.NodePIDPressure, corev1.ConditionFalse),
			},
		},
	}
	if n.pool != "" {
		obj.Labels = map[string]string{poolLabel: n.pool}
	}
	if n.controlPlane {
		obj.Labels = map[string]string{controlPlaneRole: ""}
		obj.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	}
	return obj
}

// staticPods are the mirror pods by which the control plane controller judges
// a machine's health. There is none for etcd, which is external.
func (n node) staticPods() []*corev1.Pod {
	if !n.controlPlane {
		return nil
	}
	var pods []*corev1.Pod
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		pods = append(pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:        component + "-" + n.name,
				Labels:      map[string]string{"tier": "control-plane", "component": component},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: component},
			},
			Spec: corev1.PodSpec{
				NodeName:   n.name,
				Containers: []corev1.Container{{Name: component, Image: "registry.k8s.io/" + component + ":" + n.version}},
			},
		})
	}
	return pods
}
