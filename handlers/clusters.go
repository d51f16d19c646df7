package handlers

import (
	"cmp"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs/clusters"
	"slipway/views"
)

// ClusterList lists the fleet.
func (p *Pages) ClusterList(c echo.Context) error {
	v := p.view(c)
	return table(c, v, p.ListClusters, func(list fleet.List[fleet.Cluster]) views.Page {
		for i, cluster := range list.Items {
			list.Items[i] = p.Rules().ManagedBy.Resolve(cluster)
		}
		return v.Clusters(list)
	})
}

// Cluster shows one cluster.
func (p *Pages) Cluster(c echo.Context) error {
	page, err := p.clusterPage(c)
	if err != nil {
		return err
	}
	v := p.view(c)
	return render(c, v, v.Cluster(page), nil)
}

func (p *Pages) clusterPage(c echo.Context) (views.Cluster, error) {
	ctx, id := c.Request().Context(), c.Param("id")
	cluster, err1 := p.Read(ctx).Cluster(ctx, id)
	nodes, err2 := p.Read(ctx).SampleNodes(ctx, id)
	managed, err3 := p.Read(ctx).Clusters(ctx, fleet.Query{ClusterID: id, Limit: 25})
	upgrades, err4 := p.Read(ctx).Upgrades(ctx, fleet.Query{ClusterID: id, Limit: 5})
	versions, err5 := p.Read(ctx).Versions(ctx)
	firstNodes, err6 := p.Read(ctx).NodeList(ctx, fleet.Query{ClusterID: id, Sort: "state", Limit: 10})
	images, err7 := p.Read(ctx).ClusterImages(ctx, id)
	readiness, err8 := p.Read(ctx).ClusterReadiness(ctx, id)
	if err := cmp.Or(err1, err2, err3, err4, err5, err6, err7, err8); err != nil {
		return views.Cluster{}, err
	}
	cluster = p.Rules().ManagedBy.Resolve(cluster)
	page := views.Cluster{Cluster: cluster, Nodes: firstNodes, Images: images, Managed: managed, Upgrades: upgrades, Versions: versions, DefaultUtilities: p.Clusters.DefaultUtilities()}
	page.Inventory, page.Upgrade = cluster.Inventory(nodes), cluster.UpgradeInventory(nodes)
	page.Readiness, page.Addons = readiness, p.Rules().Addons
	page.Calendar, page.RunsOn = p.Rules().Calendar.For(cluster.Labels), cluster.Platform(nodes)
	if repository, found := p.Rules().Repositories.For(cluster.Labels); found {
		page.Repository = repository.RepositoryRef
	}
	var err error
	if page.Patch.Hop, err = p.Rules().Catalog.Patch(cluster); err != nil {
		page.Patch.Refusal = fault.MessageOf(err)
	}
	if cluster.UpgradeID != "" {
		active, err := p.Read(ctx).Upgrade(ctx, cluster.UpgradeID)
		if err != nil {
			return page, err
		}
		page.Active = &active
	}
	if page.Rollout, page.Member, err = p.pendingIn(ctx, cluster); err != nil {
		return page, err
	}
	if page.Repair, err = p.repairOfCluster(ctx, cluster, upgrades.Items); err != nil {
		return page, err
	}
	if cluster.VPCID != "" {
		page.VPC, err = p.Read(ctx).VPC(ctx, cluster.VPCID)
	} else {
		page.FreeVPCs, err = p.vpcsFor(c, cluster)
	}
	return page, err
}

// RefreshCluster checks a cluster now.
func (p *Pages) RefreshCluster(c echo.Context) error {
	cluster, err := p.Clusters.Refresh(c.Request().Context(), c.Param("id"))
	return redirect(c, views.ClusterPath(cluster.ID), err)
}

// ConfigureCluster changes a cluster's settings.
func (p *Pages) ConfigureCluster(c echo.Context) error {
	ctx, id := c.Request().Context(), c.Param("id")
	settings, err := submittedSettings(c)
	if err != nil {
		return err
	}
	_, err = p.Clusters.Configure(ctx, CallerOf(ctx).User, id, func(present *clusters.Configuration) error {
		stale := checkStale(c, "the settings", views.SettingsValues(present.Settings))
		present.Settings = settings
		return stale
	})
	return redirect(c, views.ClusterPath(id), err)
}

func submittedSettings(c echo.Context) (fleet.Settings, error) {
	tool, err := fleet.ParseVersionTool(c.FormValue("versionTool"))
	s := fleet.Settings{AllowInstallations: checked(c, "allowInstallations"), VersionTool: tool}
	utilities, none := strings.Fields(strings.ReplaceAll(c.FormValue("utilities"), ",", " ")), checked(c, "noUtilities")
	switch {
	case none && len(utilities) > 0:
		return s, fault.Errorf(fault.Invalid, "both a list of utilities and no utilities were asked for: choose one")
	case none:
		s.Utilities = []string{}
	case len(utilities) > 0:
		s.Utilities = utilities
	}
	return s, err
}

// RemoveCluster removes a cluster. If its VPC could not be released yet, it redirects to the VPC's page, which says so.
func (p *Pages) RemoveCluster(c echo.Context) error {
	held, err := p.Clusters.Remove(c.Request().Context(), userOf(c), c.Param("id"))
	if held != "" {
		return redirect(c, views.VPCPath(held), err)
	}
	return redirect(c, "/clusters", err)
}

// AdoptCopy makes a cluster follow another of the Cluster objects that point to it.
func (p *Pages) AdoptCopy(c echo.Context) error {
	ctx, id := c.Request().Context(), c.Param("id")
	_, err := p.Clusters.Adopt(ctx, CallerOf(ctx).User, id, c.FormValue("uid"))
	return redirect(c, views.ClusterPath(id), err)
}
