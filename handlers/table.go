package handlers

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/views"
)

// table renders the page of a list that the URL's search, filters, order and cursor select.
// An invalid filter stays in its form, under the error.
func table[T any](c echo.Context, v views.View, read func(context.Context, fleet.Query) (fleet.List[T], error), show func(fleet.List[T]) views.Page) error {
	var rows fleet.List[T]
	q, err := queryOf(c)
	if err == nil {
		rows, err = read(c.Request().Context(), q)
	}
	switch {
	case err == nil:
		return render(c, v, show(rows), nil)
	case fault.CodeOf(err) == fault.Invalid && v.Filtered():
		return render(c, v, views.WithInvalidFilters(show(fleet.List[T]{})), cmp.Or(shownForm(c).problem, err))
	}
	return err
}

// queryOf parses a list's URL. It rejects a filter that this list does not accept.
func queryOf(c echo.Context) (fleet.Query, error) {
	q := fleet.Query{
		Search: c.QueryParam("q"), Selector: c.QueryParam("selector"), Minor: c.QueryParam("minor"),
		State: cmp.Or(c.QueryParam("state"), c.QueryParam("outcome")), Kind: cmp.Or(c.QueryParam("kind"), c.QueryParam("check")), ClusterID: strings.TrimSpace(c.QueryParam("cluster")),
		Calendar: c.QueryParam("calendar"), ExtendedSupport: c.QueryParam("extendedSupport"),
		Audit: fleet.AuditFilter{Actor: c.QueryParam("actor"), ClusterName: c.QueryParam("clusterName"), Action: strings.Join(c.QueryParams()["action"], ",")},
		Sort:  c.QueryParam("sort"), Cursor: c.QueryParam("cursor"),
	}
	var err1, err2, err3, err4 error
	q.Limit, err1 = strconv.Atoi(cmp.Or(c.QueryParam("limit"), "0"))
	if err1 != nil {
		err1 = fault.Errorf(fault.Invalid, "the limit must be a number")
	}
	q.Accepting, err2 = input.ParseSwitch("acceptsInstallations", c.QueryParam("acceptsInstallations"))
	q.WaitsForRollout, err3 = input.ParseSwitch("waitsForRollout", c.QueryParam("waitsForRollout"))
	q.Audit.Since, q.Audit.Until, err4 = fleet.ParsePeriod(c.QueryParam("since"), c.QueryParam("until"))
	return q, cmp.Or(CheckParameters(c.QueryString(), views.ListParameters(c.Path())), err1, err2, err3, err4)
}

// filteredCluster returns the cluster that the URL filters a list by. If it cannot be read, its ID is used as its name.
func (p *Pages) filteredCluster(c echo.Context) fleet.ClusterRef {
	id := strings.TrimSpace(c.QueryParam("cluster"))
	if id == "" {
		return fleet.ClusterRef{}
	}
	ref, err := p.read(c).ClusterRef(c.Request().Context(), id)
	if err != nil {
		return fleet.ClusterRef{ID: id, Name: id}
	}
	return ref
}

// CheckParameters rejects unknown or repeated query parameters. Ignoring them would make an unfiltered list look filtered.
func CheckParameters(query string, known []string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fault.Errorf(fault.Invalid, "the address cannot be read after its ?: write %% as %%25, and ; as %%3B")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case !slices.Contains(known, name):
			return fault.Errorf(fault.Invalid, "this list has no filter %q: it takes %s", display.Sanitize(name), strings.Join(known, ", "))
		case len(values[name]) > 1 && name != "action":
			return fault.Errorf(fault.Invalid, "%s is given more than once: give it one value", name)
		}
	}
	return nil
}

// ListClusters lists clusters. The extendedSupport filter depends on the time, so it is applied here and not in SQL.
func (s Services) ListClusters(ctx context.Context, q fleet.Query) (none fleet.List[fleet.Cluster], err error) {
	when, err := input.ParseChoice("value of extendedSupport", q.ExtendedSupport, []string{fleet.PayingNow, fleet.PayingSoon})
	if err != nil {
		return none, err
	}
	if when == "" {
		return s.Read(ctx).Clusters(ctx, q)
	}
	due, err := s.ExtendedSupportCost(ctx)
	if err != nil {
		return none, err
	}
	paying := map[string][]fleet.Cluster{fleet.PayingNow: due.Paying, fleet.PayingSoon: due.Soon}[when]
	return s.Read(ctx).ClustersAmong(ctx, q, display.Strings(paying, func(c fleet.Cluster) string { return c.ID }))
}
