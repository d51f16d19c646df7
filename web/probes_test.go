package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"slipway/internal/testkit"
)

func TestReadyzFailsOnceTheJobsStopOrTheDatabaseDoes(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{readiness: true})
	s.await("readiness", func() bool { return s.anonymous().get("/readyz").status == http.StatusOK })
	s.stop()
	late := httptest.NewServer(s.server.echo) // for a request that was under way
	defer late.Close()
	s.url = late.URL
	s.anonymous().get("/readyz").want(http.StatusServiceUnavailable, "stopping")
	testkit.Check(s.DB.Close())
	s.anonymous().get("/readyz").want(http.StatusServiceUnavailable, "database")
}
