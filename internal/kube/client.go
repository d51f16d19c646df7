package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	goruntime "runtime"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"slipway/internal/calls"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

const (
	fieldManager = "slipway"
	pageSize     = 500
)

// Client talks to one API server. Every read goes to the server, never to a
// cache, and every error is a [fault.Error].
//
// A Client is cheap to make: client-go shares connections between equal configurations that are in use.
type Client struct {
	config    *rest.Config
	proxy     fleet.ProxyURL
	transport http.RoundTripper
	rest      rest.Interface
	dynamic   dynamic.Interface
}

// Connect builds a client from the allowed fields of a kubeconfig's lone or current context.
func Connect(text fleet.Kubeconfig) (*Client, error) { return connect(text) }

// connectOnce is for a few calls, and hangUp must follow. It speaks HTTP/1.1, since a closed
// HTTP/2 connection keeps its buffers for another 30 s, and a fleet's checks close thousands.
func connectOnce(text fleet.Kubeconfig) (*Client, error) { return connect(text, "http/1.1") }

func connect(text fleet.Kubeconfig, protocols ...string) (*Client, error) {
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
	config.NextProtos = protocols
	config = dynamic.ConfigFor(config)
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// client-go adds the token to each hop, so a redirect could hand it to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: guarded{transport, config, chosen.proxy()}, CheckRedirect: stay})
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, proxy: chosen.proxy(), transport: transport, rest: client, dynamic: dynamic.New(client)}
	// client-go forgets a connection once no client is left, but leaves it open for 90 s.
	goruntime.AddCleanup(c, utilnet.CloseIdleConnectionsFor, transport)
	return c, nil
}

// hangUp closes the connection now, unless another client is using it. A fleet's checks would open thousands between two collections.
func (c *Client) hangUp() { utilnet.CloseIdleConnectionsFor(c.transport) }

// guarded puts each call in the metrics, limits the size of the answer, and keeps the credentials out of it.
type guarded struct {
	next   http.RoundTripper
	config *rest.Config
	proxy  fleet.ProxyURL
}

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	// client-go shares no connections between configurations with a proxy function, so loopback.Proxy is not
	// used for all. The environment's proxy needs no check: net/http never takes it to loopback.
	if err := loopback.Check(r.URL); err != nil {
		return nil, err
	}
	answer, err := calls.Kubernetes.Do(r, g.next.RoundTrip)
	if err != nil {
		return nil, err
	}
	basic := base64.StdEncoding.EncodeToString([]byte(g.config.Username + ":" + g.config.Password))
	if answer.StatusCode < http.StatusMultipleChoices {
		answer.Body = limitBody(r, answer.Body)
	}
	return calls.Unecho(answer, append(proxyCredentials(g.proxy), g.config.BearerToken, g.config.Password, basic)...)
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
