// Package capi is the Cluster API driver. It finds the clusters of a management
// cluster, plans their upgrades, and decides when a roll is over.
//
// It reads v1beta1 and v1beta2 into the same small structs, and writes only by
// patch: a typed update would drop the fields of other versions and forks.
package capi

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kube"
)

const (
	clusterNameLabel  = "cluster.x-k8s.io/cluster-name"
	controlPlaneLabel = "cluster.x-k8s.io/control-plane"
	deploymentLabel   = "cluster.x-k8s.io/deployment-name"
	pausedAnnotation  = "cluster.x-k8s.io/paused"

	deploymentKind = "MachineDeployment"
	poolKind       = "MachinePool"

	// ownAnnotationValue is the value of the annotations that Slipway sets, so that it removes no one else's.
	ownAnnotationValue = "slipway"
)

// ref points at another object: by apiVersion in v1beta1, and by apiGroup in v1beta2.
type ref struct {
	APIVersion string `json:"apiVersion"`
	APIGroup   string `json:"apiGroup"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"` // set only where it may differ from the referrer's
	Name       string `json:"name"`
}

func (r ref) group() string {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	return cmp.Or(r.APIGroup, group)
}

type cluster struct {
	APIVersion string    `json:"apiVersion"`
	Meta       kube.Meta `json:"metadata"`
	Spec       struct {
		Paused       bool          `json:"paused"`
		ControlPlane ref           `json:"controlPlaneRef"`
		ManagedEtcd  ref           `json:"managedExternalEtcdRef"`
		Topology     *topologySpec `json:"topology"`
	} `json:"spec"`
	// A Cluster reports a ready control plane throughout a roll, so its status is read only for a topology's failure.
	Status struct {
		Conditions kube.Conditions `json:"conditions"`
	} `json:"status"`
}

type machineSpec struct {
	Version        string `json:"version"`
	ProviderID     string `json:"providerID"` // of a Machine, once it is provisioned
	Infrastructure ref    `json:"infrastructureRef"`
	Bootstrap      struct {
		Config ref    `json:"configRef"`
		Secret string `json:"dataSecretName"`
	} `json:"bootstrap"`
}

// sameMachines reports whether a change from one spec to the other would replace no machine.
func (s machineSpec) sameMachines(other machineSpec) bool {
	return s.Version == other.Version &&
		s.Infrastructure.Name == other.Infrastructure.Name &&
		s.Bootstrap.Config.Name == other.Bootstrap.Config.Name
}

type machineTemplate struct {
	Spec machineSpec `json:"spec"`
}

type strategy struct {
	Type string `json:"type"`
}

// groupStatus is the status of a control plane or a group of workers.
type groupStatus struct {
	ObservedGeneration int64           `json:"observedGeneration"`
	Replicas           int             `json:"replicas"`
	Ready              int             `json:"readyReplicas"`
	Available          *int            `json:"availableReplicas"`   // a v1beta1 control plane has none
	Unavailable        int             `json:"unavailableReplicas"` // v1beta1
	Updated            int             `json:"updatedReplicas"`     // v1beta1
	UpToDate           int             `json:"upToDateReplicas"`    // v1beta2
	Version            string          `json:"version"`             // the control plane's oldest, spelled as its kubelet does since Cluster API 1.14
	Conditions         kube.Conditions `json:"conditions"`
	FailureMessage     string          `json:"failureMessage"`
	Nodes              []ref           `json:"nodeRefs"` // of a MachinePool
}

// controlPlane has the fields of every kind in providers.
type controlPlane struct {
	APIVersion string    `json:"apiVersion"`
	Meta       kube.Meta `json:"metadata"`
	Spec       struct {
		Replicas        int    `json:"replicas"`
		Version         string `json:"version"`
		MachineTemplate struct {
			Infrastructure ref         `json:"infrastructureRef"` // v1beta1
			Spec           machineSpec `json:"spec"`              // v1beta2
		} `json:"machineTemplate"`
		InfrastructureTemplate ref      `json:"infrastructureTemplate"` // Talos, and k3s in v1beta1
		Infrastructure         ref      `json:"infrastructureRef"`      // RKE2 in v1beta1, deprecated
		Strategy               strategy `json:"rolloutStrategy"`
		K3s                    k3sSpec  `json:"kthreesConfigSpec"`
		Kubeadm                struct {
			Cluster struct {
				Etcd struct {
					External struct {
						Endpoints []string `json:"endpoints"`
					} `json:"external"`
				} `json:"etcd"`
			} `json:"clusterConfiguration"`
		} `json:"kubeadmConfigSpec"`
	} `json:"spec"`
	Status groupStatus `json:"status"`
}

func (cp controlPlane) etcdEndpoints() []string {
	return cp.Spec.Kubeadm.Cluster.Etcd.External.Endpoints
}

// deployment is a MachineDeployment. A MachineSet and a MachinePool decode into the same struct.
type deployment struct {
	APIVersion string    `json:"apiVersion"`
	Meta       kube.Meta `json:"metadata"`
	Spec       struct {
		Replicas int             `json:"replicas"`
		Paused   bool            `json:"paused"`
		Template machineTemplate `json:"template"`
		Strategy strategy        `json:"strategy"` // v1beta1
		Rollout  struct {
			Strategy strategy `json:"strategy"`
		} `json:"rollout"` // v1beta2
	} `json:"spec"`
	Status groupStatus `json:"status"`
}

type (
	machineSet  = deployment
	machinePool = deployment
)

type machine struct {
	Meta   kube.Meta   `json:"metadata"`
	Spec   machineSpec `json:"spec"`
	Status struct {
		Node     ref `json:"nodeRef"`
		Deletion struct {
			VolumesSince metav1.Time `json:"waitForNodeVolumeDetachStartTime"` // set once its drain is over
		} `json:"deletion"`
		FailureMessage string          `json:"failureMessage"` // v1beta1
		NodeInfo       kube.NodeInfo   `json:"nodeInfo"`
		Conditions     kube.Conditions `json:"conditions"`
		Preview        struct {
			Conditions kube.Conditions `json:"conditions"`
		} `json:"v1beta2"` // v1beta1 carries the newer conditions here
	} `json:"status"`
}

func (m *machine) condition(kind string) kube.Condition {
	return cmp.Or(m.Status.Conditions.Get(kind), m.Status.Preview.Conditions.Get(kind))
}

// ownerName returns the name of the object's owner of that kind, or "".
func ownerName(meta kube.Meta, kind string) string {
	if i := slices.IndexFunc(meta.Owners, func(o kube.Owner) bool { return o.Kind == kind }); i >= 0 {
		return meta.Owners[i].Name
	}
	return ""
}

func hasKey(marks map[string]string, key string) bool {
	_, ok := marks[key]
	return ok
}
