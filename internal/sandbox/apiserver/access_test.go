package apiserver

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"slipway/internal/sandbox/sim"
)

func (s *Server) get(path, token string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	s.serve(w, r)
	return w
}

func TestARotatedTokenAndAForbiddenReadAreRefused(t *testing.T) {
	t.Parallel()
	server := New(&sim.Host{Mux: http.NewServeMux()}, "lab", "v1.33.5", Builtin)
	old := server.access.token
	server.RotateToken()
	server.Forbid("deployments")
	if code := server.get("/version", old).Code; code != http.StatusUnauthorized {
		t.Errorf("the old token got %d", code)
	}
	answer := server.get("/apis/apps/v1/namespaces/bifrost/deployments", server.access.token)
	if !strings.Contains(answer.Body.String(), `cannot list resource \"deployments\" in API group \"apps\" in the namespace \"bifrost\"`) {
		t.Errorf("a forbidden read got %s", answer.Body)
	}
}
