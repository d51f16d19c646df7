package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

func TestTheConfigCommandsShowARefusedFileAndWhatIsInForce(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"file": "%s %s", "problem": "line 3 is bad", "checks": [{"name": "errors", "type": "prometheus"}],
			"repositories": [{"name": "fleet", "type": "gitea", "url": "https://example.com/a/b", "branch": "main", "merge": true}]}`, r.Method, r.URL.Path)
	}))
	defer server.Close()
	for verb, request := range map[string]string{"status": "GET /api/v1/config ", "reload": "POST /api/v1/config/reload "} {
		var out strings.Builder
		cmd := Group("config", "", ConfigCommands(func(string) string { return "" }, nil)...)
		cmd.SetOut(&out)
		cmd.SetArgs([]string{verb, "--server", server.URL, "--token", "dummy"})
		testkit.Check(cmd.ExecuteContext(t.Context()))
		for _, want := range []string{request, "line 3 is bad", "errors prometheus *", "fleet gitea https://example.com/a/b main - * - yes"} {
			if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
				t.Errorf("%s: no %q in:\n%s", verb, want, &out)
			}
		}
	}
}
