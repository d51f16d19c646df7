package anywhere

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
)

const (
	kindDeployment = "MachineDeployment"
	kindMachine    = "Machine"
	kindEtcd       = "EtcdadmCluster"

	infrastructureGroup = "infrastructure.cluster.x-k8s.io"

	labelHealthy = "cluster.x-k8s.io/etcd-ready"

	annotationPaused    = "cluster.x-k8s.io/paused"
	annotationSkipPause = "cluster.x-k8s.io/skip-pause-cp-managed-etcd"
	annotationUpgrading = "etcdcluster.cluster.x-k8s.io/upgrading"
	annotationComplete  = "controlplane.cluster.x-k8s.io/upgrade-complete"
)

// object holds what the simulator reads of Cluster API's objects and etcdadm's, in both versions.
type object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Paused   bool
		Version  string
		Replicas int
		Template struct{ Spec machineSpec } // MachineDeployment

		// KubeadmControlPlane
		MachineTemplate struct {
			InfrastructureRef reference   // v1beta1
			Spec              machineSpec // v1beta2
		}
		KubeadmConfigSpec struct {
			ClusterConfiguration struct {
				Etcd struct{ External struct{ Endpoints []string } }
			}
		}

		// EtcdadmCluster
		EtcdadmConfigSpec      json.RawMessage
		InfrastructureTemplate reference
	}
	Status struct {
		ObservedGeneration int64
		Conditions         conditions
		Version, Endpoints string
		Ready              bool

		Replicas, ReadyReplicas, UpdatedReplicas, UpToDateReplicas int
	}
}

type machineSpec struct {
	Version           string
	InfrastructureRef reference
}

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (o *object) has(annotation string) bool { return metav1.HasAnnotation(o.ObjectMeta, annotation) }

func (o *object) paused() bool { return o.Spec.Paused || o.has(annotationPaused) }

func (o *object) observed() bool { return o.Status.ObservedGeneration == o.Generation }

func (o *object) version() string { return cmp.Or(o.Spec.Version, o.Spec.Template.Spec.Version) }

func (o *object) template() reference {
	s := o.Spec
	return cmp.Or(s.InfrastructureTemplate, s.MachineTemplate.InfrastructureRef, s.MachineTemplate.Spec.InfrastructureRef, s.Template.Spec.InfrastructureRef)
}

// countsComplete reports whether the replica counts of a control plane or a MachineDeployment look complete.
func (o *object) countsComplete() bool {
	st, want := o.Status, o.Spec.Replicas
	return o.observed() && st.Replicas == want && st.ReadyReplicas == want && max(st.UpdatedReplicas, st.UpToDateReplicas) == want
}

type conditions []k8s.Condition

func (cs conditions) index(name string) int {
	return slices.IndexFunc(cs, func(c k8s.Condition) bool { return c.Type == name })
}

func (cs conditions) isTrue(name string) bool { return k8s.Status{Conditions: cs}.IsTrue(name) }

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
