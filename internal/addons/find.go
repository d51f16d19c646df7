package addons

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// maxFound bounds what is stored of one cluster, for each kind of workload.
const maxFound = 200

// Finder finds add-ons in clusters. It only reads.
type Finder struct{}

type workload struct {
	Meta struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Image string `json:"image"`
				} `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// Find lists the cluster's workloads, and returns those that run an add-on of the catalog.
// It has a client of its own, so that it takes nothing from an upgrade's rate limit.
func (Finder) Find(ctx context.Context, t fleet.Target, catalog fleet.AddonCatalog) (fleet.AddonScan, error) {
	c, err := kube.ConnectOnce(t)
	if err != nil {
		return fleet.AddonScan{}, err
	}
	defer c.Close()
	return scan(ctx, c, catalog, t.Cluster)
}

func scan(ctx context.Context, c *kube.Client, catalog fleet.AddonCatalog, cluster fleet.Cluster) (s fleet.AddonScan, err error) {
	for _, kind := range []string{kube.Deployment, kube.DaemonSet, "StatefulSet"} {
		var found []fleet.InstalledAddon
		err := kube.Each(ctx, c, kube.Query{Resource: appsv1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")}, func(w workload) {
			if len(found) <= maxFound {
				found = append(found, w.addons(kind, catalog, cluster)...)
			}
		})
		switch why, outage := preflight.Gap(err); {
		case outage != nil:
			return fleet.AddonScan{}, outage
		case why != "":
			found, s.Gaps = nil, append(s.Gaps, fleet.ScanGap{Kind: kind, Why: why})
		case len(found) > maxFound:
			why = fmt.Sprintf("more than %d of them run add-ons, which is the limit, so the rest were left out", maxFound)
			found, s.Gaps = found[:maxFound], append(s.Gaps, fleet.ScanGap{Kind: kind, Why: why})
		}
		s.Addons = append(s.Addons, found...)
	}
	return s, nil
}

// addons leaves out init containers, which often borrow an add-on's image for its CLI.
func (w workload) addons(kind string, catalog fleet.AddonCatalog, cluster fleet.Cluster) (found []fleet.InstalledAddon) {
	for _, container := range w.Spec.Template.Spec.Containers {
		image := parseReference(container.Image)
		a, ok := identify(catalog, image, w.Meta.Name)
		if !ok || len(found) > maxFound {
			continue
		}
		version := versionOf(a, image.tag)
		if !slices.ContainsFunc(found, func(other fleet.InstalledAddon) bool { return other.Name == a.Name && other.Version == version }) {
			found = append(found, fleet.InstalledAddon{
				Name: a.Name, Version: version, Image: display.Sanitize(container.Image), MovedBy: movedBy(a.Name, image, cluster),
				Kind: kind, Workload: display.Sanitize(w.Meta.Namespace + "/" + w.Meta.Name),
			})
		}
	}
	return found
}
