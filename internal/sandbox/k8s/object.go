// Package k8s defines the Kubernetes objects that the simulators read and write.
package k8s

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Object holds the fields that the simulation reads or writes, of every kind and both API
// versions. Zero fields are not encoded, so a partly filled object is also a merge patch.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec              `json:"spec,omitzero"`
	Status Status            `json:"status,omitzero"`
	Data   map[string][]byte `json:"data,omitzero"` // Secret

	// Event, and a Secret has a type too
	Type     string     `json:"type,omitzero"`
	Involved *Reference `json:"involvedObject,omitzero"`
}

// Spec holds the spec fields of every kind.
type Spec struct {
	ClusterName string                `json:"clusterName,omitzero"`
	Version     string                `json:"version,omitzero"`
	Replicas    *int                  `json:"replicas,omitzero"`
	Paused      bool                  `json:"paused,omitzero"`
	Selector    *metav1.LabelSelector `json:"selector,omitzero"`
	Template    *Template             `json:"template,omitzero"`

	// Cluster
	ControlPlaneRef *Reference `json:"controlPlaneRef,omitzero"`
	EtcdRef         *Reference `json:"managedExternalEtcdRef,omitzero"`
	Topology        *Topology  `json:"topology,omitzero"`

	MachineTemplate   *ControlPlaneTemplate `json:"machineTemplate,omitzero"`        // KubeadmControlPlane
	Kubeadm           kubeadmConfig         `json:"kubeadmConfigSpec,omitzero"`      // KubeadmControlPlane
	Etcdadm           json.RawMessage       `json:"etcdadmConfigSpec,omitzero"`      // EtcdadmCluster
	EtcdTemplate      Reference             `json:"infrastructureTemplate,omitzero"` // EtcdadmCluster
	InfrastructureRef *Reference            `json:"infrastructureRef,omitzero"`      // Machine
	Unschedulable     bool                  `json:"unschedulable,omitzero"`          // Node
	ProviderID        string                `json:"providerID,omitzero"`             // Machine and Node
	NodeName          string                `json:"nodeName,omitzero"`               // Pod and VolumeAttachment
}

// Template is a template for machines or pods.
type Template struct {
	Meta metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec TemplateSpec      `json:"spec"`
}

// ControlPlaneTemplate is a KubeadmControlPlane's machineTemplate.
type ControlPlaneTemplate struct {
	InfrastructureRef Reference    `json:"infrastructureRef,omitzero"` // v1beta1
	Spec              TemplateSpec `json:"spec,omitzero"`              // v1beta2
}

// TemplateSpec is the spec of a Machine, an infrastructure machine or a pod.
type TemplateSpec struct {
	ClusterName       string      `json:"clusterName,omitzero"`
	Version           string      `json:"version,omitzero"`
	InfrastructureRef Reference   `json:"infrastructureRef,omitzero"`
	Containers        []Container `json:"containers,omitzero"`

	// Each provider has its own name for a machine's image.
	AMI              AMI             `json:"ami,omitzero"`
	Template         json.RawMessage `json:"template,omitzero"`
	CustomImage      string          `json:"customImage,omitzero"`
	Image            json.RawMessage `json:"image,omitzero"`
	TemplateOverride string          `json:"templateOverride,omitzero"`
}

// AMI is an AWSMachineTemplate's image.
type AMI struct {
	ID string `json:"id"`
}

// Container is a pod's container.
type Container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// Reference points to another object.
type Reference struct {
	APIVersion string    `json:"apiVersion,omitzero"` // v1beta1
	Namespace  string    `json:"namespace,omitzero"`  // v1beta1
	APIGroup   string    `json:"apiGroup,omitzero"`   // v1beta2
	Kind       string    `json:"kind,omitzero"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid,omitzero"` // in an Event
}

// Status holds the status fields of every kind.
type Status struct {
	ObservedGeneration int64       `json:"observedGeneration,omitzero"`
	Phase              string      `json:"phase,omitzero"`
	Conditions         []Condition `json:"conditions,omitzero"`
	Version            string      `json:"version,omitzero"`

	// v1beta1 omits a count of zero; in v1beta2 an absent count means "not reported".
	Replicas            *int `json:"replicas,omitzero"`
	ReadyReplicas       *int `json:"readyReplicas,omitzero"`
	AvailableReplicas   *int `json:"availableReplicas,omitzero"`
	UpToDateReplicas    *int `json:"upToDateReplicas,omitzero"`
	UpdatedReplicas     int  `json:"updatedReplicas,omitzero"`
	UnavailableReplicas int  `json:"unavailableReplicas,omitzero"`

	Ready             bool `json:"ready,omitzero"`             // v1beta1 KubeadmControlPlane
	ControlPlaneReady bool `json:"controlPlaneReady,omitzero"` // v1beta1 Cluster

	Endpoints string      `json:"endpoints,omitzero"` // EtcdadmCluster
	NodeRefs  []Reference `json:"nodeRefs,omitzero"`  // MachinePool

	// Machine and Node
	NodeRef   *Reference    `json:"nodeRef,omitzero"`
	NodeInfo  NodeInfo      `json:"nodeInfo,omitzero"`
	Addresses []NodeAddress `json:"addresses,omitzero"`

	// DaemonSet
	DesiredNumberScheduled int `json:"desiredNumberScheduled,omitzero"`
	CurrentNumberScheduled int `json:"currentNumberScheduled,omitzero"`
	UpdatedNumberScheduled int `json:"updatedNumberScheduled,omitzero"`
	NumberReady            int `json:"numberReady,omitzero"`
	NumberAvailable        int `json:"numberAvailable,omitzero"`
	NumberUnavailable      int `json:"numberUnavailable,omitzero"`
}

// NodeInfo is what a kubelet reports about itself.
type NodeInfo struct {
	KubeletVersion string `json:"kubeletVersion"`
	OSImage        string `json:"osImage,omitzero"`
	KernelVersion  string `json:"kernelVersion,omitzero"`
	Runtime        string `json:"containerRuntimeVersion,omitzero"`
	Architecture   string `json:"architecture,omitzero"`
}

// NodeAddress is one of a Node's addresses.
type NodeAddress struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

type kubeadmConfig struct {
	Cluster struct {
		Etcd struct {
			External struct {
				Endpoints []string `json:"endpoints"`
			} `json:"external"`
		} `json:"etcd"`
	} `json:"clusterConfiguration"`
}

// Topology is a Cluster's managed topology.
type Topology struct {
	Class        string             `json:"class,omitzero"`    // v1beta1
	ClassRef     Reference          `json:"classRef,omitzero"` // v1beta2
	Version      string             `json:"version"`
	Variables    []TopologyVariable `json:"variables,omitzero"`
	ControlPlane TopologyGroup      `json:"controlPlane,omitzero"`
	Workers      struct {
		Deployments []TopologyGroup `json:"machineDeployments,omitzero"`
		Pools       []TopologyGroup `json:"machinePools,omitzero"`
	} `json:"workers,omitzero"`
}

// TopologyVariable sets a variable of the ClusterClass.
type TopologyVariable struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// TopologyGroup is a topology's entry for the control plane or a worker group.
type TopologyGroup struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Class    string `json:"class,omitzero"`
	Pool     string `json:"name,omitzero"`
	Replicas *int   `json:"replicas,omitzero"`
}

// Image returns the variable "image", or "" if that is not a string.
func (t *Topology) Image() (image string) {
	for _, v := range t.Variables {
		if v.Name == "image" && json.Unmarshal(v.Value, &image) == nil {
			break
		}
	}
	return image
}

// Condition is a status condition. Unlike metav1.Condition, it omits an empty reason or message.
type Condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason,omitzero"`
	Message            string                 `json:"message,omitzero"`
	ObservedGeneration int64                  `json:"observedGeneration,omitzero"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime,omitzero"`
}

// NewCondition makes a condition, with the reason that suits its status.
func NewCondition(name string, holds bool, reasonIfTrue, reasonIfFalse string) Condition {
	if holds {
		return Condition{Type: name, Status: metav1.ConditionTrue, Reason: reasonIfTrue}
	}
	return Condition{Type: name, Status: metav1.ConditionFalse, Reason: reasonIfFalse}
}

// SimpleCondition makes a condition whose reason is its name, prefixed with "Not" if it is false.
func SimpleCondition(name string, holds bool) Condition {
	return NewCondition(name, holds, name, "Not"+name)
}

// WithMessage returns the condition with a message.
func (c Condition) WithMessage(message string) Condition {
	c.Message = message
	return c
}

// Condition returns the zero condition if there is none of that name.
func (s Status) Condition(name string) Condition {
	if i := slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == name }); i >= 0 {
		return s.Conditions[i]
	}
	return Condition{}
}

// IsTrue reports whether the named condition is True.
func (s Status) IsTrue(name string) bool { return s.Condition(name).Status == metav1.ConditionTrue }

// WithTransitionTimes sets each condition's lastTransitionTime. A condition whose status is unchanged keeps its previous time.
func (s Status) WithTransitionTimes(previous Status) Status {
	s.Conditions = slices.Clone(s.Conditions)
	for i, c := range s.Conditions {
		s.Conditions[i].LastTransitionTime = metav1.Now()
		if was := previous.Condition(c.Type); was.Status == c.Status {
			s.Conditions[i].LastTransitionTime = was.LastTransitionTime
		}
	}
	return s
}
