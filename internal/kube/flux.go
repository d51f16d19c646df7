package kube

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/fault"
)

const (
	kustomizationKind = "Kustomization"
	helmReleaseKind   = "HelmRelease"
	gitRepositoryKind = "GitRepository"
)

// fluxGroups has the API group of each kind. A controller also labels what it applies with GROUP/name and GROUP/namespace.
var fluxGroups = map[string]string{
	kustomizationKind: "kustomize.toolkit.fluxcd.io",
	helmReleaseKind:   "helm.toolkit.fluxcd.io",
	gitRepositoryKind: "source.toolkit.fluxcd.io",
}

type fluxRef struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// fluxObject has the fields of all three kinds. Every API version has them in the same place.
type fluxObject struct {
	Kind string `json:"kind"`
	Meta Meta   `json:"metadata"`
	Spec struct {
		Suspend         bool    `json:"suspend"`
		Path            string  `json:"path"`
		TargetNamespace string  `json:"targetNamespace"`
		Source          fluxRef `json:"sourceRef"`
		Chart           struct {
			Spec struct {
				Source fluxRef `json:"sourceRef"`
			} `json:"spec"`
		} `json:"chart"`
	} `json:"spec"`
	Status struct {
		Revision   string          `json:"lastAttemptedRevision"`
		Conditions []fluxCondition `json:"conditions"`
	} `json:"status"`
}

// FluxChain is the objects of Flux that bring a manifest from Git to a cluster: its Kustomization, or else its HelmRelease and
// the Kustomization that applies that. Each comes after its GitRepository, whose failure would explain its own.
type FluxChain []fluxObject

// ReadFlux follows the labels of an object that Flux applies. It leaves out whatever is not installed or is gone.
// After an error, such as a [DeniedError], the chain has what could be read.
func (c *Client) ReadFlux(ctx context.Context, apis APIs, labels map[string]string) (chain FluxChain, err error) {
	kinds := []string{helmReleaseKind, kustomizationKind}
	if applierOf(kustomizationKind, labels).Name != "" {
		kinds = kinds[1:]
	}
	for _, kind := range kinds {
		applier, applierErr := c.readFluxObject(ctx, apis, applierOf(kind, labels))
		if len(applier) == 0 {
			return chain, cmp.Or(err, applierErr)
		}
		source, sourceErr := c.readFluxObject(ctx, apis, applier[0].gitRepository())
		chain, labels, err = slices.Concat(chain, source, applier), applier[0].Meta.Labels, cmp.Or(err, sourceErr)
	}
	return chain, err
}

func applierOf(kind string, labels map[string]string) fluxRef {
	return fluxRef{kind, labels[fluxGroups[kind]+"/namespace"], labels[fluxGroups[kind]+"/name"]}
}

// gitRepository is zero if the object has another kind of source.
func (o fluxObject) gitRepository() fluxRef {
	source := cmp.Or(o.Spec.Source, o.Spec.Chart.Spec.Source)
	if source.Kind != gitRepositoryKind {
		return fluxRef{}
	}
	source.Namespace = cmp.Or(source.Namespace, o.Meta.Namespace)
	return source
}

// readFluxObject returns a chain of one object, or an empty one if there is no such object.
func (c *Client) readFluxObject(ctx context.Context, apis APIs, r fluxRef) (FluxChain, error) {
	if len(validation.IsDNS1123Label(r.Namespace))+len(validation.IsDNS1123Subdomain(r.Name)) > 0 {
		return nil, nil
	}
	group := fluxGroups[r.Kind]
	resource, err := c.ResourceOf(ctx, group, r.Kind, apis[group]...)
	if err != nil {
		return nil, fault.IgnoreNotFound(err)
	}
	object, err := Get[fluxObject](ctx, c, Query{Resource: resource, Namespace: r.Namespace, Name: r.Name})
	if err != nil {
		return nil, fault.IgnoreNotFound(err)
	}
	return FluxChain{object}, nil
}

// kustomization is zero if the chain has none.
func (chain FluxChain) kustomization() fluxObject {
	if last := len(chain) - 1; last >= 0 && chain[last].Kind == kustomizationKind {
		return chain[last]
	}
	return fluxObject{}
}

// Folder returns the Kustomization's path in its Git repository, and the namespace that it gives the object. Each is "" if none is known.
func (chain FluxChain) Folder() (folder, targetNamespace string) {
	k := chain.kustomization()
	if k.Spec.Source.Kind != gitRepositoryKind {
		return "", ""
	}
	folder = cmp.Or(strings.TrimPrefix(path.Join("/", k.Spec.Path), "/"), ".") // like Flux, this never leaves the root
	if slices.ContainsFunc(chain, func(o fluxObject) bool { return o.Kind == helmReleaseKind }) {
		return folder, "" // it moves the HelmRelease, and not what the chart renders
	}
	return folder, k.Spec.TargetNamespace
}
