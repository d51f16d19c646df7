package cli

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

func (a *app) imageList() *cobra.Command {
	return listing[api.ImageStatus]{
		path: "/images", plural: "images", states: "behind, unknown or current", orders: "behind, cluster or image", byCluster: true,
		filters: []filter{
			selectorFilter,
			{"minor", "minor", "only the groups that run this `minor`, such as 1.34"},
			{"kind", "kind", "only those of clusters of this `kind`, such as capi or eks"},
		},
		heading: []string{"CLUSTER", "GROUP", "SIZE", "STATE", "BEHIND", "RUNS", "NEWEST", "SYSTEM", "WHY"},
		row: func(s api.ImageStatus) []string {
			behind := when(!s.BehindSince.IsZero(), display.Duration(time.Since(s.BehindSince)))
			return []string{s.ClusterName, s.Name, strconv.Itoa(s.Size), s.State, behind, imageName(s.Runs), imageName(s.Newest), systems(s.Systems), s.Why}
		},
	}.command(a)
}

func (a *app) clusterNodes() *cobra.Command {
	return listing[api.Node]{
		use: "nodes CLUSTER", short: "List a cluster's Nodes, with what each has booted",
		pathOf: func(ctx context.Context, c *client, name string) (string, error) {
			found, err := c.cluster(ctx, name)
			return pathOf("/clusters", found.value.ID) + "/nodes", err
		},
		plural: "Nodes", states: "ready or not-ready", orders: "role, name, state, version, image, os, kernel or runtime",
		heading: []string{"NAME", "ROLE", "STATE", "VERSION", "IMAGE", "OS", "KERNEL", "RUNTIME", "ARCH"},
		row: func(n api.Node) []string {
			state := cmp.Or(when(n.Ready, fleet.NodeReady), fleet.NodeNotReady) + when(n.Cordoned, ",cordoned")
			return []string{n.Name, cmp.Or(when(n.ControlPlane, "control-plane"), n.Pool, "worker"), state, n.Version, n.Image, n.OS, n.Kernel, n.Runtime, n.Arch}
		},
	}.command(a)
}

func imageName(i api.GroupImage) string {
	name := fleet.GroupImage(i).String()
	return joined(" ", when(name != i.Version, i.Version), name)
}

func systems(all []api.System) string {
	return joined("; ", display.Strings(all, func(s api.System) string { return joined(", ", s.OS, s.Kernel, s.Runtime, s.Arch) })...)
}
