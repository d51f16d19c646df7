package capi

import (
	"context"
	"encoding/base64"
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
	cluster fleet.Cluster // the workload cluster that the call is about
}

// connect refreshes API discovery.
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
	return management{client: client, apis: apis, clients: clients, cluster: t.Cluster}, nil
}

// connectForStep uses cached API discovery, unless the cache lacks something that the step needs.
func (d Driver) connectForStep(ctx context.Context, t fleet.Target, step fleet.Step) (management, error) {
	client, err := d.Clients.For(t)
	if err != nil {
		return management{}, err
	}
	apis, err := client.CachedAPIs(ctx, kube.ClusterAPIGroup, controlPlaneGroup)
	m := management{client: client, apis: apis, clients: d.Clients, cluster: t.Cluster}
	if err == nil && (apis.ClusterAPI() == "" || step.Object.Name != "" && m.unserved(step.Object) != "") {
		return connect(ctx, d.Clients, t)
	}
	return m, err
}

// queryAll selects a resource of Cluster API's core group in every namespace.
func (m management) queryAll(resource string) kube.Query {
	return kube.Query{Resource: schema.GroupVersionResource{
		Group: kube.ClusterAPIGroup, Version: m.apis.ClusterAPI(), Resource: resource,
	}}
}

// queryFor selects the objects of a core resource that belong to one cluster.
func (m management) queryFor(source fleet.Source, resource string) kube.Query {
	q := m.queryAll(resource)
	q.Namespace = source.Namespace
	if resource == "clusters" {
		q.Name = source.Name
	} else {
		q.Labels = clusterNameLabel + "=" + source.Name
	}
	return q
}

// optional selects a kind in every namespace. It reports false if the kind is not installed.
func (m management) optional(ctx context.Context, group, kind string, versions ...string) (kube.Query, bool, error) {
	resource, err := m.client.ResourceOf(ctx, group, kind, versions...)
	if fault.CodeOf(err) == fault.NotFound {
		return kube.Query{}, false, nil
	}
	return kube.Query{Resource: resource}, err == nil, err
}

// controlPlanes looks for the kind itself, because all providers share one API group.
func (m management) controlPlanes(ctx context.Context, kind string) (kube.Query, bool, error) {
	served := filter(providers[kind].apiVersions, func(v string) bool { return slices.Contains(m.apis[controlPlaneGroup], v) })
	return m.optional(ctx, controlPlaneGroup, kind, served...)
}

func (m management) pools(ctx context.Context) (kube.Query, bool, error) {
	return m.optional(ctx, kube.ClusterAPIGroup, poolKind, m.apis.ClusterAPI())
}

// Get reads an object in the first of the API versions that serves its kind. It fails with fault.NotFound if none does.
func Get[T any](ctx context.Context, client *kube.Client, t Template, versions ...string) (object T, err error) {
	resource, err := client.ResourceOf(ctx, t.APIGroup, t.Kind, versions...)
	if err != nil {
		return object, err
	}
	return kube.Get[T](ctx, client, kube.Query{Resource: resource, Namespace: t.Namespace, Name: t.Name})
}

// findTemplate reads a template in whichever API version its group is served.
func (m management) findTemplate(ctx context.Context, t Template) (template, error) {
	apis, err := m.client.CachedAPIs(ctx, t.APIGroup)
	if err != nil {
		return template{}, err
	}
	return Get[template](ctx, m.client, t, apis[t.APIGroup]...)
}

// readTemplate reads a template that a plan names.
func (m management) readTemplate(ctx context.Context, r fleet.Ref) (template, error) {
	q, err := m.query(ctx, r)
	if err != nil {
		return template{}, err
	}
	return kube.Get[template](ctx, m.client, q)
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

// unserved says why a plan's object can no longer be addressed, or returns "". A plan's field paths are valid in one API version only.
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

func (m management) workload(ctx context.Context, source fleet.Source) (*kube.Client, error) {
	kubeconfig, err := workloadKubeconfig(ctx, m.client, source)
	if fault.CodeOf(err) == fault.NotFound { // a missing Secret does not mean that the cluster is gone
		return nil, fault.Errorf(fault.Unavailable, "%s", fault.MessageOf(err))
	} else if err != nil {
		return nil, err
	}
	workload, err := m.clients.For(m.cluster.SecretTarget(kubeconfig))
	if err == nil && m.client.ReadsCaches() {
		workload = workload.Cached()
	}
	return workload, err
}

// workloadKubeconfig reads a cluster's kubeconfig Secret. Whoever can write that
// Secret is not trusted to run programs here, so it passes the same allow-list as an import.
func workloadKubeconfig(ctx context.Context, management *kube.Client, source fleet.Source) (fleet.Kubeconfig, error) {
	name := source.Name + "-kubeconfig"
	secret, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, management, kube.Query{Resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Namespace: source.Namespace, Name: name})
	if err != nil {
		code := fault.Unavailable
		if fault.CodeOf(err) == fault.NotFound {
			code = fault.NotFound
		}
		return nil, fleet.CauseOf(err).Errorf(code, "cannot read Secret %s/%s: %s", source.Namespace, name, fault.MessageOf(err))
	}
	text, _ := base64.StdEncoding.DecodeString(secret.Data["value"]) // the API server did the encoding
	kubeconfig, err := kube.Inspector{}.Reduce(text, "")
	if err != nil {
		return nil, fleet.CauseCredential.Errorf(fault.Refused, "cannot use Secret %s/%s: %s", source.Namespace, name, fault.MessageOf(err))
	}
	return kubeconfig, nil
}
