package kube

import (
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/internal/fleet"
)

const (
	fieldManager = "slipway"
	pageSize     = 500
)

// Client talks to one API server. Every read goes to the server, never to a
// cache, and every error is a [fleet.Error].
//
// A Client is cheap to make: client-go shares connections between equal configurations.
type Client struct {
	config  *rest.Config
	rest    rest.Interface
	dynamic dynamic.Interface
}

// Connect builds a client from the allowed fields of a kubeconfig's lone or current context.
func Connect(text fleet.Kubeconfig) (*Client, error) {
	chosen, err := readAccess(text, "")
	if err != nil {
		return nil, err
	}
	// Only SignIn honours an exec entry. Whoever can write a discovered cluster's Secret must not get Slipway's AWS identity.
	if chosen.user.Exec != nil {
		return nil, invalid("the kubeconfig signs in to EKS with an exec plugin, and Slipway lends its AWS identity only to a cluster that an admin imported")
	}
	config, err := chosen.restConfig()
	if err != nil {
		return nil, err
	}
	config = dynamic.ConfigFor(config)
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// client-go adds the token to each hop, so a redirect could hand it to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: transport, CheckRedirect: stay})
	if err != nil {
		return nil, err
	}
	return &Client{config: config, rest: client, dynamic: dynamic.New(client)}, nil
}

// Query selects objects of one resource. Zero fields select everything.
type Query struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
	Labels    string
}

func (q Query) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = q.Labels
	if q.Name != "" {
		options.FieldSelector = "metadata.name=" + q.Name
	}
	return options
}

func (c *Client) resource(q Query) dynamic.ResourceInterface {
	return c.dynamic.Resource(q.Resource).Namespace(q.Namespace)
}

// Get reads the named object into a struct that has only the fields in use.
func Get[T any](ctx context.Context, c *Client, q Query) (T, error) {
	var object T
	found, err := c.resource(q).Get(ctx, q.Name, metav1.GetOptions{})
	if err != nil {
		return object, c.explain(err)
	}
	return object, decode(found, &object)
}

// List reads the selected objects, a page at a time.
func List[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	var objects []T
	for options := q.narrow(metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.resource(q).List(ctx, options)
		if err != nil {
			return nil, c.explain(err)
		}
		for i := range page.Items {
			var object T
			if err := decode(&page.Items[i], &object); err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

func decode[T any](from *unstructured.Unstructured, into *T) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, into); err != nil {
		return fleet.Errorf(fleet.Refused, "%s %s has an unexpected shape: %s", fleet.Quote(from.GetKind()), fleet.Quote(from.GetName()), fleet.Quote(err.Error()))
	}
	return nil
}

// Create makes an object.
func (c *Client) Create(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	_, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	return c.explain(err)
}

// PatchOp is one operation of a JSON patch.
type PatchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

// Patch applies the operations to the named object, all or none.
func (c *Client) Patch(ctx context.Context, q Query, ops []PatchOp) error {
	body, err := json.Marshal(ops)
	if err != nil {
		return err
	}
	_, err = c.resource(q).Patch(ctx, q.Name, types.JSONPatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	return c.explain(err)
}
