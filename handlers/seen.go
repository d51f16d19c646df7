package handlers

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/views"
)

// unlessChanged returns a context in which a job changes nothing if checkSeen refuses the form. Present reads in the job's transaction.
func unlessChanged(c echo.Context, what string, present func(context.Context, db.Reader) (url.Values, error)) context.Context {
	ctx := c.Request().Context()
	return db.WithPrecondition(ctx, func(r db.Reader) error {
		values, err := present(ctx, r)
		if err != nil || values == nil {
			return err
		}
		return checkSeen(c, what, values)
	})
}

// checkSeen refuses a form that edits something that has changed since the form was filled in, since it would undo that change.
// Present is how the form would be filled in now. Call it in the transaction that makes the change.
//
// The refused form comes back with the present values in the fields that its sender left alone, and may then be sent again.
func checkSeen(c echo.Context, what string, present url.Values) error {
	typed := c.Request().PostForm
	if !typed.Has(views.SeenField) || typed.Get(views.SeenField) == present.Encode() {
		return nil
	}
	seen, _ := url.ParseQuery(typed.Get(views.SeenField)) // what cannot be read counts as changed by the sender
	merged := maps.Clone(present)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(seen)), slices.Collect(maps.Keys(typed))) {
		if strings.Join(typed[name], "\n") != strings.Join(seen[name], "\n") {
			if merged[name] = typed[name]; !typed.Has(name) {
				merged.Del(name)
			}
		}
	}
	if present.Has("role") { // a row's role and selector belong together
		merged["role"], merged["selector"] = nil, nil
		for _, g := range rebase(views.TypedGrants(seen), views.TypedGrants(typed), views.TypedGrants(present)) {
			merged.Add("role", string(g.Role))
			merged.Add("selector", string(g.Selector))
		}
	}
	if present.Has("labels") {
		lines := func(v url.Values) []string { return strings.Split(v.Get("labels"), "\r\n") }
		merged.Set("labels", strings.Join(rebase(lines(seen), lines(typed), lines(present)), "\r\n"))
	}
	merged.Set(views.SeenField, present.Encode())
	c.Request().PostForm = merged
	return fault.Errorf(fault.Conflict, "someone changed %s after the page was loaded, and this would have undone that. The page now shows their change: check it, and try again", what)
}

// rebase adds to the present rows, and takes from them, what the sender added to and took from those that they saw.
func rebase[Row comparable](seen, typed, present []Row) []Row {
	rows := slices.DeleteFunc(present, func(r Row) bool { return slices.Contains(seen, r) && !slices.Contains(typed, r) })
	for _, r := range typed[:min(len(typed), account.MaxGrants+1)] { // no form has more
		if !slices.Contains(seen, r) && !slices.Contains(rows, r) {
			rows = append(rows, r)
		}
	}
	return rows
}
