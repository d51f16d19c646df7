package web

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/testkit"
)

func TestAnInternalErrorOfTheAPINamesTheRequestThatTheLogHas(t *testing.T) {
	t.Parallel()
	s := start(t)
	raw := testkit.Must(sql.Open("sqlite3", filepath.Join(s.dir, "slipway.db")))
	defer raw.Close()
	testkit.Must(raw.Exec(`DROP TABLE patterns`))
	answer := s.program(account.Operator).call("GET /wave-patterns", nil)
	id := answer.headers.Get("X-Request-Id")
	answer.problem(http.StatusInternalServerError, "request ID "+id)
	s.await("the failure and the request in the log", func() bool { return strings.Count(s.log.String(), "requestId="+id) == 2 })
}
