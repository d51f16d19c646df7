package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/fault"
)

// roleFor returns the user's role for the requested resource, and an error unless it includes the needed role.
// A resource that the user may not view is reported as not found.
func (s *Server) roleFor(c echo.Context, user account.User, need account.Role) (account.Role, error) {
	collection, rest, _ := strings.Cut(strings.TrimPrefix(c.Path(), api.Prefix)[1:], "/")
	role, where := user.Role, ""
	switch subject, known := db.Subjects[collection]; {
	case user.Grants == nil:
	case known && strings.HasPrefix(rest, ":id"):
		var err error
		for _, role = range slices.Backward(account.Roles) {
			if err = s.pages.DB.Within(user.Clusters(role)).CheckExists(c.Request().Context(), subject, c.Param("id")); fault.CodeOf(err) != fault.NotFound {
				break
			}
		}
		if where = " here"; err != nil {
			return user.Role, err
		}
	case !allowsLimitedRole(c.Request().Method, collection) && !user.Clusters(need).MatchesAll():
		return role, fault.Errorf(fault.Forbidden, "this takes the %s role for the whole fleet, and you are %s", need, user.Access())
	}
	if !role.Includes(need) {
		return role, fault.Errorf(fault.Forbidden, "this takes the %s role, and yours%s is %s", need, where, role)
	}
	return role, nil
}

// allowsLimitedRole reports whether a route without a resource ID is safe for a role limited by selector. A new write route is not, until it is listed here.
func allowsLimitedRole(method, collection string) bool {
	if method == http.MethodGet {
		return "/"+collection != metricsPath && collection != "config" // every other GET is filtered by Services.Read
	}
	return slices.Contains([]string{"logout", "account", "rollouts", "readiness"}, collection)
}
