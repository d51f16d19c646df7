package handlers

import (
	"context"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/selector"
	"slipway/jobs/clusters"
	"slipway/views"
)

// RelabelCluster replaces the labels of an imported cluster.
func (p *Pages) RelabelCluster(c echo.Context) error {
	ctx, id := c.Request().Context(), c.Param("id")
	labels, err := parseLabels(c.FormValue("labels"))
	if err != nil {
		return err
	}
	_, err = p.Clusters.Configure(ctx, CallerOf(ctx).User, id, func(present *clusters.Configuration) error {
		stale := checkStale(c, "the labels", views.LabelsValues(present.Labels))
		present.Labels = labels
		return stale
	})
	return redirect(c, views.ClusterPath(id), err)
}

// parseLabels reads "env=prod, region=eu", or one label on each line.
func parseLabels(text string) (map[string]string, error) {
	labels := map[string]string{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		if _, twice := labels[key]; twice || !ok {
			return nil, fault.Errorf(fault.Invalid, "the label %q must be written key=value, with each key given once", display.Sanitize(pair))
		}
		labels[key] = value
	}
	return labels, nil
}

// countMatches counts the clusters that each of the users' selectors matches, among those that the caller sees.
func (p *Pages) countMatches(ctx context.Context, users ...account.User) (map[selector.Selector]int, error) {
	if !slices.ContainsFunc(users, func(u account.User) bool { return len(u.Grants) > 0 }) {
		return nil, nil // no role is limited, so the fleet need not be read
	}
	clusters, err := p.Read(ctx).Candidates(ctx)
	counts := map[selector.Selector]int{}
	for _, u := range users {
		for _, g := range u.Grants {
			if _, counted := counts[g.Selector]; counted {
				continue
			}
			n, matches := 0, g.Selector.Matcher()
			for _, c := range clusters {
				if matches(c.Labels) {
					n++
				}
			}
			counts[g.Selector] = n
		}
	}
	return counts, err
}
