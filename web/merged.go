package web

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/handlers/api"
)

// resolveMerged replaces the ID of a merged cluster with the surviving cluster's, so that old links and programs keep working.
// It applies only to reads: a script that removes a duplicate must not remove the surviving cluster.
func (s *Server) resolveMerged(c echo.Context) error {
	if c.Request().Method != http.MethodGet || !strings.HasPrefix(strings.TrimPrefix(c.Path(), api.Prefix), "/clusters/:id") {
		return nil
	}
	id, err := s.pages.DB.CurrentID(c.Request().Context(), c.Param("id"))
	c.SetParamValues(id)
	return err
}
