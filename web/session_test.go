package web

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/argon2"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs/accounts"
)

const password = "correct horse battery"

// withPassword adds a viewer whose hash is real, but costs next to nothing to check.
func (s *site) withPassword(name string) {
	salt := []byte("some salt")
	key := argon2.IDKey([]byte(s.secret(password)), salt, 1, 8, 1, 32)
	hash := "$argon2id$v=19$m=8,t=1,p=1$" + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key)
	s.update(func(tx db.Tx) error {
		return tx.AddUser(s.t.Context(), account.User{ID: fleet.NewID(), Name: name, Role: account.Viewer}, hash, s.Now())
	})
}

func TestSigningInLeadsToThePageThatWasAskedFor(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withPassword("ada")
	const asked = "/clusters?q=env=prod,eu*"
	form := s.anonymous().get(asked).follow().want(http.StatusOK).wantInert()

	wrong := form.submit("/login", fields{"name": "ada", "password": s.secret("not the password")})
	wrong.want(http.StatusUnauthorized, "the name or the password is wrong").wantKept("/login", fields{"name": "ada", "password": ""})
	if wrong.cookie() != nil {
		t.Error("a wrong password set a cookie")
	}
	if page := wrong.submit("/login", fields{"password": password}).follow().want(http.StatusOK, "ada"); page.request != "GET "+asked {
		t.Errorf("it led to %s", page.request)
	}
}

func TestTheCookieIsHiddenFromScriptsAndSecureOverHTTPS(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withPassword("ada")
	for scheme, secure := range map[string]bool{"http": false, "https": true} {
		cookie := s.anonymous().with("X-Forwarded-Proto", scheme).post("/login", fields{"name": "ada", "password": password}).want(http.StatusSeeOther).cookie()
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != secure || cookie.Domain != "" || cookie.MaxAge != int(accounts.SessionLifetime.Seconds()) {
			t.Errorf("over %s, the cookie is %s", scheme, cookie)
		}
	}
}

func TestNextCannotLeaveTheSite(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withPassword("ada")
	for _, next := range []string{
		"https://elsewhere.example", "//elsewhere", "///elsewhere", `/\elsewhere`, "/\t/elsewhere", "/./\\elsewhere", "/a/..//elsewhere",
		"elsewhere.example", "javascript:alert(1)", " //elsewhere", "/clusters\n", "/clusters?\r\nSet-Cookie: a=b", "http:/elsewhere",
	} {
		signedIn := s.anonymous().post("/login", fields{"name": "ada", "password": password, "next": next}).want(http.StatusSeeOther)
		if got := signedIn.headers.Get("Location"); got != "/" {
			t.Errorf("next=%q led to %q", next, got)
		}
		s.anonymous().get("/login?next="+url.QueryEscape(next)).wantKept("/login", fields{"next": "/"})
	}
}

func TestSigningOutEndsTheSessionOnTheServer(t *testing.T) {
	t.Parallel()
	s := start(t)
	here, elsewhere := s.browser(account.Viewer), s.browser(account.Viewer)
	if cookie := here.get("/").submit("/logout", nil).want(http.StatusSeeOther).cookie(); cookie == nil || cookie.MaxAge >= 0 {
		t.Errorf("the cookie is not removed: %v", cookie)
	}
	here.get("/").want(http.StatusSeeOther)
	elsewhere.get("/").want(http.StatusOK)
}

func TestGuessingOnePasswordIsStoppedEvenForTheRightOne(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	s.withPassword("ada")
	for range 10 {
		s.anonymous().post("/login", fields{"name": "ada", "password": "a guess"}).want(http.StatusUnauthorized)
	}
	right := fields{"name": "ada", "password": password}
	s.anonymous().post("/login", right).want(http.StatusTooManyRequests, "too many failed sign-ins")
	s.skew.Add(int64(time.Hour))
	s.anonymous().post("/login", right).want(http.StatusSeeOther)
}

func TestAForwardedAddressDoesNotDodgeTheSignInLimit(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	guess := func(i int) reply {
		name, address := fmt.Sprint("user", i/10), fmt.Sprint("192.0.2.", i)
		if i%10 == 0 {
			s.withPassword(name) // each name stays within its own limit
		}
		return s.anonymous().with("X-Forwarded-For", address).with("X-Real-IP", address).post("/login", fields{"name": name, "password": "a guess"})
	}
	for i := range 50 {
		guess(i).want(http.StatusUnauthorized)
	}
	guess(50).want(http.StatusTooManyRequests)
}

func TestTheSetupLinkWorksOnceAndIsNeverLogged(t *testing.T) {
	t.Parallel()
	s := start(t)
	token := testkit.Must(s.Accounts.SetupToken(t.Context()))
	s.anonymous().get("/login").want(http.StatusOK, "no admin yet")
	for _, wrong := range []string{"", auth.NewToken()} {
		s.anonymous().get("/setup?token="+wrong).want(http.StatusForbidden, "not valid")
		s.anonymous().post("/setup", fields{"token": wrong, "name": "eve", "password": password}).want(http.StatusForbidden, "not valid")
	}

	form := s.anonymous().get("/setup?token=" + token).want(http.StatusOK).wantInert()
	form = form.submit("/setup", fields{"name": "ada", "password": "short"}).want(http.StatusUnprocessableEntity, "a password must have")
	home := form.submit("/setup", fields{"password": s.secret(password)}).follow().want(http.StatusOK, "ada")
	home.client.get("/clusters/import").want(http.StatusOK)

	s.anonymous().get("/setup?token="+token).want(http.StatusForbidden, "has been used")
	form.submit("/setup", fields{"name": "eve", "password": password}).want(http.StatusForbidden, "has been used")
	s.stop()
	if log := s.log.String(); strings.Contains(log, token) || !strings.Contains(log, "path=/setup") {
		t.Errorf("the log must have the path and not the token:\n%s", log)
	}
}

func TestOnlyTheDemoSignsInWithoutAPassword(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.user("admin", account.Admin)
	if page := s.anonymous().get("/login"); strings.Contains(page.body, "/login/demo") || strings.Contains(page.body, "Simulated") {
		t.Error("the real server's sign-in page looks like the demo's")
	}
	s.anonymous().post("/login/demo", fields{"role": "admin"}).want(http.StatusUnauthorized)
	s.browser(account.Viewer).post("/login/demo", fields{"role": "admin"}).want(http.StatusNotFound)

	demo := startWith(t, setting{simulated: true})
	for _, role := range account.Roles {
		demo.user(string(role), role)
		form := demo.anonymous().get("/login").wantInert()
		form.submit("/login/demo", fields{"role": string(role)}).follow().want(http.StatusOK, "Simulated fleet", string(role))
	}
	demo.user("ada", account.Admin)
	demo.anonymous().post("/login/demo", fields{"role": "ada"}).want(http.StatusUnprocessableEntity, "not a role")
	admin := fields{"role": "admin"}
	demo.anonymous().with("Sec-Fetch-Site", "cross-site").post("/login/demo", admin).want(http.StatusForbidden)
	demo.anonymous().with("Host", "elsewhere.example:8080").post("/login/demo", admin).want(http.StatusForbidden, "open it as localhost")
	demo.anonymous().with("Host", "localhost:8080").post("/login/demo", admin).want(http.StatusSeeOther)
}
