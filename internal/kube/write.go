package kube

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

const fieldManager = "slipway"

// MayPatch checks that the named object can be patched, by a dry run that changes nothing.
func (c *Client) MayPatch(ctx context.Context, q Query) error {
	_, err := c.resource(q).Patch(ctx, q.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return c.explain(err)
}

// Create creates an object, and returns it as stored. A dry run passes the schema and admission, and stores nothing.
func (c *Client) Create(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured, dryRun bool) (Document, error) {
	options := metav1.CreateOptions{FieldManager: fieldManager, DryRun: dryRunOption(dryRun)}
	stored, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, object, options)
	if err != nil {
		return nil, c.explain(err)
	}
	return stored.Object, nil
}

func dryRunOption(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// Edit applies change to the named object and patches it with the difference. The patch carries the
// resourceVersion that change saw, so after a conflict the object is read and change is called again.
// A caller that has just read the object saves the first read by passing it, and otherwise passes nil.
// A dry run passes admission, and stores nothing.
func (c *Client) Edit(ctx context.Context, q Query, read Document, dryRun bool, change func(Document) error) error {
	options := metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRunOption(dryRun)}
	return c.explain(retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if read == nil {
			if read, err = c.Read(ctx, q); err != nil {
				return err
			}
		}
		patch, err := patchFor(read, change)
		if read = nil; err == nil && patch != nil {
			_, err = c.resource(q).Patch(ctx, q.Name, types.MergePatchType, patch, options)
		}
		return err
	}))
}

// patchFor returns nil if change leaves the object as it is.
func patchFor(read Document, change func(Document) error) ([]byte, error) {
	changed := Document(runtime.DeepCopyJSON(read))
	if err := change(changed); err != nil || reflect.DeepEqual(read, changed) {
		return nil, err
	}
	unstructured.RemoveNestedField(read, "metadata", "resourceVersion") // so that the patch includes it
	before, err1 := json.Marshal(read)
	after, err2 := json.Marshal(changed)
	patch, err3 := jsonpatch.CreateMergePatch(before, after)
	return patch, errors.Join(err1, err2, err3)
}
