package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// TryCreate passes an object through its schema and admission, and returns what would be stored. The server stores nothing.
func (c *Client) TryCreate(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) (Document, error) {
	options := metav1.CreateOptions{FieldManager: fieldManager, DryRun: []string{metav1.DryRunAll}}
	stored, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, object, options)
	if err != nil {
		return nil, c.explain(err)
	}
	return stored.Object, nil
}
