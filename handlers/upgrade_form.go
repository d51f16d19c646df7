package handlers

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/views"
)

// RequestUpgrade plans an upgrade of a cluster.
func (p *Pages) RequestUpgrade(c echo.Context) error {
	request, err := p.submittedRequest(c)
	if err != nil {
		return err
	}
	u, err := p.Upgrades.Request(c.Request().Context(), userOf(c), c.Param("id"), request)
	return redirect(c, views.UpgradePath(u.ID), err)
}

func (p *Pages) submittedRequest(c echo.Context) (fleet.Request, error) {
	version, patch := c.FormValue("version"), checked(c, "patch")
	if strings.TrimSpace(version) == "" {
		if !patch {
			return fleet.Request{}, fault.Errorf(fault.Invalid, "give a target version, or ask for a patch")
		}
		version = fleet.Version{}.String() // which a patch takes for the catalog's
	}
	images := fleet.Images{
		Default: c.FormValue("image"), Etcd: c.FormValue("etcdImage"), ControlPlane: c.FormValue("controlPlaneImage"), Workers: byGroup(c, views.WorkerImageField),
	}
	order, err := submittedOrder(c)
	if err != nil {
		return fleet.Request{}, err
	}
	fields := byGroup(c, "")
	maps.DeleteFunc(fields, func(name, _ string) bool { return p.DB.Drivers.FieldLimit(fleet.FieldOf(name)) == 0 })
	options := fleet.Options{
		Order: order, EtcdVersion: c.FormValue("etcdVersion"), EtcdReleaseURL: c.FormValue("etcdReleaseUrl"),
		ControlPlaneTemplate: c.FormValue("controlPlaneTemplate"), WorkerTemplates: byGroup(c, views.WorkerTemplateField),
		Fields: fields,
	}
	request, err := p.ParseUpgrade(version, images, checked(c, "holdWorkers"), options)
	if request.Patch, request.Supersedes = patch, c.FormValue("supersedes"); err == nil {
		request.StartAt, err = parseStart(c.FormValue("startAt"))
	}
	return request, err
}

// parseStart reads a time in UTC, as a browser sends it or a person types it. Empty text means none.
func parseStart(typed string) (time.Time, error) {
	text := strings.Replace(strings.TrimSpace(typed), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil || text == "" {
			return at, nil
		}
	}
	return time.Time{}, fault.Errorf(fault.Invalid, "the start %q is not a date and a time such as 2030-01-31 22:00", display.Sanitize(typed))
}

// submittedOrder returns the groups that were given a place, by that place and then by name.
func submittedOrder(c echo.Context) ([]string, error) {
	typed, places := byGroup(c, views.OrderField), map[string]int{}
	groups := slices.Sorted(maps.Keys(typed))
	for _, group := range groups {
		place, err := strconv.Atoi(typed[group])
		if err != nil || place < 1 {
			return nil, fault.Errorf(fault.Invalid, "the place of %s in the order must be a number from 1 up, not %q", display.Sanitize(group), display.Sanitize(typed[group]))
		}
		places[group] = place
	}
	slices.SortStableFunc(groups, func(a, b string) int { return cmp.Compare(places[a], places[b]) })
	return groups, nil
}

// byGroup returns the non-empty fields whose names have a prefix, keyed by the rest of the name.
func byGroup(c echo.Context, prefix string) map[string]string {
	values := map[string]string{}
	for field := range c.Request().PostForm {
		group, ok := strings.CutPrefix(field, prefix)
		if value := strings.TrimSpace(c.FormValue(field)); ok && value != "" {
			values[group] = value
		}
	}
	return values
}
