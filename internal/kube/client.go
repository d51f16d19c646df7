package kube

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	goruntime "runtime"
	"sync/atomic"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

const pageSize = 500

// Client talks to one API server. Every read of an object goes to the server, except in the [Client.Cached] view,
// and every error is a [fault.Error]. [Clients] keeps one for each cluster.
type Client struct {
	*transport
	rest     rest.Interface
	dynamic  dynamic.Interface
	mapper   *atomic.Pointer[restMapper] // holds nil until discovery has been read, and after it is invalidated
	followed *followedCaches
	cached   bool
}

// Connect builds a client from the allowed fields of a kubeconfig's only or current context.
func Connect(t fleet.Target) (*Client, error) { return connect(t) }

// ConnectOnce builds a client for a few background reads, which the caller must Close. It shares no rate limiter and no connection with
// the clients of upgrades. It uses HTTP/1.1, since a closed HTTP/2 connection keeps its buffers for another 30 s, and a fleet's probes close thousands.
func ConnectOnce(t fleet.Target) (*Client, error) { return connect(t, "http/1.1") }

func connect(t fleet.Target, protocols ...string) (*Client, error) {
	var readExec ExecReader
	if t.Token != nil { // the token source replaces the exec entry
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
	config.NextProtos = protocols
	return newClient(&transport{config: dynamic.ConfigFor(config), proxy: chosen.Proxy(), token: t.Token})
}

func newClient(t *transport) (*Client, error) {
	// The transport adds the token to every request, so following a redirect could send it to another host.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := rest.UnversionedRESTClientForConfigAndClient(t.config, &http.Client{Transport: t, CheckRedirect: noRedirect})
	if err != nil {
		return nil, err
	}
	c := &Client{transport: t, rest: client, dynamic: dynamic.New(client), mapper: new(atomic.Pointer[restMapper]), followed: new(followedCaches)}
	// A client that was dropped would otherwise leave its connection open for 90 s.
	goruntime.AddCleanup(c, (*transport).Close, t)
	return c, nil
}

// AtOnce makes reads that do not depend on each other, and returns the error of the first in the list that failed.
// A short-lived client makes them in turn, since each would need a connection of its own.
func (c *Client) AtOnce(reads ...func() error) error {
	if len(c.config.NextProtos) > 0 {
		for _, read := range reads {
			if err := read(); err != nil {
				return err
			}
		}
		return nil
	}
	return cmp.Or(safely.Each(reads, len(reads), func(_ int, read func() error) error { return read() })...)
}

// Query selects objects of one resource. Zero fields select everything.
type Query struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
	Labels    string
	Fields    string // a field selector; ignored if Name is set
	PageSize  int64  // for [Each] over large objects; zero means the default
}

func (q Query) withSelectors(options metav1.ListOptions) metav1.ListOptions {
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
	if found, ok := listCached[T](c, q); ok && len(found) == 1 {
		return found[0], nil
	}
	var object T
	found, err := c.resource(q).Get(ctx, q.Name, metav1.GetOptions{})
	if err != nil {
		return object, c.explainDenial(err, Rule("get", q.Resource))
	}
	return object, decode(found, &object)
}

// List returns all the selected objects, or none if it fails.
func List[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	objects, ok := listCached[T](c, q)
	if ok {
		return objects, nil
	}
	if err := each(ctx, c, q, maxListed, func(object T) { objects = append(objects, object) }); err != nil {
		return nil, err
	}
	return objects, nil
}

func decode[T any](from *unstructured.Unstructured, into *T) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, into); err != nil {
		return errUndecodable(from.GetKind(), from.GetName(), err)
	}
	return nil
}

func errUndecodable(kind, name string, err error) error {
	return fault.Errorf(fault.Refused, "%s %s has an unexpected shape: %s", display.Sanitize(kind), display.Sanitize(name), display.Sanitize(err.Error()))
}

// MayList checks that the selected objects can be listed. An informer without that permission would retry silently.
func (c *Client) MayList(ctx context.Context, q Query) error {
	q.Name = "slipway-probe" // matches nothing, so the response is small
	_, err := List[struct{}](ctx, c, q)
	return err
}

// Read fetches the whole named object. It lists by name, so it needs no permission beyond those of a watch.
func (c *Client) Read(ctx context.Context, q Query) (Document, error) {
	if found, ok := listCached[Document](c, q); ok && len(found) == 1 {
		return found[0], nil
	}
	found, err := c.resource(q).List(ctx, q.withSelectors(metav1.ListOptions{}))
	if err != nil {
		return nil, c.explain(err)
	}
	if len(found.Items) == 0 {
		return nil, fault.Errorf(fault.NotFound, "%s %s does not exist", q.Resource.Resource, display.Sanitize(q.Name))
	}
	return found.Items[0].Object, nil
}

// WithLog sends client-go's log lines for requests under ctx to log, but only when debug
// logging is on: they repeat failures that a probe has already reported.
func WithLog(ctx context.Context, log *slog.Logger) context.Context {
	if !log.Enabled(ctx, slog.LevelDebug) {
		log = slog.New(slog.DiscardHandler)
	}
	return logr.NewContextWithSlogLogger(ctx, log)
}
