package capi

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	controlPlaneGroup = "controlplane.cluster.x-k8s.io"
	eksAnywhereGroup  = "anywhere.eks.amazonaws.com"
)

// management is a management cluster, with the API versions that it serves.
type management struct {
	client *kube.Client
	apis   kube.APIs
}

func connect(ctx context.Context, kubeconfig fleet.Kubeconfig) (management, error) {
	client, err := kube.Connect(kubeconfig)
	if err != nil {
		return management{}, err
	}
	apis, err := client.APIs(ctx)
	if err != nil {
		return management{}, err
	}
	if apis.ClusterAPI() == "" {
		return management{}, fleet.Errorf(fleet.Unavailable, "the management cluster serves neither v1beta1 nor v1beta2 of Cluster API")
	}
	return management{client: client, apis: apis}, nil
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

// controlPlanes selects KubeadmControlPlanes. It reports false if that provider is not installed.
func (m management) controlPlanes(ctx context.Context) (kube.Query, bool, error) {
	// Other providers share the group, so its presence proves nothing.
	resource, err := m.client.ResourceOf(ctx, controlPlaneGroup, controlPlaneKind, m.apis.Spoken(controlPlaneGroup)...)
	if fleet.CodeOf(err) == fleet.NotFound {
		return kube.Query{}, false, nil
	}
	return kube.Query{Resource: resource}, err == nil, err
}

// read fetches one cluster's objects from the API server. Owners are read
// before what they own, so the Machines are never older than the status that they must confirm.
func (m management) read(ctx context.Context, source fleet.Source) (o objects, err error) {
	o.eksAnywhere = len(m.apis[eksAnywhereGroup]) > 0
	switch o.cluster, err = kube.Get[cluster](ctx, m.client, m.of(source, "clusters")); {
	case fleet.CodeOf(err) == fleet.NotFound:
		return o, fleet.Errorf(fleet.NotFound, "Cluster %s/%s no longer exists", source.Namespace, source.Name)
	case err != nil:
		return o, err
	case o.cluster.Meta.UID != source.UID:
		return o, fleet.Errorf(fleet.NotFound, "Cluster %s/%s was deleted and created again", source.Namespace, source.Name)
	}
	if o.controlPlane, err = m.readControlPlane(ctx, o.cluster); err != nil {
		return o, err
	}
	if o.deployments, err = kube.List[deployment](ctx, m.client, m.of(source, "machinedeployments")); err != nil {
		return o, err
	}
	if o.sets, err = kube.List[machineSet](ctx, m.client, m.of(source, "machinesets")); err != nil {
		return o, err
	}
	o.machines, err = kube.List[machine](ctx, m.client, m.of(source, "machines"))
	return o, err
}

func (m management) readControlPlane(ctx context.Context, c cluster) (*controlPlane, error) {
	q, served, err := m.controlPlanes(ctx)
	if !served || c.Spec.ControlPlane.Kind != controlPlaneKind {
		return nil, err
	}
	q.Namespace, q.Name = c.Meta.Namespace, c.Spec.ControlPlane.Name
	found, err := kube.List[controlPlane](ctx, m.client, q)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// readPools lists the cluster's MachinePools, where that optional kind is installed.
func (m management) readPools(ctx context.Context, source fleet.Source) ([]machinePool, error) {
	q := m.of(source, "machinepools")
	if _, err := m.client.ResourceOf(ctx, q.Resource.Group, "MachinePool", q.Resource.Version); fleet.CodeOf(err) == fleet.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return kube.List[machinePool](ctx, m.client, q)
}

// readTemplates fetches the machine template of each group whose provider is known.
func (m management) readTemplates(ctx context.Context, groups []group) (map[ref]template, error) {
	templates := map[ref]template{}
	for _, g := range groups {
		r := g.spec.Infrastructure
		if _, read := templates[r]; read || imageFields[r.Kind] == nil {
			continue
		}
		resource, err := m.client.ResourceOf(ctx, r.group(), r.Kind, m.apis[r.group()]...)
		if err == nil {
			templates[r], err = kube.Get[template](ctx, m.client, kube.Query{Resource: resource, Namespace: g.ref.Namespace, Name: r.Name})
		}
		if fleet.CodeOf(err) == fleet.NotFound {
			return nil, fleet.Errorf(fleet.Conflict, "%s makes its machines from %s %s, which does not exist", g.ref, r.Kind, fleet.Quote(r.Name))
		} else if err != nil {
			return nil, err
		}
	}
	return templates, nil
}

// query selects the object that a plan names, in the API version that the plan was made in.
func (m management) query(ctx context.Context, r fleet.Ref) (kube.Query, error) {
	if why := m.unserved(r); why != "" {
		return kube.Query{}, fleet.Errorf(fleet.Refused, "%s", why)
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

func (m management) readTemplate(ctx context.Context, r fleet.Ref) (template, error) {
	q, err := m.query(ctx, r)
	if err != nil {
		return template{}, err
	}
	return kube.Get[template](ctx, m.client, q)
}

// workloadKubeconfig reads a cluster's kubeconfig Secret. Whoever can write that
// Secret is not trusted to run programs here, so it passes the same allow-list as an import.
func workloadKubeconfig(ctx context.Context, management *kube.Client, source fleet.Source) (fleet.Kubeconfig, error) {
	name := source.Name + "-kubeconfig"
	secret, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, management, kube.Query{Resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Namespace: source.Namespace, Name: name})
	if err != nil {
		return nil, fleet.Errorf(fleet.Unavailable, "cannot read Secret %s/%s: %s", source.Namespace, name, fleet.MessageOf(err))
	}
	text, _ := base64.StdEncoding.DecodeString(secret.Data["value"]) // the API server did the encoding
	kubeconfig, err := kube.Inspector{}.Reduce(text, "")
	if err != nil {
		return nil, fleet.Errorf(fleet.Refused, "cannot use Secret %s/%s: %s", source.Namespace, name, fleet.MessageOf(err))
	}
	return kubeconfig, nil
}

func (m management) workload(ctx context.Context, source fleet.Source) (*kube.Client, error) {
	kubeconfig, err := workloadKubeconfig(ctx, m.client, source)
	if err != nil {
		return nil, err
	}
	return kube.Connect(kubeconfig)
}
