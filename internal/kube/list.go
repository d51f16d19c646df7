package kube

import (
	"cmp"
	"context"
	"errors"
	"path"
	"reflect"
	"strings"

	streamjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway/internal/fault"
)

type page[T any] struct {
	Kind  string          `json:"kind"`
	Meta  metav1.ListMeta `json:"metadata"`
	Items []T             `json:"items"`

	// A Table has these in place of items.
	Columns []metav1.TableColumnDefinition `json:"columnDefinitions"`
	Rows    []tableRow                     `json:"rows"`
}

// tableRow is what kubectl prints of an object, and the object's metadata.
type tableRow struct {
	Cells  []any `json:"cells"`
	Object struct {
		Meta Meta `json:"metadata"`
	} `json:"object"`
}

// The media types of a list. A server that makes no Tables answers with the objects.
const (
	asObjects = "application/json"
	asTable   = "application/json;as=Table;v=v1;g=meta.k8s.io," + asObjects
)

// Each calls visit for each selected object, and holds only one page of them in memory.
// It decodes nothing but the fields that T has. A refusal by RBAC is a [DeniedError].
func Each[T any](ctx context.Context, c *Client, q Query, visit func(T)) error {
	return each(ctx, c, q, maxStreamed, visit)
}

func each[T any](ctx context.Context, c *Client, q Query, limit int, visit func(T)) error {
	for p := newPager[T](c, q, limit); !p.done; {
		list, err := p.next(ctx)
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			visit(object)
		}
	}
	return nil
}

// pager reads a list page by page, and fails once what it has decoded passes a limit.
type pager[T any] struct {
	client      *Client
	query       Query
	options     metav1.ListOptions
	accept      string
	seen, limit int // in bytes
	done        bool
}

func newPager[T any](c *Client, q Query, limit int) *pager[T] {
	return &pager[T]{client: c, query: q, options: q.withSelectors(metav1.ListOptions{Limit: cmp.Or(q.PageSize, pageSize)}), accept: asObjects, limit: limit}
}

func (p *pager[T]) next(ctx context.Context) (page[T], error) {
	list, err := readPage[T](ctx, p.client, p.query, &p.options, p.accept)
	if err != nil {
		return list, err
	}
	if p.seen += sizeOf(reflect.ValueOf(list.Items)) + referencedSize(reflect.ValueOf(list.Rows)); p.seen > p.limit {
		return list, errListTooLarge(p.query.Resource.Resource, p.limit)
	}
	p.options.Continue, p.done = list.Meta.Continue, list.Meta.Continue == ""
	return list, nil
}

// readPage decodes a page as it arrives, since T keeps little of it. It may lower the limit in options.
func readPage[T any](ctx context.Context, c *Client, q Query, options *metav1.ListOptions, accept string) (list page[T], err error) {
	sent, err := fitPage(options, func() (sent page[item[T]], err error) {
		body, err := c.rest.Get().AbsPath(apiPath(q.Resource.GroupVersion())).SetHeader("Accept", accept).
			NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource.Resource).
			SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
		if err != nil {
			return sent, err
		}
		defer body.Close()
		err = streamjson.UnmarshalRead(body, &sent, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		return sent, err
	})
	_, notJSON := errors.AsType[*jsontext.SyntacticError](err)
	_, otherShape := errors.AsType[*streamjson.SemanticError](err)
	switch {
	case errors.Is(err, errResponseTooLarge):
		return list, errResponseTooLarge
	case notJSON, otherShape, err == nil && sent.Kind == "": // without a kind, any JSON object would decode as an empty list
		return list, fault.Errorf(fault.Unavailable, "%s did not answer with a list of %s", c.config.Host, q.Resource.Resource)
	case err != nil:
		return list, c.explainDenial(err, Rule("list", q.Resource))
	}
	list = page[T]{Meta: sent.Meta, Columns: sent.Columns, Rows: sent.Rows, Items: make([]T, len(sent.Items))}
	for i, each := range sent.Items {
		if each.err != nil {
			return list, errUndecodable(strings.TrimSuffix(sent.Kind, "List"), each.name, each.err)
		}
		list.Items[i] = each.value
	}
	return list, nil
}

// item is one object of a list, or why it is no T.
type item[T any] struct {
	value T
	name  string
	err   error
}

// UnmarshalJSON decodes as Kubernetes does, so that a whole number stays one.
func (i *item[T]) UnmarshalJSON(text []byte) error {
	if i.err = json.Unmarshal(text, &i.value); i.err != nil {
		var named metav1.PartialObjectMetadata
		_ = json.Unmarshal(text, &named) // the error is still useful without a name
		i.name = named.Name
	}
	return nil
}

func apiPath(api schema.GroupVersion) string {
	if api.Group == "" {
		return path.Join("/api", api.Version)
	}
	return path.Join("/apis", api.Group, api.Version)
}
