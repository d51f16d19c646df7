// Package eksa is the EKS Anywhere driver. It writes only to an EKS Anywhere Cluster
// and to new machine configs, and leaves every gate to the Cluster API driver beneath it.
package eksa

import (
	"cmp"
	"context"
	"fmt"

	"slipway/internal/capi"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// Driver upgrades EKS Anywhere clusters.
type Driver struct{ capi.Driver }

// NewDriver returns the driver. It keeps no state.
func NewDriver() Driver { return Driver{capi.Driver{Overseer: overseer{}}} }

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

type overseer struct{}

// Query looks in every namespace: only the name links an EKS Anywhere Cluster to Cluster API's.
func (overseer) Query(source fleet.Source) kube.Query {
	return kube.Query{Resource: capi.EKSAnywhereClusters, Name: source.Name}
}

func (o overseer) Owner(ctx context.Context, client *kube.Client, source fleet.Source) (capi.Owner, error) {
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
func NewDiscoverer(declared machineimage.Kinds) capi.Discoverer {
	return capi.Discoverer{ImageFields: declared, Amender: amender{declared}.mirror}
}

type amender struct{ imageFields machineimage.Kinds }

func (a amender) mirror(ctx context.Context, client *kube.Client, mirrors *kube.Mirrors) (func([]fleet.Source), error) {
	apis, err := client.APIs(ctx)
	if err != nil {
		return nil, err
	}
	all := kube.Query{Resource: capi.EKSAnywhereClusters}
	clusters, denied, err := kube.AddOptionalMirror[cluster](ctx, mirrors, all, len(apis[all.Resource.Group]) > 0)
	return func(sources []fleet.Source) {
		named := map[string][]cluster{}
		for _, c := range clusters() {
			named[c.Meta.Name] = append(named[c.Meta.Name], *c)
		}
		for i := range sources {
			switch s := &sources[i]; {
			case s.Namespace != capi.EKSAnywhereNamespace:
			case denied != "":
				s.Refusal = "EKS Anywhere may own it, and its Clusters cannot be read: " + denied
			case len(named[s.Name]) > 0:
				a.describe(s, named[s.Name])
			}
		}
	}, err
}

func (a amender) describe(s *fleet.Source, found []cluster) {
	s.Kind, s.Owner = fleet.EKSAnywhere, "EKS Anywhere"
	if why := unclear(s.Name, found); why != "" {
		s.Refusal = why
		return
	}
	standing := found[0].Standing()
	s.Tool, s.Rolling = standing.Git, cmp.Or(s.Rolling, standing.Behind)
	if standing.Behind != "" {
		s.Target = "v" + found[0].Spec.Version
	}
	if standing.Rejection != "" {
		found[0].describeRejection(s, standing.Rejection)
		standing.Failure = ""
	}
	s.Refusal = cmp.Or(standing.Failure, standing.Paused, s.Refusal)
	takesImage := a.imageFields.Settable(capi.EKSAnywhereClusters.Group, found[0].Spec.ControlPlane.Machines.Kind)
	for i := range s.Groups {
		s.Groups[i].TakesImage = takesImage
	}
}
