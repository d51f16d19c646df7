package web

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/testkit"
	"slipway/jobs/accounts"
)

var updateReference = flag.Bool("update-reference", false, "write the reference in docs/api.md again")

const (
	apiManual       = "../docs/api.md"
	referenceMarker = "<!-- The rest is generated: go test ./web -run TestTheReference -update-reference -->\n"
)

func TestTheReferenceHasEveryOperationWithItsRole(t *testing.T) {
	t.Parallel()
	guide, have, found := strings.Cut(string(testkit.Must(os.ReadFile(apiManual))), referenceMarker)
	if !found {
		t.Fatalf("docs/api.md lacks the line %s", referenceMarker)
	}
	want := operationTable(start(t))
	if *updateReference {
		testkit.Check(os.WriteFile(apiManual, []byte(guide+referenceMarker+want), 0o644))
	} else if diff := cmp.Diff(have, want); diff != "" {
		t.Errorf("docs/api.md is out of date. %s%s", referenceMarker, diff)
	}
	for _, named := range regexp.MustCompile("`(GET|POST|PUT|PATCH|DELETE) /[^`]*`").FindAllString(guide, -1) {
		if !strings.Contains(want, named) {
			t.Errorf("docs/api.md tells of %s, which is no operation", named)
		}
	}
}

// operationTable lists the OpenAPI document, with the roles that the server enforces. A limited role tries each operation, to learn which take the whole fleet.
func operationTable(s *site) string {
	var document struct {
		Paths map[string]map[string]struct{ Summary string }
	}
	testkit.Check(json.Unmarshal([]byte(s.anonymous().call("GET /openapi.json", nil).want(http.StatusOK).body), &document))

	ctx := s.t.Context()
	user := testkit.Must(s.Accounts.SetGrants(ctx, accounts.Host, s.user("limited", account.Viewer).ID, []account.Grant{{Role: account.Approver, Selector: "team=shop"}}))
	limited := s.anonymous().with("Authorization", "Bearer "+testkit.Must(s.Accounts.CreateTokenFor(ctx, user.Name, "reference", 1)))

	var table strings.Builder
	table.WriteString("\n| Operation | Role | What it does |\n|---|---|---|\n")
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		for _, verb := range slices.Sorted(maps.Keys(document.Paths[path])) {
			method, pattern := strings.ToUpper(verb), strings.NewReplacer("{", ":", "}", "").Replace(path)
			role := string(s.server.rules[route{method, pattern}].role)
			answer := limited.call(method+" "+strings.TrimPrefix(pattern, api.Prefix), nil)
			if role != string(account.Admin) && answer.status == http.StatusForbidden {
				role += ", for the whole fleet"
			}
			fmt.Fprintf(&table, "| `%s %s` | %s | %s |\n", method, strings.TrimPrefix(path, api.Prefix), role, document.Paths[path][verb].Summary)
		}
	}
	return table.String()
}
