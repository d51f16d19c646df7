package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// cutShort answers a request that has the parameter "cut" with a 418 once it is admitted, so that it changes nothing.
func cutShort(s *Server) {
	s.echo.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if c.QueryParam("cut") == "" {
				return next(c)
			}
			return c.NoContent(http.StatusTeapot)
		}
	})
}

// tryEverything follows each link from the front page on, and has each button's request admitted. It returns how many it tried.
func (c client) tryEverything(who string) int {
	tried := map[string]bool{}
	isNew := func(method string, u *url.URL) bool {
		key := method + u.Path + strings.Join(slices.Sorted(maps.Keys(u.Query())), "&")
		defer func() { tried[key] = true }()
		return u.Host == "" && !u.Query().Has("sort") && !tried[key]
	}
	for pages := []reply{c.get("/")}; len(pages) > 0; pages = pages[1:] {
		here := testkit.Must(url.Parse(pages[0].address()))
		for _, n := range elements(pages[0].document(), "a", "form", "button") {
			to := testkit.Must(here.Parse(attr(n, "href") + attr(n, "action") + attr(n, "formaction")))
			var got reply
			switch posts := attr(n, "method") == "post" || attr(n, "formaction") != ""; {
			case n.Data == "form" && len(elements(n, "button")) == 0:
				continue
			case posts && isNew(http.MethodPost, to):
				got = c.staying().post(to.Path+"?cut=1", nil)
			case !posts && isNew(http.MethodGet, to):
				got = c.get(to.RequestURI())
				pages = append(pages, got)
			default:
				continue
			}
			if got.status >= http.StatusBadRequest && got.status != http.StatusTeapot || got.status == http.StatusSeeOther {
				c.t.Errorf("%s is offered %q on %s, and %s answers %d", who, textOf(n), here, got.request, got.status)
			}
		}
	}
	return len(tried)
}

func TestNobodyIsOfferedALinkOrAButtonThatIsRefused(t *testing.T) {
	t.Parallel()
	with := withCatalog(fleet.Rules{})
	with.adjust = cutShort
	s := startWith(t, with)
	shop, zebra, _ := s.teams()
	admin := s.program(account.Admin)
	admin.call("POST /clusters/"+zebra["idle"]+"/vpc", object{"vpcId": shop["vpcs"], "secondary": true}).want(http.StatusOK)
	admin.call("PATCH "+s.hosted(awssim.EKSSpec{Name: "shop-eks"}).path, object{"labels": object{"team": "shop"}}).want(http.StatusOK)
	s.surveyed()
	testkit.Must(s.Upgrades.PauseAll(t.Context(), s.user("admin", account.Admin), "a drill"))
	for name, grants := range map[string][]account.Grant{
		"a-viewer":                  {fleetViewer},
		"an-operator":               {{Role: account.Operator, Selector: selector.Everything}},
		"the-shops-approver":        {shopApprover},
		"a-viewer-who-operates-one": {fleetViewer, shopOperator},
		"a-member-of-two-teams":     {shopApprover, {Role: account.Viewer, Selector: "team=zebra"}},
	} {
		person, _ := s.member(name, grants...)
		if tried := person.tryEverything(name); tried < 25 {
			t.Errorf("%s found only %d links and buttons", name, tried)
		}
	}
}

func TestALimitedPersonIsToldOfTheLimitAndNeverThatTheFleetIsEmpty(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.workload()
	nobody, _ := s.member("ada", account.Grant{Role: account.Operator, Selector: "team=shpo"})
	for _, page := range []string{"/", "/clusters", "/eks-clusters", "/vpcs", "/warnings", "/upgrades", "/rollouts", "/audit", "/search?q=prod"} {
		text := textOf(nobody.get(page).want(http.StatusOK).document())
		if !strings.Contains(text, "You see only the clusters that match team=shpo") {
			t.Errorf("%s does not tell of the limit: %s", page, text)
		}
		for _, claim := range []string{" yet", "clusters found", "VPCs found", "No warnings What", "Ask an admin to import", "Nothing right now"} {
			if strings.Contains(text, claim) {
				t.Errorf("%s says %q: %s", page, claim, text)
			}
		}
	}
	s.browser(account.Viewer).get("/clusters").wantNot("You see only")
}
