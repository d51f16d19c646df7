package handlers

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/views"
)

func TestAStaleFormOfRolesComesBackWithNoGrantThatNobodyChose(t *testing.T) {
	shop, lab := account.Grant{Role: account.Viewer, Selector: "team=shop"}, account.Grant{Role: account.Approver, Selector: "team=lab"}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	r.PostForm = url.Values{
		views.OriginalField: {views.RolesValues(account.User{}.With([]account.Grant{shop})).Encode()},
		"role":              {"viewer", ""}, "selector": {"*", ""},
	}
	c := echo.New().NewContext(r, nil)
	err := checkStale(c, "the roles", views.RolesValues(account.User{}.With([]account.Grant{shop, lab})))
	if got := submittedGrants(c); fault.CodeOf(err) != fault.Conflict || !slices.Equal(got, []account.Grant{lab, {Role: account.Viewer, Selector: "*"}}) {
		t.Errorf("got %v and %v", got, err)
	}
}
