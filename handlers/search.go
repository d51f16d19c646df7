package handlers

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/views"
)

// The number of results of each kind that a search shows, and the number of clusters that it ranks by name.
const (
	mostResults     = 10
	mostSuggestions = 5
	mostRanked      = 100
)

// Search shows the clusters, VPCs, upgrades and rollouts that match.
func (p *Pages) Search(c echo.Context) error {
	found, err := p.search(c, mostResults)
	if err != nil {
		return err
	}
	v := p.view(c)
	return render(c, v, v.Search(found), nil)
}

// Suggest sends the options that the masthead's search field shows while someone types.
func (p *Pages) Suggest(c echo.Context) error {
	found, err := p.search(c, mostSuggestions)
	if err != nil {
		return err
	}
	return send(c, http.StatusOK, p.view(c).Suggestions(found))
}

// search finds only the VPCs that are known already: it does not start the inventory.
func (p *Pages) search(c echo.Context, limit int) (views.Found, error) {
	text := strings.TrimSpace(c.QueryParam("q"))
	if text == "" {
		return views.Found{}, nil
	}
	ctx, read := c.Request().Context(), p.read(c)
	clusters, err1 := read.Clusters(ctx, fleet.Query{Search: text, Limit: mostRanked})
	vpcs, err2 := read.VPCs(ctx, fleet.Query{Search: text, Limit: limit})
	upgrades, err3 := read.Upgrades(ctx, fleet.Query{Search: text, Limit: limit})
	rollouts, err4 := read.Rollouts(ctx, fleet.Query{Search: text, Limit: limit})

	slices.SortStableFunc(clusters.Items, func(a, b fleet.Cluster) int { return rank(a.Name, text) - rank(b.Name, text) })
	clusters.Items = clusters.Items[:min(limit, len(clusters.Items))]
	return views.Found{Text: text, Clusters: clusters, VPCs: vpcs, Upgrades: upgrades, Rollouts: rollouts}, cmp.Or(err1, err2, err3, err4)
}

// rank is lowest for the name that was most likely meant, since Enter opens the first result.
func rank(name, text string) int {
	switch name, text = db.Fold(name), db.Fold(text); {
	case name == text:
		return 0
	case strings.HasPrefix(name, text):
		return 1
	case strings.Contains(name, text):
		return 2
	case !slices.ContainsFunc(db.SearchWords(text), func(word string) bool { return !strings.Contains(name, word) }):
		return 3
	}
	return 4
}
