package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// ClusterAPIGroup is the API group that makes a cluster a management cluster.
const ClusterAPIGroup = "cluster.x-k8s.io"

// APIs maps each API group that a server has to its versions, the preferred one first.
type APIs map[string][]string

// Supported returns the versions of a Cluster API group that both the server and Slipway support, newest first.
func (a APIs) Supported(group string) []string {
	return slices.DeleteFunc([]string{"v1beta2", "v1beta1"}, func(v string) bool { return !slices.Contains(a[group], v) })
}

// ClusterAPI returns the version of Cluster API to use, or "" if this is no management cluster.
func (a APIs) ClusterAPI() string {
	return cmp.Or(a.Supported(ClusterAPIGroup)...)
}

// restMapper caches discovery results: the groups, and the resource of each kind that was looked up.
// It never caches that something is missing. Unlike client-go's mapper, it reads no group that Slipway does not use.
type restMapper struct {
	apis      APIs
	resources sync.Map // from the arguments of ResourceOf to a schema.GroupVersionResource
}

// APIs reads the server's API groups, and resets the discovery cache.
func (c *Client) APIs(ctx context.Context) (APIs, error) {
	list, err := getPath[metav1.APIGroupList](ctx, c, "/apis")
	if err != nil {
		return nil, err
	}
	apis := make(APIs, len(list.Groups))
	for _, group := range list.Groups {
		for _, v := range group.Versions {
			apis[group.Name] = append(apis[group.Name], v.Version)
		}
	}
	c.mapper.Store(&restMapper{apis: apis})
	return apis, nil
}

// CachedAPIs is like APIs, but uses the discovery cache if it has all of these groups. Callers must not modify the result.
func (c *Client) CachedAPIs(ctx context.Context, groups ...string) (APIs, error) {
	if m := c.mapper.Load(); m != nil && !slices.ContainsFunc(groups, func(group string) bool { return m.apis[group] == nil }) {
		return m.apis, nil
	}
	return c.APIs(ctx)
}

// ResourceOf finds the resource that holds a kind, in the first of the group's versions that has it.
func (c *Client) ResourceOf(ctx context.Context, group, kind string, versions ...string) (schema.GroupVersionResource, error) {
	m, key := c.mapper.Load(), fmt.Sprint(group, "/", kind, versions)
	if m == nil {
		return c.findResource(ctx, group, kind, versions)
	}
	if resource, ok := m.resources.Load(key); ok {
		return resource.(schema.GroupVersionResource), nil
	}
	resource, err := c.findResource(ctx, group, kind, versions)
	if err == nil {
		m.resources.Store(key, resource)
	}
	return resource, err
}

func (c *Client) findResource(ctx context.Context, group, kind string, versions []string) (schema.GroupVersionResource, error) {
	for _, version := range versions {
		list, err := getPath[metav1.APIResourceList](ctx, c, "/apis", group, version)
		if err != nil {
			return schema.GroupVersionResource{}, err
		}
		for _, r := range list.APIResources {
			if r.Kind == kind && !strings.Contains(r.Name, "/") {
				return schema.GroupVersionResource{Group: group, Version: version, Resource: r.Name}, nil
			}
		}
	}
	return schema.GroupVersionResource{}, fault.Errorf(fault.NotFound, "%s does not serve %s in the group %s", c.config.Host, display.Sanitize(kind), display.Sanitize(group))
}

func getPath[T any](ctx context.Context, c *Client, path ...string) (response T, err error) {
	body, err := send(ctx, c.rest.Get().AbsPath(path...))
	if err == nil && json.Unmarshal(body, &response) != nil {
		err = fault.Errorf(fault.Unavailable, "%s does not answer like a Kubernetes API server", c.config.Host)
	}
	return response, c.explain(err)
}

// send returns the JSON body of a request's response.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.SetHeader("Accept", asObjects).Do(ctx)
	body, _ := result.Raw() // Error returns the same failure, with the server's message
	return body, result.Error()
}

// Verbs returns the verbs that the server supports for a resource, or none if it does not serve it.
func (c *Client) Verbs(ctx context.Context, apis APIs, resource schema.GroupVersionResource) ([]string, error) {
	served, err := c.Served(ctx, apis, resource)
	return served.Verbs, err
}

// Served describes a resource, or returns the zero value if the server does not serve it.
// It uses discovery, which does not count as a request to a deprecated API.
func (c *Client) Served(ctx context.Context, apis APIs, resource schema.GroupVersionResource) (metav1.APIResource, error) {
	// The 404 for an unknown group looks like a proxy's, and would be mistaken for an outage.
	if resource.Group != "" && !slices.Contains(apis[resource.Group], resource.Version) {
		return metav1.APIResource{}, nil
	}
	list, err := getPath[metav1.APIResourceList](ctx, c, apiPath(resource.GroupVersion()))
	for _, r := range list.APIResources {
		if r.Name == resource.Resource {
			return r, err
		}
	}
	return metav1.APIResource{}, err
}
