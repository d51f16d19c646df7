// Package eksa is the EKS Anywhere driver. It writes only to an EKS Anywhere Cluster
// and to new machine configs, and leaves every gate to the Cluster API driver beneath it.
package eksa

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/capi"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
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
	asked, named := request.Version, !request.AnyPatch && len(request.Revert) == 0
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
	if why := whyNotUnique(source.Name, found); why != "" {
		return nil, fault.Errorf(fault.NotFound, "%s", why)
	}
	return owner{found[0], func() (string, error) { return sharedImage(ctx, client, found[0]) }}, nil
}

// whyNotUnique says why the clusters found under one name are not exactly one, or returns "".
func whyNotUnique(name string, found []cluster) string {
	switch len(found) {
	case 0:
		return fmt.Sprintf("the EKS Anywhere Cluster %s no longer exists", name)
	case 1:
		return ""
	}
	namespaces := display.Strings(found, func(c cluster) string { return c.Meta.Namespace })
	return fmt.Sprintf("the namespaces %s each have an EKS Anywhere Cluster named %s, so Slipway cannot tell which owns it", display.ListNames(namespaces), name)
}

// Kind identifies a discovered cluster that an EKS Anywhere Cluster owns.
const Kind fleet.Kind = "eks-anywhere"

var info = fleet.KindInfo{
	Kind: Kind, Name: "EKS Anywhere", OwnCalendar: true,
	ObjectNames: map[string]string{Clusters.Group + "/Cluster": "EKS Anywhere Cluster"},
}

// Info describes the kind.
func (Driver) Info() fleet.KindInfo { return info }

var supportWarnings = map[fleet.SupportState]string{
	fleet.SupportEnding:   "EKS Anywhere's standard support for Kubernetes %s ends on %s",
	fleet.SupportExtended: "Kubernetes %s is in EKS Anywhere's extended support, which needs a license and ends on %s",
	fleet.SupportEnded:    "EKS Anywhere's support for Kubernetes %s ended on %s",
}

// Describe says how long a cluster is supported, and how it is upgraded. Its groups are in its Source.
func (d Driver) Describe(c fleet.Cluster, _ []fleet.Node) fleet.Inventory {
	return fleet.Inventory{
		Support:     fleet.SupportTerms{SupportDates: d.Lifecycle.ByKind[Kind].Dates(c.Version), Warnings: supportWarnings},
		PatchPicker: "EKS Anywhere's bundle",
		Writes:      "Slipway writes only to its EKS Anywhere Cluster, and to new machine configs.",
		Form: fleet.RequestForm{
			ImageHint: "Needed where a machine config pins an image. Slipway copies the config.", TemplateHint: "A machine config that you made.", NeedsImages: true,
		},
	}
}
