package api

import "slipway/internal/fleet"

// Paging holds the parameters that every list takes.
type Paging struct {
	Search string `query:"q" doc:"Text to look for, in any letter case."`
	Sort   string `query:"sort" doc:"A column's name. A leading - reverses the order."`
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"50"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

func (p Paging) query() fleet.Query {
	return fleet.Query{Search: p.Search, Sort: p.Sort, Limit: p.Limit, Cursor: p.Cursor}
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
