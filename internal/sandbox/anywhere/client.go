package anywhere

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// resource reads and writes the objects of one kind in one namespace.
type resource struct {
	gvk    schema.GroupVersionKind
	client dynamic.ResourceInterface
}

func newResource(client dynamic.Interface, group, version, kind, namespace string) resource {
	gv := schema.GroupVersion{Group: group, Version: version}
	return resource{gv.WithKind(kind), client.Resource(gv.WithResource(k8s.Plural(kind))).Namespace(namespace)}
}

func (s *Simulator) capi(kind string) resource {
	return newResource(s.cfg.Management, "cluster.x-k8s.io", s.cfg.APIVersion, kind, s.cfg.Namespace)
}

func (s *Simulator) controlPlanes() resource {
	return newResource(s.cfg.Management, "controlplane.cluster.x-k8s.io", s.cfg.APIVersion, "KubeadmControlPlane", s.cfg.Namespace)
}

func (s *Simulator) templates(kind string) resource {
	return newResource(s.cfg.Management, infrastructureGroup, s.cfg.APIVersion, kind, s.cfg.Namespace)
}

func (s *Simulator) etcds() resource {
	return newResource(s.cfg.Management, EtcdGroup, "v1beta1", kindEtcd, s.cfg.Namespace)
}

func (s *Simulator) anywhere(kind string) resource {
	return newResource(s.cfg.Management, k8s.GroupAnywhere, "v1alpha1", kind, s.installed.Namespace)
}

func (s *Simulator) v1beta1() bool { return s.cfg.APIVersion == "v1beta1" }

func (r resource) get(ctx context.Context, name string) (*object, error) {
	return decode[object](r.client.Get(ctx, name, metav1.GetOptions{}))
}

func (r resource) list(ctx context.Context, label, value string) ([]*object, error) {
	list, err := decode[struct{ Items []*object }](r.client.List(ctx, metav1.ListOptions{LabelSelector: label + "=" + value}))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// create makes an object whose spec is the given JSON.
func (r resource) create(ctx context.Context, meta metav1.ObjectMeta, spec string) (*unstructured.Unstructured, error) {
	var u unstructured.Unstructured
	body := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":%s,"spec":%s}`, r.gvk.GroupVersion(), r.gvk.Kind, sim.Encode(meta), spec)
	if err := u.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	return r.client.Create(ctx, &u, metav1.CreateOptions{})
}

func (r resource) patch(ctx context.Context, name, patch string, subresource ...string) error {
	_, err := r.client.Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	return err
}

func (r resource) setStatus(ctx context.Context, name, status string) error {
	return r.patch(ctx, name, `{"status":`+status+`}`, "status")
}

// setAnnotation adds or removes an annotation, unless the object has changed since it was read.
func (r resource) setAnnotation(ctx context.Context, o *object, annotation string, on bool) error {
	if o.has(annotation) == on {
		return nil
	}
	value := "null" // which removes it
	if on {
		value = `"true"`
	}
	return r.patch(ctx, o.Name, fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}}}`, o.ResourceVersion, annotation, value))
}

// decode converts the result of a dynamic client call to T.
func decode[T any](from json.Marshaler, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	raw, err := from.MarshalJSON()
	if err != nil {
		return nil, err
	}
	v := new(T)
	return v, json.Unmarshal(raw, v)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
