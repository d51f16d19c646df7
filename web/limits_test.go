package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/testkit"
)

// refusalMemory is the most that client and server together may allocate for a request that is refused.
const refusalMemory = 20 * maxAdminBody

// statedLimit is a row of docs/reference/limits.md.
type statedLimit struct {
	number       string // without its unit
	most, status int
}

func statedLimits() map[string]statedLimit {
	rows, row := map[string]statedLimit{}, regexp.MustCompile(`(?m)^\| (.+) \| (\S+) ?(\w*) \| (\d+) \|$`)
	for _, cells := range row.FindAllStringSubmatch(string(testkit.Must(os.ReadFile("../docs/reference/limits.md"))), -1) {
		number, unit := strings.ReplaceAll(cells[2], ",", ""), map[string]float64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20}[cells[3]]
		rows[cells[1]] = statedLimit{number, int(testkit.Must(strconv.ParseFloat(number, 64)) * unit), testkit.Must(strconv.Atoi(cells[4]))}
	}
	return rows
}

// sized is a limit on one request.
type sized struct {
	within  int                      // the status at the limit, which may tell of a later check
	prepare func(n int) func() reply // makes a request of that size
}

// counted is a limit on how often something is done.
type counted struct {
	within int
	once   func(i int) reply
}

// It is not parallel, so that all that is allocated is its own. The client's waitTimeout is the deadline.
func TestEachStatedLimitHoldsAtItJustPastItAndFarPastIt(t *testing.T) {
	s, stated := startWith(t, setting{frozen: true, adjust: func(s *Server) {
		s.Proxy.Trusted = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
		sso := &auth.SSO{Provider: &auth.Provider{}} // it is never called, since no sign-in begins
		testkit.Check(s.pages.Accounts.SetSignInMethods(t.Context(), auth.SignInMethods{SSO: sso}))
	}}), statedLimits()
	take := func(what string) statedLimit {
		limit, ok := stated[what]
		if !ok {
			t.Fatalf("docs/reference/limits.md has no row %q", what)
		}
		delete(stated, what)
		return limit
	}
	refused := func(what string, n int, request func() reply, statuses ...int) (answer reply) {
		if used := testkit.Allocated(func() { answer = request() }); used > refusalMemory {
			t.Errorf("%s, %d: the refusal took %d MiB", what, n, used>>20)
		}
		if !slices.Contains(statuses, answer.status) || len(answer.body) > 16<<10 {
			t.Errorf("%s, %d: status %d, want %v, with %d bytes: %.500s", what, n, answer.status, statuses, len(answer.body), answer.body)
		}
		return answer
	}

	for what, each := range sizedLimits(s) {
		limit := take(what)
		if answer := each.prepare(limit.most)(); answer.status != each.within {
			t.Errorf("%s, %d: status %d, want %d: %.500s", what, limit.most, answer.status, each.within, answer.body)
		}
		answer := refused(what, limit.most+1, each.prepare(limit.most+1), limit.status)
		if limit.status != http.StatusRequestHeaderFieldsTooLarge && !strings.Contains(strings.ReplaceAll(answer.body, ",", ""), limit.number) {
			t.Errorf("%s: the refusal does not say %s: %.500s", what, limit.number, answer.body)
		}
		// Another limit may come first.
		far := max(min(1000*limit.most, 100_000), 2*limit.most)
		refused(what, far, each.prepare(far), limit.status, http.StatusRequestEntityTooLarge)
	}
	for what, each := range countedLimits(s) {
		limit := take(what)
		for i := range limit.most {
			each.once(i).want(each.within)
		}
		for i := limit.most; i < limit.most+50; i++ {
			refused(what, i+1, func() reply { return each.once(i) }, limit.status)
		}
	}
	s.program(account.Admin).call("PUT /wave-patterns/0", `{"waves": [{"selector": "*"}]}`).want(http.StatusOK) // one that exists can still be changed
	for what := range stated {
		t.Errorf("nothing tries the row %q of docs/reference/limits.md", what)
	}
}

func sizedLimits(s *site) map[string]sized {
	admin, operator, w := s.program(account.Admin), s.program(account.Operator), s.workload()
	kubeconfig := s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1))
	text := func(n int) string { return strings.Repeat("a", n) }
	list := func(n int, item any) []any { return slices.Repeat([]any{item}, n) }
	call := func(within int, operation string, body func(n int) object) sized {
		return sized{within, func(n int) func() reply {
			text := string(testkit.Must(json.Marshal(body(n))))
			return func() reply { return admin.offer(operation, text) }
		}}
	}
	importing := func(field string, value func(n int) any) sized {
		return call(http.StatusOK, "POST /clusters/test", func(n int) object { return object{"kubeconfig": kubeconfig, field: value(n)} })
	}
	waves := func(waves func(n int) []any) sized {
		return call(http.StatusOK, "PUT /wave-patterns/0", func(n int) object { return object{"waves": waves(n)} })
	}
	distinct := func(n int) string {
		words := make([]string, n)
		for i := range words {
			words[i] = strconv.Itoa(i)
		}
		return strings.Join(words, ",")
	}
	filtering := func(request string) sized {
		return sized{http.StatusOK, func(n int) func() reply {
			return func() reply { return admin.call(request+distinct(min(n, 10_000)), nil) } // more would not fit in an address
		}}
	}
	padded := func(c client) sized {
		return sized{http.StatusNotFound, func(n int) func() reply {
			body := "{" + strings.Repeat(" ", n-2) + "}"
			return func() reply { return c.offer("POST /upgrades/none/pause", body) }
		}}
	}
	someone := "/users/" + s.user("someone", account.Viewer).ID
	return map[string]sized{
		"The address and headers of a request": {http.StatusOK, func(n int) func() reply {
			if n > 64<<10 {
				n += 4096 // net/http allows for the size of its buffer
			}
			return func() reply { return admin.call("GET /clusters?q="+text(n), nil) }
		}},
		"The body of a request":          padded(operator),
		"The body of an admin's request": padded(admin),
		"Keys and values in a JSON body": call(http.StatusUnprocessableEntity, "POST /clusters/test", func(n int) object { return object{"utilities": list(n-3, 0)} }),
		"A kubeconfig":                   importing("kubeconfig", func(n int) any { return kubeconfig + strings.Repeat("#", n-len(kubeconfig)) }),

		"Characters in a name": call(http.StatusOK, "PUT /wave-patterns/0", func(n int) object {
			return object{"waves": list(1, object{"selector": "*", "name": strings.Repeat("é", n)})}
		}),
		"Characters in the name of an EKS cluster": call(http.StatusOK, "POST /eks-clusters/import", func(n int) object { return object{"clusters": list(1, object{"eksName": text(n)})} }),
		"Characters in a proxy URL": call(http.StatusOK, "POST /eks-clusters/import", func(n int) object {
			return object{"clusters": list(1, object{"eksName": "a"}), "proxyUrl": text(n-len("@localhost")) + "@localhost"}
		}),
		"Characters in a reason":   call(http.StatusOK, "POST /fleet/pause", func(n int) object { return object{"reason": strings.Repeat("é", n)} }),
		"Characters in an image":   call(http.StatusNotFound, "POST /clusters/none/upgrades", func(n int) object { return object{"version": "v1.34.1", "image": text(n)} }),
		"Characters in a password": call(http.StatusNoContent, "PUT "+someone+"/password", func(n int) object { return object{"password": text(n)} }),

		"Labels of an imported cluster": importing("labels", func(n int) any {
			labels := object{}
			for i := range n {
				labels[strconv.Itoa(i)] = ""
			}
			return labels
		}),
		"Characters in a label's key":           importing("labels", func(n int) any { return object{text(n): ""} }),
		"Characters in a label's value":         importing("labels", func(n int) any { return object{"env": text(n)} }),
		"Conditions of a selector":              waves(func(n int) []any { return list(1, object{"selector": strings.Repeat("a,", n-1) + "a"}) }),
		"Values in one condition of a selector": waves(func(n int) []any { return list(1, object{"selector": "a notin (" + distinct(n) + ")"}) }),
		"Utilities of a cluster":                call(http.StatusOK, "PATCH /clusters/"+w.id, func(n int) object { return object{"utilities": list(n, "a")} }),

		"EKS clusters in one import": call(http.StatusOK, "POST /eks-clusters/import", func(n int) object { return object{"clusters": list(n, object{"eksName": "a"})} }),
		"Add-ons in a request": call(http.StatusNotFound, "POST /clusters/none/upgrades", func(n int) object {
			versions := object{}
			for i := range n {
				versions[strconv.Itoa(i)] = "keep"
			}
			return object{"version": "1.34", "addonVersions": versions}
		}),
		"Groups in the order of an upgrade":      call(http.StatusNotFound, "POST /clusters/none/upgrades", func(n int) object { return object{"version": "v1.34.1", "order": list(n, "a")} }),
		"Waves of a rollout":                     waves(func(n int) []any { return list(n, object{"selector": "*"}) }),
		"Clusters of a wave":                     waves(func(n int) []any { return list(1, object{"clusterIds": list(n, w.id)}) }),
		"Words in a search":                      filtering("GET /clusters?q="),
		"Actions in a filter of the audit trail": filtering("GET /audit?action="),
		"Rows in a page of a list": {http.StatusOK, func(n int) func() reply {
			return func() reply { return admin.call(fmt.Sprint("GET /clusters?limit=", n), nil) }
		}},
		"Hours of a snooze":          call(http.StatusNotFound, "POST /warnings/none/snooze", func(n int) object { return object{"reason": "known", "hours": n} }),
		"Roles of an account":        call(http.StatusOK, "PUT "+someone+"/roles", func(n int) object { return object{"roles": list(n, object{"role": "viewer"})} }),
		"Days until a token expires": call(http.StatusCreated, "POST /account/tokens", func(n int) object { return object{"name": "ci", "days": n} }),
	}
}

// offer is call for a body that the server may refuse unread. It waits to be asked for it, or the refusal could be lost with the connection.
func (c client) offer(operation, body string) reply {
	conn, answer := c.with("Content-Type", "application/json").begin(strings.Replace(operation, " ", " /api/v1", 1), len(body))
	if first := answer(); first.status != http.StatusContinue {
		return first
	}
	testkit.Must(conn.Write([]byte(body)))
	return answer()
}

func countedLimits(s *site) map[string]counted {
	s.withPassword("ben")
	from := func(address string) client { return s.anonymous().with("X-Forwarded-For", address) }
	approver, viewer := s.browser(account.Approver), s.program(account.Viewer)
	operator := s.program(account.Operator)
	return map[string]counted{
		"Saved wave patterns": {http.StatusOK, func(i int) reply {
			return operator.call(fmt.Sprint("PUT /wave-patterns/", i), `{"waves": [{"selector": "*"}]}`)
		}},
		"API tokens of an account": {http.StatusOK, func(int) reply {
			answer := approver.post("/account/tokens", fields{"name": "ci", "days": "1"})
			answer.body = "" // it lists every token
			return answer
		}},
		"Sockets of an account": {http.StatusSwitchingProtocols, func(int) reply {
			open, handshake := viewer.dial("/rollouts")
			if open.conn != nil {
				testkit.Must(open.next())
			}
			return handshake
		}},
		"Wrong passwords for one name, from all addresses": {http.StatusUnauthorized, func(i int) reply {
			return from(fmt.Sprint("198.51.100.", i)).post("/login", fields{"name": "ben", "password": "a guess"})
		}},
		"Wrong passwords for one name, from one address": {http.StatusUnauthorized, func(int) reply {
			return from("192.0.2.1").post("/login", fields{"name": "ada", "password": "a guess"})
		}},
		"Failed sign-ins from one address": {http.StatusUnauthorized, func(int) reply { return from("192.0.2.2").get(handlers.SSOReturnPath) }},
	}
}

// It is not parallel, so that all that is allocated is its own.
func TestWhatASocketSendsIsDroppedAndNotHeld(t *testing.T) {
	const size = 64 << 20
	s := start(t)
	live, chunk := s.program(account.Viewer).watch("/audit"), make([]byte, 1<<20)
	used := testkit.Allocated(func() {
		flood := testkit.Must(live.conn.NextWriter(websocket.BinaryMessage))
		for range size / len(chunk) {
			testkit.Must(flood.Write(chunk))
		}
		testkit.Check(flood.Close())
		s.announce("It still works")
		live.until("It still works")
	})
	if used >= size { // not less, since under the race detector a pool drops a quarter of its buffers
		t.Errorf("a message of %d MiB took %d MiB", size>>20, used>>20)
	}
}

// It is not parallel, so that all that is allocated is its own.
func TestABodyThatIsFullOfSmallValuesIsRefusedCheaply(t *testing.T) {
	admin := start(t).program(account.Admin)
	for _, value := range []string{"0,", "{},", "1e999,", "["} {
		body := `{"utilities": [` + strings.Repeat(value, (maxAdminBody-100)/len(value)) + "0]}"
		if used := testkit.Allocated(func() { admin.offer("POST /clusters/test", body).want(http.StatusRequestEntityTooLarge) }); used > refusalMemory {
			t.Errorf("a body of %s took %d MiB", value, used>>20)
		}
	}
}
