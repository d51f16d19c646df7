package eksa

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/capi"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// NewDiscoverer returns a discoverer of Cluster API's clusters that tells which of them EKS Anywhere owns.
func NewDiscoverer(clients *kube.Clients, declared machineimage.Kinds) capi.Discoverer {
	return capi.Discoverer{Clients: clients, ImageFields: declared, Hook: discoveryHook{declared}}
}

type discoveryHook struct{ imageFields machineimage.Kinds }

func (discoveryHook) PicksPatch(namespace string) bool { return namespace == systemNamespace }

func (h discoveryHook) AddCaches(ctx context.Context, client *kube.Client, caches *kube.Caches) (func([]fleet.Source, capi.GroupTemplates), error) {
	apis, err := client.APIs(ctx)
	if err != nil {
		return nil, err
	}
	all := kube.Query{Resource: Clusters}
	clusters, denied, err := kube.AddOptionalCache[cluster](ctx, caches, all, len(apis[all.Resource.Group]) > 0)
	return func(sources []fleet.Source, templates capi.GroupTemplates) {
		named := map[string][]cluster{}
		for _, c := range clusters() {
			named[c.Meta.Name] = append(named[c.Meta.Name], *c)
		}
		undecodable := map[string]string{}
		for _, u := range caches.Undecodable() {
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
				named[s.Name][0].setTemplates(s, templates)
			}
		}
	}, err
}

// setTemplates has each group's image read from its machine config, which is where a request changes it.
func (c cluster) setTemplates(s *fleet.Source, templates capi.GroupTemplates) {
	for i, g := range s.Groups {
		if config := c.ImageSource(fleet.Ref{Kind: g.Kind, Name: g.Name}); config.Name != "" {
			templates[&s.Groups[i]] = config
		}
	}
}

func (h discoveryHook) describe(s *fleet.Source, found []cluster) {
	s.Kind, s.Owner = Kind, "EKS Anywhere"
	if why := whyNotUnique(s.Name, found); why != "" {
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

// describeRejection marks the groups that wait for a change which the controller has failed on, such as an image that
// vCenter lacks. The webhook accepted the change, and Cluster API's objects show nothing of the failure.
func (c cluster) describeRejection(s *fleet.Source, failure string) {
	wanted := map[string]string{}
	for _, g := range c.Spec.Workers {
		wanted[c.Meta.Name+"-"+g.Name] = cmp.Or(g.Pin, c.Spec.Version)
	}
	s.Rolling = failure
	for i, g := range s.Groups {
		minor := wanted[g.Name]
		if g.ControlPlane {
			minor = c.Spec.Version
		}
		if minor != "" && !fleet.MatchesTarget(g.Version, "v"+minor) {
			s.Groups[i].Rejected = failure
		}
	}
	// If only an image changed, nothing shows for which group, so the first group is marked.
	if len(s.Groups) > 0 && !slices.ContainsFunc(s.Groups, func(g fleet.Group) bool { return g.Rejected != "" }) {
		s.Groups[0].Rejected = failure
	}
}
