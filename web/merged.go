package web

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/handlers/api"
)

// resolveMerged has the ID of an entry that was merged into another read as that one, so old links and programs keep working.
// A change is not passed on: a script that removes a duplicate must not remove the cluster.
func (s *Server) resolveMerged(c echo.Context) error {
	if c.Request().Method != http.MethodGet || !strings.HasPrefix(strings.TrimPrefix(c.Path(), api.Prefix), "/clusters/:id") {
		return nil
	}
	id, err := s.pages.DB.CurrentID(c.Request().Context(), c.Param("id"))
	c.SetParamValues(id)
	return err
}
