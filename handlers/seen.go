package handlers

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fleet"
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
	merged.Set(views.SeenField, present.Encode())
	c.Request().PostForm = merged
	return fleet.Errorf(fleet.Conflict, "someone changed %s after the page was loaded, and this would have undone that. The page now shows their change: check it, and try again", what)
}
