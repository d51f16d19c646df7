//go:build e2e

package binary

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

// Program uses the JSON API as an admin's script would.
type Program struct {
	T          *testing.T
	URL, Token string
}

// AdminOf adds an admin, with a token.
func (b Binary) AdminOf(s *Server) Program {
	b.Run("correct horse battery", "user", "add", "root", "--role", "admin", "--password-stdin")
	token := testkit.Must(b.Command("token", "create", "--user", "root").Output())
	return Program{b.T, s.URL + "/api/v1", strings.TrimSpace(string(token))}
}

// Admin uses the token that the demo prints. It can be called once.
func (s *Server) Admin() Program {
	return Program{s.t, s.URL + "/api/v1", s.Prints(`API token: (\w+)`)}
}

// Call checks the status of a request such as "GET /clusters", and decodes the answer.
func Call[T any](p Program, status int, request, body string) (answer T) {
	p.T.Helper()
	if text := p.Text(status, request, body); strings.TrimSpace(text) != "" {
		testkit.Check(json.Unmarshal([]byte(text), &answer))
	}
	return answer
}

// Text is Call for an answer in any format.
func (p Program) Text(status int, request, body string) string {
	p.T.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(p.T.Context(), method, p.URL+path, strings.NewReader(body)))
	r.Header = http.Header{"Authorization": {"Bearer " + p.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		p.T.Fatal(err)
	}
	defer response.Body.Close()
	text := testkit.Must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		p.T.Fatalf("%s: status %d, want %d: %s", request, response.StatusCode, status, text)
	}
	return string(text)
}
