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

// roleFor returns the user's role over what a request is about, and refuses the request unless that includes the one needed.
// What lies beyond their reach is not found, just like what does not exist.
func (s *Server) roleFor(c echo.Context, user account.User, need account.Role) (account.Role, error) {
	collection, rest, _ := strings.Cut(strings.TrimPrefix(c.Path(), api.Prefix)[1:], "/")
	role, where := user.Role, ""
	switch subject, known := db.Subjects[collection]; {
	case user.Grants == nil:
	case known && strings.HasPrefix(rest, ":id"):
		var err error
		for _, role = range slices.Backward(account.Roles) {
			if err = s.pages.DB.Within(user.Clusters(role)).Find(c.Request().Context(), subject, c.Param("id")); fault.CodeOf(err) != fault.NotFound {
				break
			}
		}
		if where = " here"; err != nil {
			return user.Role, err
		}
	case !keepsToReach(c.Request().Method, collection) && !user.Clusters(need).MatchesAll():
		return role, fault.Errorf(fault.Forbidden, "this takes the %s role for the whole fleet, and you are %s", need, user.Access())
	}
	if !role.Includes(need) {
		return role, fault.Errorf(fault.Forbidden, "this takes the %s role, and yours%s is %s", need, where, role)
	}
	return role, nil
}

// keepsToReach reports whether a route that names no one thing is safe for a limited role. A new change is not, until it is listed here.
func keepsToReach(method, collection string) bool {
	if method == http.MethodGet {
		return "/"+collection != metricsPath // all else reads through Services.Read
	}
	return slices.Contains([]string{"logout", "account", "rollouts"}, collection)
}
