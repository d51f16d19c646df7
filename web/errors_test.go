package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
)

// wantLinks checks that the page's own content links to each address.
func (r reply) wantLinks(addresses ...string) reply {
	r.client.t.Helper()
	var got []string
	for _, link := range elements(elements(r.document(), "main")[0], "a") {
		got = append(got, attr(link, "href"))
	}
	for _, address := range addresses {
		if !slices.Contains(got, address) {
			r.client.t.Errorf("%s links to %q, and not to %s", r.request, got, address)
		}
	}
	return r
}

func TestAForbiddenPageNamesTheRoleThatItTakesAndWhomToAsk(t *testing.T) {
	t.Parallel()
	f := federate(t)
	f.browser(account.Viewer).get("/users").
		want(http.StatusForbidden, "takes the admin role", "You are signed in as viewer", "who can change your roles").wantLinks("/account", "/").wantInert()
	f.signIn(person("ada", "shop")).get("/users").
		want(http.StatusForbidden, "team=shop", "which group to join").wantNot("who can change your roles")
	f.browser(account.Admin).post("/logout", fields{"csrf": "old"}).want(http.StatusForbidden, "send it again").wantNot("ask an admin")
}

func TestAPageThatIsNotFoundOffersItsListAndASearch(t *testing.T) {
	t.Parallel()
	s := start(t)
	viewer := s.browser(account.Viewer)
	page := viewer.get("/clusters/prod-eu").want(http.StatusNotFound, "mistyped").wantLinks("/clusters", "/").wantNot("other teams").wantInert()
	page.wantKept("/search", fields{"q": "prod-eu"})
	viewer.get("/nowhere/at/all").want(http.StatusNotFound, "nothing at this address").wantLinks("/").wantKept("/search", fields{"q": ""})
	viewer.get("/clusters/%22%3E%3Cscript%3E%FF").want(http.StatusNotFound).wantInert()
}

func TestAPageThatIsNotFoundDoesNotTellWhetherAnotherTeamHasIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	theirs := s.imported(s.sandbox.AddStandalone("zebra", "v1.33.5", 1)).ID
	ada, _ := s.member("ada", shopOperator)
	hidden := ada.get("/clusters/"+theirs).want(http.StatusNotFound, "team=shop", "other teams")
	if got, want := textOf(hidden.document()), textOf(ada.get("/clusters/x").document()); got != want {
		t.Errorf("another team's cluster gives %q, and none gives %q", got, want)
	}
}

func TestThePageOfAnInternalErrorHasTheIDThatFindsItsCause(t *testing.T) {
	t.Parallel()
	const cause = "only for the log"
	s := startWith(t, setting{adjust: func(s *Server) {
		addLivePage(s, "/fails", func(echo.Context) error { return errors.New(cause) })
	}})
	page := s.browser(account.Viewer).get("/fails")
	id := page.headers.Get(echo.HeaderXRequestID)
	page.want(http.StatusInternalServerError, "give an admin the request ID "+id).wantNot(cause).wantLinks("/").wantInert()
	if !slices.ContainsFunc(strings.Split(s.log.String(), "\n"), func(line string) bool {
		return strings.Contains(line, cause) && strings.HasSuffix(line, "requestId="+id)
	}) {
		t.Errorf("no line has both the cause and the ID %q:\n%s", id, &s.log)
	}
}
