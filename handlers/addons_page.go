package handlers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/views"
)

// AddonsPage shows each add-on's versions, and where they run. An invalid filter stays in its form, under the error.
func (p *Pages) AddonsPage(c echo.Context) error {
	v := p.view(c)
	page, err := p.addonsPage(c)
	if fault.CodeOf(err) == fault.Invalid {
		return render(c, v, views.WithInvalidFilters(v.Addons(views.Addons{})), err)
	} else if err != nil {
		return err
	}
	return render(c, v, v.Addons(page), nil)
}

func (p *Pages) addonsPage(c echo.Context) (page views.Addons, err error) {
	q, err1 := queryOf(c)
	scan, err2 := input.ParseChoice("value of scan", c.QueryParam("scan"), []string{views.IncompleteScan})
	clusters, err3 := p.read(c).FleetReadiness(c.Request().Context(), q)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return page, err
	}
	page = views.Addons{Catalog: p.Rules().Addons, Clusters: len(clusters)}
	page.Addon, page.Release = strings.TrimSpace(c.QueryParam("addon")), strings.TrimPrefix(input.Keyword(c.QueryParam("release")), "v")
	if page.Addon == "" && page.Release != "" {
		return page, fault.Errorf(fault.Invalid, "a release belongs to an add-on: give the addon too")
	}
	for _, each := range clusters {
		if !each.Addons.Complete() {
			page.Incomplete++
		}
	}
	clusters = slices.DeleteFunc(clusters, func(each *fleet.ClusterReadiness) bool {
		return scan != "" && each.Addons.Complete() || page.Addon != "" && !slices.ContainsFunc(each.Addons.Addons, page.Shows)
	})
	if page.Addon != "" || scan == "" {
		page.Uses = page.Catalog.Uses(clusters)
	}
	if page.Addon == "" && scan == "" {
		return page, nil
	}
	page.Uses = slices.DeleteFunc(page.Uses, func(use fleet.AddonUse) bool { return !strings.EqualFold(use.Name, page.Addon) })
	q.Sort = cmp.Or(q.Sort, "name")
	page.List, err = fleet.NewReadiness(clusters, fleet.NextMinor, p.Now()).Page(q)
	return page, err
}
