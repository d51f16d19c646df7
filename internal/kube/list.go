package kube

import (
	"cmp"
	"context"
	"path"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
	for seen, options := 0, q.withSelectors(metav1.ListOptions{Limit: cmp.Or(q.PageSize, pageSize)}); ; {
		list, err := readPage[T](ctx, c, q, &options, asObjects)
		if err != nil {
			return err
		}
		if seen += sizeOf(reflect.ValueOf(list.Items)); seen > limit {
			return errListTooLarge(q.Resource.Resource, limit)
		}
		for _, object := range list.Items {
			visit(object)
		}
		if options.Continue = list.Meta.Continue; options.Continue == "" {
			return nil
		}
	}
}

// readPage may lower the limit in options.
func readPage[T any](ctx context.Context, c *Client, q Query, options *metav1.ListOptions, accept string) (list page[T], err error) {
	body, err := fitPage(options, func() ([]byte, error) {
		return send(ctx, accept, c.rest.Get().AbsPath(apiPath(q.Resource.GroupVersion())).
			NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource.Resource).
			SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion))
	})
	if err != nil {
		return list, c.explainDenial(err, Rule("list", q.Resource))
	}
	if err := json.Unmarshal(body, &list); err != nil || list.Kind == "" { // without a kind, any JSON object would decode as an empty list
		return list, cmp.Or(findUndecodable[T](body), fault.Errorf(fault.Unavailable, "%s did not answer with a list of %s", c.config.Host, q.Resource.Resource))
	}
	return list, nil
}

// findUndecodable returns an error for the first object of a page that does not decode as a T, or nil.
func findUndecodable[T any](body []byte) error {
	var list page[runtime.RawExtension]
	_ = json.Unmarshal(body, &list) // a body that is not a list has no items
	for _, item := range list.Items {
		if err := json.Unmarshal(item.Raw, new(T)); err != nil {
			var named metav1.PartialObjectMetadata
			_ = json.Unmarshal(item.Raw, &named) // the error is still useful without a name
			return errUndecodable(strings.TrimSuffix(list.Kind, "List"), named.Name, err)
		}
	}
	return nil
}

func apiPath(api schema.GroupVersion) string {
	if api.Group == "" {
		return path.Join("/api", api.Version)
	}
	return path.Join("/apis", api.Group, api.Version)
}
