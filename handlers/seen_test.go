package handlers

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

func TestAStaleFormOfRolesComesBackWithNoGrantThatNobodyChose(t *testing.T) {
	shop, lab := fleet.Grant{Role: fleet.Viewer, Selector: "team=shop"}, fleet.Grant{Role: fleet.Approver, Selector: "team=lab"}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	r.PostForm = url.Values{
		views.SeenField: {views.RolesValues(fleet.User{}.With([]fleet.Grant{shop})).Encode()},
		"role":          {"viewer", ""}, "selector": {"*", ""},
	}
	c := echo.New().NewContext(r, nil)
	err := checkSeen(c, "the roles", views.RolesValues(fleet.User{}.With([]fleet.Grant{shop, lab})))
	if got := submittedGrants(c); fleet.CodeOf(err) != fleet.Conflict || !slices.Equal(got, []fleet.Grant{lab, {Role: fleet.Viewer, Selector: "*"}}) {
		t.Errorf("got %v and %v", got, err)
	}
}
