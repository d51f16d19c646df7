package anywhere

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"slipway/internal/sandbox/k8s"
)

const (
	kindDeployment = "MachineDeployment"
	kindMachine    = "Machine"
	kindEtcd       = "EtcdadmCluster"

	infrastructureGroup = "infrastructure.cluster.x-k8s.io"

	labelHealthy = "cluster.x-k8s.io/etcd-ready"

	annotationSkipPause = "cluster.x-k8s.io/skip-pause-cp-managed-etcd"
	annotationUpgrading = "etcdcluster.cluster.x-k8s.io/upgrading"
	annotationComplete  = "controlplane.cluster.x-k8s.io/upgrade-complete"
)

// object is one of Cluster API's objects or etcdadm's.
type object struct{ k8s.Object }

func (o *object) has(annotation string) bool { return metav1.HasAnnotation(o.ObjectMeta, annotation) }

func (o *object) observed() bool { return o.Status.ObservedGeneration == o.Generation }

// countsComplete reports whether the replica counts of a control plane or a MachineDeployment look complete.
func (o *object) countsComplete() bool {
	st, want := o.Status, o.Replicas()
	updated := max(st.UpdatedReplicas, ptr.Deref(st.UpToDateReplicas, 0))
	return o.observed() && ptr.Deref(st.Replicas, 0) == want && ptr.Deref(st.ReadyReplicas, 0) == want && updated == want
}

type conditions []k8s.Condition

func (cs conditions) index(name string) int {
	return slices.IndexFunc(cs, func(c k8s.Condition) bool { return c.Type == name })
}

// set makes a condition False with that reason, or True if reason is "".
func (cs *conditions) set(name, reason string) {
	c := k8s.NewCondition(name, reason == "", "", reason)
	c.LastTransitionTime = metav1.Now()
	switch i := cs.index(name); {
	case i < 0:
		*cs = append(*cs, c)
	case (*cs)[i].Status == c.Status:
		(*cs)[i].Reason = reason
	default:
		(*cs)[i] = c
	}
}

// unless returns reason if holds is false, and otherwise "".
func unless(holds bool, reason string) string {
	if holds {
		return ""
	}
	return reason
}
