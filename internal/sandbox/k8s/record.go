package k8s

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/sandbox/sim"
)

// Key identifies an object within one API server.
type Key struct{ Kind, Namespace, Name string }

// Key returns the object's key.
func (o *Object) Key() Key { return Key{StoredKind(o.GroupVersionKind()), o.Namespace, o.Name} }

// NodeKey returns the key of a Node.
func NodeKey(name string) Key { return Key{Kind: KindNode, Name: name} }

// UID derives a UID from the key, so that one manifest can refer to another before either is stored.
func (k Key) UID() types.UID {
	sum := sha256.Sum256(fmt.Append(nil, k))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

// Record is one revision of an object. It never changes once stored.
type Record struct {
	Object
	Revision uint64
	Raw      json.RawMessage // the whole object, including the fields that Object lacks
}

// Unstructured returns nil for a nil record.
func (r *Record) Unstructured() *unstructured.Unstructured {
	if r == nil {
		return nil
	}
	u := new(unstructured.Unstructured)
	return sim.Must(u, u.UnmarshalJSON(r.Raw))
}

// Manifest is an object that only clients read. Body is JSON for the fields that Object lacks, which keeps Object small.
type Manifest struct {
	Object
	Body string
}

// Encode merges Body into the object.
func (m Manifest) Encode() []byte {
	return sim.Must(jsonpatch.MergePatch(sim.Encode(m.Object), []byte(m.Body)))
}

// Decode parses an object. For a machine config it reads only the metadata, because that spec uses Spec's field names with other types.
func (o *Object) Decode(kind string, raw []byte) error {
	if !IsMachineConfig(kind) {
		return json.Unmarshal(raw, o)
	}
	var partial metav1.PartialObjectMetadata
	err := json.Unmarshal(raw, &partial)
	o.TypeMeta, o.ObjectMeta = partial.TypeMeta, partial.ObjectMeta
	return err
}

// ClusterName names the Cluster that the object is or belongs to, if any.
func (o *Object) ClusterName() string {
	if o.Kind == KindCluster {
		return o.Name
	}
	return cmp.Or(o.Labels[LabelCluster], o.Spec.ClusterName)
}

// Ready reports whether the Ready condition is True. A nil record is not ready.
func (r *Record) Ready() bool { return r != nil && r.Status.IsTrue("Ready") }

// Deleting reports whether the object has a deletionTimestamp.
func (o *Object) Deleting() bool { return o.DeletionTimestamp != nil }

// Paused reports whether Cluster API is told to leave the object alone.
func (o *Object) Paused() bool {
	return o.Spec.Paused || metav1.HasAnnotation(o.ObjectMeta, AnnotationPaused)
}

// Replicas returns spec.replicas, which is 1 by default.
func (o *Object) Replicas() int { return *cmp.Or(o.Spec.Replicas, new(1)) }

// Version returns the Kubernetes version that a Machine, a control plane or a worker group asks for.
func (o *Object) Version() string {
	return cmp.Or(o.Spec.Version, cmp.Or(o.Spec.Template, &Template{}).Spec.Version)
}

// MachineTemplate returns the machine template of a control plane, a worker group or an EtcdadmCluster.
func (o *Object) MachineTemplate() Reference {
	controlPlane, workers := cmp.Or(o.Spec.MachineTemplate, &ControlPlaneTemplate{}), cmp.Or(o.Spec.Template, &Template{})
	return cmp.Or(controlPlane.InfrastructureRef, controlPlane.Spec.InfrastructureRef, workers.Spec.InfrastructureRef, o.Spec.EtcdTemplate)
}

// EtcdVersion returns the version of etcd that an EtcdadmCluster asks for.
func (o *Object) EtcdVersion() string {
	var config struct{ CloudInitConfig struct{ Version string } }
	_ = json.Unmarshal(o.Spec.Etcdadm, &config) // other kinds have no such config
	return config.CloudInitConfig.Version
}

// AsOwner returns the ownerReferences of an object that o controls.
func (o *Object) AsOwner() []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(o, o.GroupVersionKind())}
}

// SplitJSON returns the top-level fields of JSON that is known to be an object.
func SplitJSON(raw []byte) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	err := json.Unmarshal(raw, &fields)
	return sim.Must(fields, err)
}
