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

	"slipway/internal/display"
	"slipway/internal/fault"
)

// ClusterAPIGroup is the API group that makes a cluster a management cluster.
const ClusterAPIGroup = "cluster.x-k8s.io"

// APIs maps each API group that a server has to its versions, the preferred one first.
type APIs map[string][]string

// Spoken returns the versions of one of Cluster API's groups that both sides speak, newest first.
func (a APIs) Spoken(group string) []string {
	return slices.DeleteFunc([]string{"v1beta2", "v1beta1"}, func(v string) bool { return !slices.Contains(a[group], v) })
}

// ClusterAPI returns the version of Cluster API to use, or "" if this is no management cluster.
func (a APIs) ClusterAPI() string {
	return cmp.Or(a.Spoken(ClusterAPIGroup)...)
}

// restMapper caches what discovery found: the groups, and the resource of each kind that was asked for.
// It never caches that something is missing. Unlike client-go's mapper, it reads no group that Slipway does not use.
type restMapper struct {
	apis      APIs
	resources sync.Map // from the arguments of ResourceOf to a schema.GroupVersionResource
}

// APIs asks the server which groups it has, and starts the discovery cache anew.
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

// CachedAPIs is APIs from the discovery cache, if that has all of these groups. The result may only be read.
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

func getPath[T any](ctx context.Context, c *Client, path ...string) (T, error) {
	var answer T
	result := c.rest.Get().AbsPath(path...).SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return answer, c.explain(err)
	}
	body, _ := result.Raw() // its error is the one just checked
	if json.Unmarshal(body, &answer) != nil {
		return answer, fault.Errorf(fault.Unavailable, "%s does not answer like a Kubernetes API server", c.config.Host)
	}
	return answer, nil
}
