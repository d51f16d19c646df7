package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	goruntime "runtime"
	"sync/atomic"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

const (
	fieldManager = "slipway"
	pageSize     = 500
)

// Client talks to one API server. Every read of an object goes to the server, never to a
// cache, and every error is a [fault.Error]. [Clients] keeps one for each cluster.
type Client struct {
	*transport
	rest    rest.Interface
	dynamic dynamic.Interface
	mapper  atomic.Pointer[restMapper] // nil until discovery has been read, and once it may be out of date
}

// Connect builds a client from the allowed fields of a kubeconfig's lone or current context.
func Connect(t fleet.Target) (*Client, error) {
	var readExec ExecReader
	if t.Token != nil { // which takes the place of the exec entry
		readExec = keepExec
	}
	chosen, err := parse(t.Kubeconfig, "", readExec)
	if err != nil {
		return nil, err
	}
	config, err := chosen.RESTConfig()
	if err != nil {
		return nil, err
	}
	return newClient(&transport{config: dynamic.ConfigFor(config), proxy: chosen.Proxy(), token: t.Token})
}

func newClient(t *transport) (*Client, error) {
	// The token is added to each hop, so a redirect could hand it to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := rest.UnversionedRESTClientForConfigAndClient(t.config, &http.Client{Transport: t, CheckRedirect: stay})
	if err != nil {
		return nil, err
	}
	c := &Client{transport: t, rest: client, dynamic: dynamic.New(client)}
	// A client that was dropped would otherwise leave its connection open for 90 s.
	goruntime.AddCleanup(c, (*transport).disconnect, t)
	return c, nil
}

// forProbe returns a copy of the client for a few calls, and disconnect must follow. The copy speaks HTTP/1.1,
// since a closed HTTP/2 connection keeps its buffers for another 30 s, and a fleet's probes close thousands.
func (c *Client) forProbe() (*Client, error) {
	config := *c.config
	config.NextProtos = []string{"http/1.1"}
	return newClient(&transport{config: &config, proxy: c.proxy, token: c.token})
}

// Query selects objects of one resource. Zero fields select everything.
type Query struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
	Labels    string
	Fields    string // a field selector; Name takes its place
}

func (q Query) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = q.Labels, q.Fields
	if q.Name != "" {
		options.FieldSelector = "metadata.name=" + q.Name
	}
	return options
}

func (c *Client) resource(q Query) dynamic.ResourceInterface {
	return c.dynamic.Resource(q.Resource).Namespace(q.Namespace)
}

// Get reads the named object into a struct that has only the fields in use. A refusal by RBAC is a [DeniedError].
func Get[T any](ctx context.Context, c *Client, q Query) (T, error) {
	var object T
	found, err := c.resource(q).Get(ctx, q.Name, metav1.GetOptions{})
	if err != nil {
		return object, c.explainDenial(err, Rule("get", q.Resource))
	}
	return object, decode(found, &object)
}

// List returns all that Each visits, or nothing.
func List[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	var objects []T
	if err := each(ctx, c, q, maxListed, func(object T) { objects = append(objects, object) }); err != nil {
		return nil, err
	}
	return objects, nil
}

func decode[T any](from *unstructured.Unstructured, into *T) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, into); err != nil {
		return misshapen(from.GetKind(), from.GetName(), err)
	}
	return nil
}

func misshapen(kind, name string, err error) error {
	return fault.Errorf(fault.Refused, "%s %s has an unexpected shape: %s", display.Sanitize(kind), display.Sanitize(name), display.Sanitize(err.Error()))
}

// MayList checks that the selected objects can be listed. An informer that may not just retries in silence.
func (c *Client) MayList(ctx context.Context, q Query) error {
	q.Name = "slipway-probe" // matches nothing, so the answer is small
	_, err := List[struct{}](ctx, c, q)
	return err
}

// MayPatch checks that the named object can be patched, by a dry run that changes nothing.
func (c *Client) MayPatch(ctx context.Context, q Query) error {
	_, err := c.resource(q).Patch(ctx, q.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return c.explain(err)
}

// Create makes an object.
func (c *Client) Create(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	_, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	return c.explain(err)
}

// Read fetches the named object whole. It lists by name, so it takes no right beyond those of a watch.
func (c *Client) Read(ctx context.Context, q Query) (Document, error) {
	found, err := c.resource(q).List(ctx, q.narrow(metav1.ListOptions{}))
	if err != nil {
		return nil, c.explain(err)
	}
	if len(found.Items) == 0 {
		return nil, fault.Errorf(fault.NotFound, "%s %s does not exist", q.Resource.Resource, display.Sanitize(q.Name))
	}
	return found.Items[0].Object, nil
}

// Edit patches the named object with what change does to it. The patch lands only on the very
// revision that change saw, so if someone else was quicker, change is asked again.
// A dry run passes admission, and stores nothing.
func (c *Client) Edit(ctx context.Context, q Query, dryRun bool, change func(Document) error) error {
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return c.explain(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		patch, err := c.patchFor(ctx, q, change)
		if err == nil && patch != nil {
			_, err = c.resource(q).Patch(ctx, q.Name, types.MergePatchType, patch, options)
		}
		return err
	}))
}

// patchFor returns nil if change leaves the object as it is.
func (c *Client) patchFor(ctx context.Context, q Query, change func(Document) error) ([]byte, error) {
	read, err := c.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	changed := Document(runtime.DeepCopyJSON(read))
	if err := change(changed); err != nil || reflect.DeepEqual(read, changed) {
		return nil, err
	}
	unstructured.RemoveNestedField(read, "metadata", "resourceVersion") // which puts it into the difference
	before, err1 := json.Marshal(read)
	after, err2 := json.Marshal(changed)
	patch, err3 := jsonpatch.CreateMergePatch(before, after)
	return patch, errors.Join(err1, err2, err3)
}
