package handlers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// UpgradeList lists upgrades.
func (p *Pages) UpgradeList(c echo.Context) error {
	v, err := p.visitWithStop(c)
	if err != nil {
		return err
	}
	return table(c, v, p.read(c).Upgrades, v.Upgrades)
}

// Upgrade shows one upgrade.
func (p *Pages) Upgrade(c echo.Context) error { return p.upgrade(c, nil) }

func (p *Pages) upgrade(c echo.Context, problem error) error {
	ctx, id := c.Request().Context(), c.Param("id")
	u, err1 := p.Read(ctx).Upgrade(ctx, id)
	timeline, err2 := p.Read(ctx).Timeline(ctx, id, fleet.Query{Cursor: c.QueryParam("cursor"), Limit: 100})
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	left, err1 := p.TimeLeft(ctx, &u)
	labels, err2 := p.Read(ctx).Labels(ctx, u.ClusterID)
	v, err3 := p.visitWithStop(c)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	u.Meet(fleet.Traffic{Stop: v.Stop, Calendar: p.Rules.Calendar.For(labels), Policy: p.Rules.PolicyFor(labels)}) // as an approval would find it
	return render(c, v, v.Upgrade(&u, timeline, left), problem)
}

// Causes explains every cause that a finding or a diagnosis can have.
func (p *Pages) Causes(c echo.Context) error { return render(c, p.visit(c), views.Causes(), nil) }

// TimeLeft estimates how long an upgrade has to go, in whole seconds. Zero means that it is not known.
func (s Services) TimeLeft(ctx context.Context, u *fleet.Upgrade) (time.Duration, error) {
	if u.State != fleet.Running { // its cluster may be gone
		return 0, nil
	}
	c, err1 := s.Read(ctx).Cluster(ctx, u.ClusterID)
	earlier, err2 := s.Read(ctx).Upgrades(ctx, fleet.Query{ClusterID: u.ClusterID, State: string(fleet.Succeeded), Limit: 5})
	if err := cmp.Or(err1, err2); err != nil {
		return 0, err
	}
	if left, known := u.TimeLeft(c, earlier.Items, s.Now()); known {
		return max(left.Round(time.Second), time.Second), nil
	}
	return 0, nil
}

// RequestUpgrade plans an upgrade of a cluster.
func (p *Pages) RequestUpgrade(c echo.Context) error {
	ctx := c.Request().Context()
	request, err := submittedRequest(c)
	if err != nil {
		return p.cluster(c, err)
	}
	u, err := p.Upgrades.Request(ctx, CallerOf(ctx).User, c.Param("id"), request)
	if err != nil {
		return p.cluster(c, err)
	}
	return seeOther(c, views.UpgradePath(u.ID))
}

func submittedRequest(c echo.Context) (fleet.Request, error) {
	images := fleet.Images{
		Default: c.FormValue("image"), Etcd: c.FormValue("etcdImage"), ControlPlane: c.FormValue("controlPlaneImage"), Workers: byGroup(c, views.WorkerImageField),
	}
	order, err := submittedOrder(c)
	if err != nil {
		return fleet.Request{}, err
	}
	options := fleet.Options{
		Order: order, EtcdVersion: c.FormValue("etcdVersion"), EtcdReleaseURL: c.FormValue("etcdReleaseUrl"),
		LaunchTemplates: byGroup(c, views.LaunchTemplateField), Force: slices.Sorted(maps.Keys(byGroup(c, views.ForceField))),
	}
	request, err := ParseUpgrade(c.FormValue("version"), images, checked(c, "holdWorkers"), options)
	if err == nil {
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
	return time.Time{}, fleet.Errorf(fleet.Invalid, "the start %q is not a date and a time such as 2030-01-31 22:00", fleet.Quote(typed))
}

// submittedOrder returns the groups that were given a place, by that place and then by name.
func submittedOrder(c echo.Context) ([]string, error) {
	typed, places := byGroup(c, views.OrderField), map[string]int{}
	groups := slices.Sorted(maps.Keys(typed))
	for _, group := range groups {
		place, err := strconv.Atoi(typed[group])
		if err != nil || place < 1 {
			return nil, fleet.Errorf(fleet.Invalid, "the place of %s in the order must be a number from 1 up, not %q", fleet.Quote(group), fleet.Quote(typed[group]))
		}
		places[group] = place
	}
	slices.SortStableFunc(groups, func(a, b string) int { return cmp.Compare(places[a], places[b]) })
	return groups, nil
}

// byGroup returns the fields with a prefix that were filled in, by the name that follows it.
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

// Decide returns the handler of one action on an upgrade.
func (p *Pages) Decide(action fleet.Action) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := c.Request().Context()
		u, err := p.Upgrades.Decide(ctx, c.Param("id"), submittedDecision(c, action))
		if err != nil {
			return p.upgrade(c, err)
		}
		return seeOther(c, views.UpgradePath(u.ID))
	}
}

func submittedDecision(c echo.Context, action fleet.Action) fleet.Decision {
	return fleet.Decision{
		Action: action, By: CallerOf(c.Request().Context()).User,
		PlanHash: c.FormValue("planHash"), Stage: fleet.Stage(c.FormValue("stage")), Reason: c.FormValue("reason"),
		BlockersHash: c.FormValue("blockersHash"), ClusterID: c.FormValue("clusterId"),
	}
}
