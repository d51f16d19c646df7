package api

import (
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"slipway/handlers"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Paging holds the parameters that every list takes.
type Paging struct {
	Search string `query:"q" doc:"Words to look for, in any order and letter case. One such as env=prod must be a whole label."`
	Sort   string `query:"sort" doc:"A column's name. A leading - reverses the order."`
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"50"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

func (p Paging) query() fleet.Query {
	return fleet.Query{Search: p.Search, Sort: p.Sort, Limit: p.Limit, Cursor: p.Cursor}
}

// BySelector holds the filter of each list whose items belong to clusters.
type BySelector struct {
	Selector string `query:"selector" example:"env in (prod,staging),!canary" doc:"Only what belongs to the clusters with these labels."`
}

// ByCluster holds the filters of each list whose items also have a version.
type ByCluster struct {
	BySelector
	Minor string `query:"minor" example:"1.34" doc:"The minor that a cluster runs, or that an upgrade or a rollout goes to. It may be unknown."`
}

func (f ByCluster) narrow(q fleet.Query) fleet.Query {
	q.Selector, q.Minor = f.Selector, f.Minor
	return q
}

// refuseUnknownFilters is each list's middleware. Unlike huma's own check, it names the accepted filters, and detects a repeated one.
func (a *api) refuseUnknownFilters(ctx huma.Context, next func(huma.Context)) {
	var known []string
	for _, p := range ctx.Operation().Parameters {
		if p.In == "query" {
			known = append(known, p.Name)
		}
	}
	for _, name := range []string{"limit", "cursor"} { // a paging client sends these to every list, and an unpaged list can safely ignore them
		if !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	if err := handlers.CheckParameters(ctx.URL().RawQuery, known); err != nil {
		_ = huma.WriteErr(a.huma, ctx, handlers.Status(err), fault.MessageOf(err)) // it fails only if the client has disconnected
		return
	}
	next(ctx)
}

// List is one page of a list.
type List[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Total int    `json:"total" doc:"How many items match, on all pages."`
	Next  string `json:"next" doc:"The cursor of the next page. Empty on the last."`
}

func listOf[From, To any](page fleet.List[From], convert func(From) To) List[To] {
	return List[To]{Items: each(page.Items, convert), Total: page.Total, Next: page.Next}
}

// wholeList is a list that is never paged.
func wholeList[From, To any](items []From, convert func(From) To) List[To] {
	return List[To]{Items: each(items, convert), Total: len(items)}
}

// orEmpty keeps a nil slice from showing as null.
func orEmpty(texts []string) []string { return append([]string{}, texts...) }

// each converts a slice. It never returns nil, which JSON would show as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
