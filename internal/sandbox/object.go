package sandbox

import (
	"cmp"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	labelCluster      = "cluster.x-k8s.io/cluster-name"
	labelControlPlane = "cluster.x-k8s.io/control-plane"
	labelDeployment   = "cluster.x-k8s.io/deployment-name"
	labelSet          = "cluster.x-k8s.io/set-name"
	labelNodeRole     = "node-role.kubernetes.io/control-plane"

	annotationPaused    = "cluster.x-k8s.io/paused"
	annotationMachine   = "cluster.x-k8s.io/machine"
	annotationTemplate  = "cluster.x-k8s.io/cloned-from-name"
	annotationEndpoints = "controlplane.cluster.x-k8s.io/etcd-endpoints"
	annotationPool      = "cluster.x-k8s.io/owner-name" // on a MachinePool's Nodes
)

// object holds the fields that the simulation reads or writes, of every kind and both API
// versions. Zero fields are not encoded, so a partly filled object is also a merge patch.
type object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   spec              `json:"spec,omitzero"`
	Status status            `json:"status,omitzero"`
	Data   map[string][]byte `json:"data,omitzero"` // Secret

	// Event
	Type     string     `json:"type,omitzero"`
	Involved *reference `json:"involvedObject,omitzero"`
}

type spec struct {
	ClusterName string                `json:"clusterName,omitzero"`
	Version     string                `json:"version,omitzero"`
	Replicas    *int                  `json:"replicas,omitzero"`
	Paused      bool                  `json:"paused,omitzero"`
	Selector    *metav1.LabelSelector `json:"selector,omitzero"`
	Template    *template             `json:"template,omitzero"`

	// Cluster
	ControlPlaneRef *reference `json:"controlPlaneRef,omitzero"`
	EtcdRef         *reference `json:"managedExternalEtcdRef,omitzero"`
	Topology        *topology  `json:"topology,omitzero"`

	MachineTemplate   *controlPlaneTemplate `json:"machineTemplate,omitzero"`   // KubeadmControlPlane
	Kubeadm           kubeadmConfig         `json:"kubeadmConfigSpec,omitzero"` // KubeadmControlPlane
	Etcdadm           etcdadmConfig         `json:"etcdadmConfigSpec,omitzero"` // EtcdadmCluster
	InfrastructureRef *reference            `json:"infrastructureRef,omitzero"` // Machine
	Unschedulable     bool                  `json:"unschedulable,omitzero"`     // Node
	ProviderID        string                `json:"providerID,omitzero"`        // Machine and Node
	NodeName          string                `json:"nodeName,omitzero"`          // Pod and VolumeAttachment
}

type template struct {
	Meta templateMeta `json:"metadata,omitzero"`
	Spec templateSpec `json:"spec"`
}

type templateMeta struct {
	Labels map[string]string `json:"labels"`
}

type controlPlaneTemplate struct {
	InfrastructureRef reference    `json:"infrastructureRef,omitzero"` // v1beta1
	Spec              templateSpec `json:"spec,omitzero"`              // v1beta2
}

type templateSpec struct {
	ClusterName       string      `json:"clusterName,omitzero"`
	Version           string      `json:"version,omitzero"`
	InfrastructureRef reference   `json:"infrastructureRef,omitzero"`
	Containers        []container `json:"containers,omitzero"`

	// Each provider has its own name for a machine's image.
	AMI              ami             `json:"ami,omitzero"`
	Template         json.RawMessage `json:"template,omitzero"`
	CustomImage      string          `json:"customImage,omitzero"`
	Image            json.RawMessage `json:"image,omitzero"`
	TemplateOverride string          `json:"templateOverride,omitzero"`
}

type ami struct {
	ID string `json:"id"`
}

type container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

type reference struct {
	APIVersion string    `json:"apiVersion,omitzero"` // v1beta1
	Namespace  string    `json:"namespace,omitzero"`  // v1beta1
	APIGroup   string    `json:"apiGroup,omitzero"`   // v1beta2
	Kind       string    `json:"kind,omitzero"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid,omitzero"` // in an Event
}

type status struct {
	ObservedGeneration int64       `json:"observedGeneration,omitzero"`
	Phase              string      `json:"phase,omitzero"`
	Conditions         []condition `json:"conditions,omitzero"`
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
	NodeRefs  []reference `json:"nodeRefs,omitzero"`  // MachinePool

	// Machine and Node
	NodeRef   *reference    `json:"nodeRef,omitzero"`
	NodeInfo  nodeInfo      `json:"nodeInfo,omitzero"`
	Addresses []nodeAddress `json:"addresses,omitzero"`

	// DaemonSet
	DesiredNumberScheduled int `json:"desiredNumberScheduled,omitzero"`
	CurrentNumberScheduled int `json:"currentNumberScheduled,omitzero"`
	UpdatedNumberScheduled int `json:"updatedNumberScheduled,omitzero"`
	NumberReady            int `json:"numberReady,omitzero"`
	NumberAvailable        int `json:"numberAvailable,omitzero"`
	NumberUnavailable      int `json:"numberUnavailable,omitzero"`
}

type nodeInfo struct {
	KubeletVersion string `json:"kubeletVersion"`
}

type nodeAddress struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

type key struct{ kind, namespace, name string }

func (o *object) key() key { return key{storedKind(o.GroupVersionKind()), o.Namespace, o.Name} }

// decode reads only the metadata of a machine config, whose spec uses these names for other things.
func (o *object) decode(kind string, raw []byte) error {
	if !isMachineConfig(kind) {
		return json.Unmarshal(raw, o)
	}
	var partial metav1.PartialObjectMetadata
	err := json.Unmarshal(raw, &partial)
	o.TypeMeta, o.ObjectMeta = partial.TypeMeta, partial.ObjectMeta
	return err
}

func isMachineConfig(kind string) bool { return strings.HasSuffix(kind, "MachineConfig") }

// cluster names the Cluster that the object is or belongs to, if any.
func (o *object) cluster() string {
	if o.Kind == kindCluster {
		return o.Name
	}
	return cmp.Or(o.Labels[labelCluster], o.Spec.ClusterName)
}

func (o *object) deleting() bool { return o.DeletionTimestamp != nil }

// asOwner returns the ownerReferences of an object that o controls.
func (o *object) asOwner() []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(o, o.GroupVersionKind())}
}

func encode[T any](v T) []byte { return must(json.Marshal(v)) }

// must is for errors that only a bug in this package, or in its caller's arguments, can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic("sandbox: " + err.Error())
	}
	return v
}
