// Package eksa is the EKS Anywhere driver. It writes only to an EKS Anywhere Cluster
// and to new machine configs, and leaves every gate to the Cluster API driver beneath it.
package eksa

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/capi"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// systemNamespace holds the Cluster API objects of every EKS Anywhere cluster.
const systemNamespace = "eksa-system"

// Clusters is the resource of EKS Anywhere's own Clusters.
var Clusters = schema.GroupVersionResource{Group: "anywhere.eks.amazonaws.com", Version: "v1alpha1", Resource: "clusters"}

// Driver upgrades EKS Anywhere clusters.
type Driver struct{ capi.Driver }

// NewDriver returns the driver. It keeps no state.
func NewDriver() Driver { return Driver{capi.Driver{OwnerResolver: ownerResolver{}}} }

// Plan takes only the minor from the request, since the cluster's bundle picks the patch.
func (d Driver) Plan(ctx context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	asked, named := request.Version, !request.AnyPatch
	request.Version, request.AnyPatch = fleet.Version{Major: asked.Major, Minor: asked.Minor}, true
	plan, err := d.Driver.Plan(ctx, t, request)
	if err == nil && named {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("EKS Anywhere's bundle picks the patch of %s, which may not be %s", asked.Series(), asked))
	}
	return plan, err
}

// Guard keeps the plain Cluster API driver from writing to a cluster that EKS Anywhere owns, even before discovery has noticed.
func Guard(ctx context.Context, client *kube.Client, source fleet.Source) (refusal string, err error) {
	if source.Namespace != systemNamespace {
		return "", nil
	}
	apis, err := client.CachedAPIs(ctx, Clusters.Group)
	if len(apis[Clusters.Group]) == 0 {
		return "", err
	}
	found, err := kube.List[struct{}](ctx, client, ownerResolver{}.Query(source))
	if len(found) == 0 {
		return "", err
	}
	return "EKS Anywhere owns this cluster and would revert a direct change; request the upgrade again, and it goes through its EKS Anywhere Cluster", nil
}

type ownerResolver struct{}

// Query looks in every namespace: only the name links an EKS Anywhere Cluster to Cluster API's.
func (ownerResolver) Query(source fleet.Source) kube.Query {
	return kube.Query{Resource: Clusters, Name: source.Name}
}

func (o ownerResolver) Owner(ctx context.Context, client *kube.Client, source fleet.Source) (capi.Owner, error) {
	found, err := kube.List[cluster](ctx, client, o.Query(source))
	if err != nil {
		return nil, err
	}
	if why := unclear(source.Name, found); why != "" {
		return nil, fault.Errorf(fault.NotFound, "%s", why)
	}
	return owner{found[0], func() (string, error) { return sharedImage(ctx, client, found[0]) }}, nil
}

// unclear says why the clusters of one name do not make one owner, or returns "".
func unclear(name string, found []cluster) string {
	switch len(found) {
	case 0:
		return fmt.Sprintf("the EKS Anywhere Cluster %s no longer exists", name)
	case 1:
		return ""
	}
	var namespaces []string
	for _, c := range found {
		namespaces = append(namespaces, c.Meta.Namespace)
	}
	return fmt.Sprintf("the namespaces %s each have an EKS Anywhere Cluster named %s, so Slipway cannot tell which owns it", display.ListNames(namespaces), name)
}

// NewDiscoverer returns a discoverer of Cluster API's clusters that tells which of them EKS Anywhere owns.
func NewDiscoverer(clients *kube.Clients, declared machineimage.Kinds) capi.Discoverer {
	return capi.Discoverer{Clients: clients, ImageFields: declared, Hook: discoveryHook{declared}}
}

type discoveryHook struct{ imageFields machineimage.Kinds }

func (discoveryHook) PicksPatch(namespace string) bool { return namespace == systemNamespace }

func (h discoveryHook) AddMirrors(ctx context.Context, client *kube.Client, mirrors *kube.Mirrors) (func([]fleet.Source), error) {
	apis, err := client.APIs(ctx)
	if err != nil {
		return nil, err
	}
	all := kube.Query{Resource: Clusters}
	clusters, denied, err := kube.AddOptionalMirror[cluster](ctx, mirrors, all, len(apis[all.Resource.Group]) > 0)
	return func(sources []fleet.Source) {
		named := map[string][]cluster{}
		for _, c := range clusters() {
			named[c.Meta.Name] = append(named[c.Meta.Name], *c)
		}
		undecodable := map[string]string{}
		for _, u := range mirrors.Undecodable() {
			if u.Kind.Group == Clusters.Group {
				undecodable[u.Meta.Name] = u.Why
			}
		}
		for i := range sources {
			switch s := &sources[i]; {
			case s.Namespace != systemNamespace:
			case undecodable[s.Name] != "":
				s.Undecodable = undecodable[s.Name]
			case denied != "":
				s.Refusal = "EKS Anywhere may own it, and its Clusters cannot be read: " + denied
			case len(named[s.Name]) > 0:
				h.describe(s, named[s.Name])
			}
		}
	}, err
}

func (h discoveryHook) describe(s *fleet.Source, found []cluster) {
	s.Kind, s.Owner = Kind, "EKS Anywhere"
	if why := unclear(s.Name, found); why != "" {
		s.Refusal = why
		return
	}
	status := found[0].OwnerStatus()
	s.Tool, s.Rolling = status.Tool, cmp.Or(s.Rolling, status.Behind)
	if status.Behind != "" {
		s.Target = "v" + found[0].Spec.Version
	}
	if status.Rejection != "" {
		found[0].describeRejection(s, status.Rejection)
		status.Failure = ""
	}
	s.Refusal = cmp.Or(status.Failure, status.Paused, s.Refusal)
	takesImage := h.imageFields.Settable(Clusters.Group, found[0].Spec.ControlPlane.Machines.Kind)
	for i := range s.Groups {
		s.Groups[i].TakesImage = takesImage
	}
}
