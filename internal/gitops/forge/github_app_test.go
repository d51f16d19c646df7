package forge_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/gitops/forge/forgetest"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

// count returns how many calls have the text in their name.
func count(calls []string, text string) int {
	return len(slices.DeleteFunc(slices.Clone(calls), func(call string) bool { return !strings.Contains(call, text) }))
}

func TestAnAppGetsOneTokenForOneRepository(t *testing.T) {
	b := start(t, fleet.GitHub)
	var asked testkit.Transcript
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if strings.HasSuffix(r.URL.Path, "/access_tokens") {
			body := string(testkit.Must(io.ReadAll(io.TeeReader(r.Body, &asked))))
			r.Body = io.NopCloser(strings.NewReader(body))
		}
		serve(w)
	})
	b.Client = forgetest.Connect(b.sim.AppRepository())
	b.OK(b.Client.Check(t.Context()))
	p := b.Await(b.Propose().Number, forgetest.Unblocked)
	b.OK(b.Client.Merge(t.Context(), p.Number, p.Head))
	testkit.WantEqual(t, asked.String(), `{"repositories":["fleet"],"permissions":{"checks":"read","contents":"write","pull_requests":"write","statuses":"read"}}`+"\n")
}

func TestAnAppsTokenIsRenewedBeforeItEnds(t *testing.T) {
	b, clock := start(t, fleet.GitHub), newClock()
	b.sim.Configure(func(s *forgesim.Settings) { s.TokenLifetime = 4 * time.Minute })
	clock.advance(-5 * time.Minute) // GitHub accepts a JWT from a clock that is behind, but not from one that is ahead
	b.Client = forge.NewAt(b.sim.AppRepository(), clock.now)
	b.Read("")
	testkit.WantEqual(t, count(b.takeCalls(), "access_tokens"), 1)
	clock.advance(5 * time.Minute)
	b.Read("")
	testkit.WantEqual(t, count(b.takeCalls(), "access_tokens"), 1)
}

func TestAnAppsRevokedTokenIsReplaced(t *testing.T) {
	b := start(t, fleet.GitHub)
	c := forgetest.Connect(b.sim.AppRepository())
	b.OK(c.Check(t.Context()))
	b.sim.RevokeTokens()
	testkit.WantError(t, c.Check(t.Context()), fault.Unavailable, "the next call gets a new one")
	b.OK(c.Check(t.Context()))
}

func TestAnAppThatCannotWorkIsToldWhy(t *testing.T) {
	b := start(t, fleet.GitHub)
	for role, cause := range map[forgetest.Role]string{forgetest.Stranger: "install the app on that repository", forgetest.Reader: "give it write access"} {
		b.Entry(role)
		_, err := forgetest.Connect(b.sim.AppRepository()).Get(t.Context(), 1)
		testkit.WantError(t, err, fault.Refused, cause)
	}
	late := forge.NewAt(b.sim.AppRepository(), func() time.Time { return time.Now().Add(-time.Hour) })
	testkit.WantError(t, late.Check(t.Context()), fault.Refused, "its private key and this server's clock")
}

func TestAPrivateKeyIsReadAsPeoplePasteIt(t *testing.T) {
	key := string(start(t, fleet.GitHub).sim.AppRepository().App.PrivateKey)
	for _, pasted := range []string{key, "\ufeff" + strings.ReplaceAll(key, "\n", "\r\n"), strings.ReplaceAll(key, "\n", `\n`), "\n  " + strings.ReplaceAll(key, "\n", " \n  ")} {
		testkit.WantEqual(t, string(testkit.Must(forge.ParsePrivateKey(pasted))), key)
	}
	for _, pasted := range []string{"", "Iv23li", key[:len(key)/2]} {
		_, err := forge.ParsePrivateKey(pasted)
		testkit.WantError(t, err, fault.Invalid, "use the whole .pem file")
	}
}
