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

// unlessChanged returns a context with a precondition: the service's transaction reads the present values, and aborts if checkStale rejects the form.
func unlessChanged(c echo.Context, what string, present func(context.Context, db.Reader) (url.Values, error)) context.Context {
	ctx := c.Request().Context()
	return db.WithPrecondition(ctx, func(r db.Reader) error {
		values, err := present(ctx, r)
		if err != nil || values == nil {
			return err
		}
		return checkStale(c, what, values)
	})
}

// checkStale rejects a form whose values someone changed after it was rendered, since saving it would undo their change.
// Present holds the current values. Call it in the transaction that makes the change.
//
// The rejected form is shown again with the current values in the fields that the user did not edit, and can then be resubmitted.
func checkStale(c echo.Context, what string, present url.Values) error {
	typed := c.Request().PostForm
	if !typed.Has(views.OriginalField) || typed.Get(views.OriginalField) == present.Encode() {
		return nil
	}
	original, _ := url.ParseQuery(typed.Get(views.OriginalField)) // an unparsable value counts as edited by the user
	merged := maps.Clone(present)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(original)), slices.Collect(maps.Keys(typed))) {
		if strings.Join(typed[name], "\n") != strings.Join(original[name], "\n") {
			if merged[name] = typed[name]; !typed.Has(name) {
				merged.Del(name)
			}
		}
	}
	if present.Has("role") { // a row's role and selector belong together
		merged["role"], merged["selector"] = nil, nil
		for _, g := range rebase(views.TypedGrants(original), views.TypedGrants(typed), views.TypedGrants(present)) {
			merged.Add("role", string(g.Role))
			merged.Add("selector", string(g.Selector))
		}
	}
	if present.Has("labels") {
		lines := func(v url.Values) []string { return strings.Split(v.Get("labels"), "\r\n") }
		merged.Set("labels", strings.Join(rebase(lines(original), lines(typed), lines(present)), "\r\n"))
	}
	merged.Set(views.OriginalField, present.Encode())
	c.Request().PostForm = merged
	return fault.Errorf(fault.Conflict, "someone changed %s after the page was loaded, and this would have undone that. The page now shows their change: check it, and try again", what)
}

// rebase is a three-way merge: it applies the rows that the user added or removed to the present rows.
func rebase[Row comparable](original, typed, present []Row) []Row {
	rows := slices.DeleteFunc(present, func(r Row) bool { return slices.Contains(original, r) && !slices.Contains(typed, r) })
	for _, r := range typed[:min(len(typed), account.MaxGrants+1)] { // no form has more
		if !slices.Contains(original, r) && !slices.Contains(rows, r) {
			rows = append(rows, r)
		}
	}
	return rows
}
