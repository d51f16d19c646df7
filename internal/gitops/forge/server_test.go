package forge_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/gitops/forge/forgetest"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

// answering returns an entry whose forge is the handler.
func answering(t *testing.T, kind fleet.Forge, handle http.HandlerFunc) fleet.Repository {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return fleet.Repository{RepositoryRef: fleet.RepositoryRef{Name: "fleet", Forge: kind, URL: server.URL + "/team/fleet", Branch: "main"}, Token: "s3cret"}
}

func TestNoFailureReadsAsSuccessOrShowsTheToken(t *testing.T) {
	change := forge.Commit{Branch: forgetest.Branch, Files: map[string][]byte{"a.yaml": nil}}
	for name, c := range map[string]struct {
		handle http.HandlerFunc
		code   fault.Code
		cause  string
	}{
		"an outage": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, fault.Unavailable, "answered 502"},
		"a timeout": {status(http.StatusRequestTimeout), fault.Unavailable, "answered 408"},
		"an answer that is not HTTP": {func(w http.ResponseWriter, _ *http.Request) {
			connection, _, err := http.NewResponseController(w).Hijack()
			testkit.Check(err)
			defer connection.Close()
			fmt.Fprint(connection, "s3cret\r\n")
		}, fault.Unavailable, "the connection to"},
		"a cut": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, fault.Unavailable, "the connection to"},
		"an echo of the token": {func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"message": "no\n%s"}`, r.Header.Get("Authorization"))
		}, fault.Refused, `("no Bearer …")`},
		"a redirect to another host": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/sign-in?state=s3cret", http.StatusTemporaryRedirect)
		}, fault.Refused, "a redirect that Slipway does not follow"},
	} {
		for _, kind := range fleet.Forges {
			t.Run(name+" on "+string(kind), func(t *testing.T) {
				var calls atomic.Int64
				entry := answering(t, kind, func(w http.ResponseWriter, r *http.Request) { calls.Add(1); c.handle(w, r) })
				errs := forgetest.EveryCall(t, forgetest.Connect(entry), change, fleet.PullStatus{Number: 1, Head: "a"})
				for method, err := range errs {
					testkit.WantError(t, err, c.code, c.cause)
					if strings.Contains(err.Error(), "s3cret") {
						t.Errorf("%s shows a credential: %v", method, err)
					}
				}
				if name != "an echo of the token" { // after which Slipway asks whether the branch is gone
					testkit.WantEqual(t, int(calls.Load()), len(errs)) // nothing is tried again, or followed
				}
			})
		}
	}
}

func TestAnAnswerThatIsNotFromTheAPIIsNamed(t *testing.T) {
	for _, kind := range fleet.Forges {
		for _, body := range []string{"<html>Sign in</html>", "{}", "null", `{"created_at": "s3cret"}`} {
			c := forgetest.Connect(answering(t, kind, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
			testkit.WantError(t, c.Check(t.Context()), fault.Unavailable, "check the repository's type and URL")
			_, err := c.Get(t.Context(), 1)
			testkit.WantError(t, err, fault.Unavailable, "check the repository's type and URL")
			testkit.WantEqual(t, strings.Contains(err.Error(), "s3cret"), false)
		}
	}
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	c := forgetest.Connect(answering(t, fleet.Gitea, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 32<<20+1)) // the client hangs up
	}))
	testkit.WantError(t, c.Check(t.Context()), fault.TooLarge, "limit of 32 MiB")
}

func TestARedirectDoesNotTurnAWriteIntoARead(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		p := b.Propose()
		b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
			if r.Method == http.MethodGet {
				serve(w)
			} else {
				http.Redirect(w, r, r.URL.String(), http.StatusMovedPermanently)
			}
		})
		testkit.WantError(t, b.Client.Close(t.Context(), p.Number, ""), fault.Refused, "if the repository has moved, correct its URL")
	})
}

func TestARedirectLoopEnds(t *testing.T) {
	entry := answering(t, fleet.Gitea, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) })
	testkit.WantError(t, forgetest.Connect(entry).Check(t.Context()), fault.Refused, "a redirect that Slipway does not follow")
}

func TestTheCheckSeesWhatWouldStopAPushOrAPullRequest(t *testing.T) {
	for name, breakIt := range map[string]func(*bench){
		"an archived repository": func(b *bench) { b.amend("/fleet", fields{"archived": true}) },
		"a list that is hidden": func(b *bench) {
			b.replace(map[fleet.Forge]string{fleet.GitHub: "/pulls", fleet.GitLab: "/merge_requests"}[b.sim.Repository().Forge], status(http.StatusForbidden))
		},
		"a scope that only reads": func(b *bench) {
			b.sim.Configure(func(s *forgesim.Settings) { s.ReadOnlyToken = true })
			b.sim.Intercept(func(w http.ResponseWriter, _ *http.Request, serve func(http.ResponseWriter)) {
				w.Header().Set("X-OAuth-Scopes", "read:org, repo:status")
				serve(w)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, b *bench) {
				breakIt(b)
				testkit.WantError(t, b.Client.Check(t.Context()), fault.Refused, "the token may not")
			})
		})
	}
}

func TestTheHostOfAnArchiveGetsNoToken(t *testing.T) {
	b := start(t, fleet.GitHub)
	b.Commit("main", forgetest.Numbered("clusters", 30))
	var downloads atomic.Int64
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if strings.HasPrefix(r.URL.Path, "/codeload/") {
			downloads.Add(1)
			if r.Header.Get("Authorization") != "" {
				t.Error("the token went to another host")
			}
		}
		serve(w)
	})
	b.Read("")
	testkit.WantEqual(t, downloads.Load(), 1)
}

func TestOnlyTheEntrysCAIsTrustedAndTheAPIMayBeElsewhere(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		entry := b.Entry(forgetest.Writer)
		web := testkit.Must(url.Parse(entry.URL))
		front := httptest.NewUnstartedServer(http.StripPrefix("/git", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: web.Host})))
		front.Config.ErrorLog = log.New(io.Discard, "", 0)
		front.StartTLS()
		defer front.Close()
		entry.APIURL = front.URL + "/git/api/v3/"
		if entry.Forge == fleet.GitLab {
			entry.URL, entry.APIURL = front.URL+"/git"+web.Path, front.URL+"/git/api/v4"
		}
		for _, entry.CA = range []string{"", "not a certificate"} {
			testkit.WantError(t, forgetest.Connect(entry).Check(t.Context()), fault.Refused, "is not trusted")
		}
		entry.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
		b.OK(forgetest.Connect(entry).Check(t.Context()))
	})
}

func TestAClientReachesOnlyLoopbackInTests(t *testing.T) {
	for _, kind := range fleet.Forges {
		for _, host := range testkit.Beyond {
			c := forgetest.Connect(fleet.Repository{RepositoryRef: fleet.RepositoryRef{Forge: kind, URL: "https://" + host + "/team/fleet", Branch: "main"}})
			testkit.WantError(t, c.Check(t.Context()), fault.Refused, "reaches loopback only")
		}
	}
}

// clock is set by a test.
type clock struct{ unix atomic.Int64 }

func newClock() *clock {
	c := &clock{}
	c.unix.Store(time.Now().Unix())
	return c
}

func (c *clock) now() time.Time          { return time.Unix(c.unix.Load(), 0) }
func (c *clock) advance(d time.Duration) { c.unix.Add(int64(d.Seconds())) }

func TestNoCallIsMadeUntilARateLimitEnds(t *testing.T) {
	for _, limit := range []forgesim.Limit{forgesim.Primary, forgesim.Secondary} {
		onBoth(t, func(t *testing.T, b *bench) {
			p, change, clock := b.Propose(), b.Change(forgetest.Files{"a.yaml": ""}), newClock()
			clock.advance(-3 * time.Hour) // the two clocks need not agree
			c := forge.NewAt(b.Entry(forgetest.Writer), clock.now)
			b.sim.RateLimit(limit, 20*time.Minute)
			testkit.WantError(t, c.Check(t.Context()), fault.Unavailable, "the rate limit")

			b.sim.RateLimit(limit, 0)
			b.takeCalls()
			clock.advance(15 * time.Minute)
			for _, err := range forgetest.EveryCall(t, c, change, p) {
				testkit.WantError(t, err, fault.Unavailable, "makes no call to it until ")
			}
			testkit.WantEqual(t, b.takeCalls(), nil)
			clock.advance(6 * time.Minute)
			b.OK(c.Check(t.Context()))
		})
	}
}

func TestARateLimitSaysWhenItEnds(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for retryAfter, until := range map[string]string{"": "12:01:00", "90": "12:01:30", "-5": "12:00:01", "999999": "13:00:00", "Tue, 01 Jan 2030 12:07:00 GMT": "12:07:00"} {
		entry := answering(t, fleet.Gitea, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", noon.Format(http.TimeFormat))
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		testkit.WantError(t, forge.NewAt(entry, func() time.Time { return noon }).Check(t.Context()), fault.Unavailable, "until "+until+" UTC")
	}
}

func TestEachWayThatGitHubSaysARateLimitIsOne(t *testing.T) {
	for _, c := range []struct {
		status int
		header http.Header
		body   string
	}{
		{http.StatusForbidden, http.Header{"X-Ratelimit-Remaining": {"0"}}, ""},
		{http.StatusForbidden, http.Header{"Retry-After": {"60"}}, ""},
		{http.StatusForbidden, nil, `{"message": "You have exceeded a secondary rate limit."}`},
		{http.StatusUnprocessableEntity, nil, `{"message": "Validation Failed", "errors": [{"code": "custom", "message": "was submitted too quickly"}]}`},
	} {
		entry := answering(t, fleet.GitHub, func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), c.header)
			http.Error(w, c.body, c.status)
		})
		_, err := forgetest.Connect(entry).Open(t.Context(), forgetest.Branch, "Upgrade prod", "")
		testkit.WantError(t, err, fault.Unavailable, "makes no call to it until ")
	}
}
