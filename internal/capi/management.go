package capi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const controlPlaneGroup = "controlplane.cluster.x-k8s.io"

// management is a management cluster, with the API versions that it serves.
type management struct {
	client *kube.Client
	apis   kube.APIs

	clients *kube.Clients
	cluster fleet.Cluster // that it was connected for
}

// connect reads discovery afresh.
func connect(ctx context.Context, clients *kube.Clients, t fleet.Target) (management, error) {
	client, err := clients.For(t)
	if err != nil {
		return management{}, err
	}
	apis, err := client.APIs(ctx)
	if err != nil {
		return management{}, err
	}
	if apis.ClusterAPI() == "" {
		return management{}, fault.Errorf(fault.Unavailable, "the management cluster serves neither v1beta1 nor v1beta2 of Cluster API")
	}
	return management{client, apis, clients, t.Cluster}, nil
}

// connectForStep takes discovery from the client's cache, unless that lacks something that the step needs.
func (d Driver) connectForStep(ctx context.Context, t fleet.Target, step fleet.Step) (management, error) {
	client, err := d.Clients.For(t)
	if err != nil {
		return management{}, err
	}
	apis, err := client.CachedAPIs(ctx, kube.ClusterAPIGroup, controlPlaneGroup)
	m := management{client, apis, d.Clients, t.Cluster}
	if err == nil && (apis.ClusterAPI() == "" || step.Object.Name != "" && m.unserved(step.Object) != "") {
		return connect(ctx, d.Clients, t)
	}
	return m, err
}

// all selects a resource of Cluster API's core group in every namespace.
func (m management) all(resource string) kube.Query {
	return kube.Query{Resource: schema.GroupVersionResource{
		Group: kube.ClusterAPIGroup, Version: m.apis.ClusterAPI(), Resource: resource,
	}}
}

// of selects the objects of a core resource that belong to one cluster.
func (m management) of(source fleet.Source, resource string) kube.Query {
	q := m.all(resource)
	q.Namespace = source.Namespace
	if resource == "clusters" {
		q.Name = source.Name
	} else {
		q.Labels = clusterNameLabel + "=" + source.Name
	}
	return q
}

// controlPlanes selects the control planes of a kind. It reports false if that provider is unknown, or not installed.
func (m management) controlPlanes(ctx context.Context, kind string) (kube.Query, bool, error) {
	served := slices.DeleteFunc(slices.Clone(providers[kind].apiVersions), func(v string) bool { return !slices.Contains(m.apis[controlPlaneGroup], v) })
	// The providers share the group, so its presence proves nothing.
	resource, err := m.client.ResourceOf(ctx, controlPlaneGroup, kind, served...)
	if fault.CodeOf(err) == fault.NotFound {
		return kube.Query{}, false, nil
	}
	return kube.Query{Resource: resource}, err == nil, err
}

// pools selects MachinePools. It reports false if that optional kind is not installed.
func (m management) pools(ctx context.Context) (kube.Query, bool, error) {
	q := m.all("machinepools")
	_, err := m.client.ResourceOf(ctx, q.Resource.Group, poolKind, q.Resource.Version)
	if fault.CodeOf(err) == fault.NotFound {
		return q, false, nil
	}
	return q, err == nil, err
}

// findTemplate fetches a template in whichever version its group is served.
func (m management) findTemplate(ctx context.Context, t Template) (template, error) {
	apis, err := m.client.CachedAPIs(ctx, t.APIGroup)
	if err != nil {
		return template{}, err
	}
	resource, err := m.client.ResourceOf(ctx, t.APIGroup, t.Kind, apis[t.APIGroup]...)
	if err != nil {
		return template{}, err
	}
	return kube.Get[template](ctx, m.client, kube.Query{Resource: resource, Namespace: t.Namespace, Name: t.Name})
}

// query selects the object that a plan names, in the API version that the plan was made in.
func (m management) query(ctx context.Context, r fleet.Ref) (kube.Query, error) {
	if why := m.unserved(r); why != "" {
		return kube.Query{}, fault.Errorf(fault.Refused, "%s", why)
	}
	kind := schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
	resource, err := m.client.ResourceOf(ctx, kind.Group, kind.Kind, kind.Version)
	return kube.Query{Resource: resource, Namespace: r.Namespace, Name: r.Name}, err
}

// unserved says why a plan's object is out of reach for good, or returns "". Its paths hold in one API version only.
func (m management) unserved(r fleet.Ref) string {
	if group, version, _ := strings.Cut(r.APIVersion, "/"); slices.Contains(m.apis[group], version) {
		return ""
	}
	return fmt.Sprintf("%s was planned in %s, which is no longer served: cancel the upgrade and request it again", r, r.APIVersion)
}

func (m management) mayPatch(ctx context.Context, r fleet.Ref) error {
	q, err := m.query(ctx, r)
	if err != nil {
		return err
	}
	return m.client.MayPatch(ctx, q)
}

func (m management) readTemplate(ctx context.Context, r fleet.Ref) (template, error) {
	q, err := m.query(ctx, r)
	if err != nil {
		return template{}, err
	}
	return kube.Get[template](ctx, m.client, q)
}
