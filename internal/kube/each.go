package kube

import (
	"context"
	"path"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"slipway/internal/fleet"
)

// Each hands over the selected objects one at a time, and holds only a page of them.
// It decodes nothing but the fields that T has. A refusal by RBAC is a [DeniedError].
func Each[T any](ctx context.Context, c *Client, q Query, visit func(T)) error {
	for options := q.narrow(metav1.ListOptions{Limit: pageSize}); ; {
		result := c.listRequest(q, options).Do(ctx)
		if err := result.Error(); err != nil {
			return c.explainDenial(err, Rule("list", q.Resource))
		}
		body, _ := result.Raw() // its error is the one just checked
		var page struct {
			Kind  string                 `json:"kind"`
			Meta  metav1.ListMeta        `json:"metadata"`
			Items []runtime.RawExtension `json:"items"`
		}
		// Any JSON object would decode as an empty list, and that would pass a check.
		if json.Unmarshal(body, &page) != nil || page.Kind == "" {
			return fleet.Errorf(fleet.Unavailable, "%s did not answer with a list of %s", c.config.Host, q.Resource.Resource)
		}
		for _, item := range page.Items {
			var object T
			if err := json.Unmarshal(item.Raw, &object); err != nil {
				var named metav1.PartialObjectMetadata
				_ = json.Unmarshal(item.Raw, &named) // the error stands without a name
				return misshapen(strings.TrimSuffix(page.Kind, "List"), named.Name, err)
			}
			visit(object)
		}
		if options.Continue = page.Meta.Continue; options.Continue == "" {
			return nil
		}
	}
}

func (c *Client) listRequest(q Query, options metav1.ListOptions) *rest.Request {
	request := c.rest.Get().AbsPath(apiPath(q.Resource.GroupVersion())).
		NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource.Resource).
		SetHeader("Accept", "application/json").Param("limit", strconv.FormatInt(options.Limit, 10))
	for name, value := range map[string]string{"labelSelector": options.LabelSelector, "fieldSelector": options.FieldSelector, "continue": options.Continue} {
		if value != "" {
			request.Param(name, value)
		}
	}
	return request
}

func apiPath(api schema.GroupVersion) string {
	if api.Group == "" {
		return path.Join("/api", api.Version)
	}
	return path.Join("/apis", api.Group, api.Version)
}
