package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"slipway/handlers"
	"slipway/internal/auth"
	"slipway/internal/fault"
)

var rightPassword, wrongPassword = fields{"name": "ada", "password": password}, fields{"name": "ada", "password": "a guess"}

// deviceCookie returns what a browser keeps of a sign-in once its session is over.
func (r reply) deviceCookie() *http.Cookie {
	for _, cookie := range (&http.Response{Header: r.headers}).Cookies() {
		if cookie.Name != handlers.SessionCookie && cookie.MaxAge > 0 && cookie.HttpOnly {
			return cookie
		}
	}
	r.client.t.Fatalf("the browser is given nothing to keep: %v", r.headers)
	return nil
}

func TestGuessesLockTheOwnerOutNeitherAtAnotherAddressNorInTheirOwnBrowser(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true, adjust: func(s *Server) { s.Proxy.Trusted = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} }})
	s.withPassword("ada")
	from := func(c client, host int) client { return c.with("X-Forwarded-For", fmt.Sprint("192.0.2.", host)) }
	guessFrom := func(host int) {
		for range 10 {
			from(s.anonymous(), host).post("/login", wrongPassword).want(http.StatusUnauthorized)
		}
	}

	guessFrom(1)
	from(s.anonymous(), 1).post("/login", rightPassword).want(http.StatusTooManyRequests)
	signedIn := from(s.anonymous(), 99).post("/login", rightPassword).want(http.StatusSeeOther)

	// The guesser now has many addresses, and the owner shares one of them, as behind a proxy that is not trusted.
	for host := 2; host <= 10; host++ {
		guessFrom(host)
	}
	from(s.anonymous(), 99).post("/login", rightPassword).want(http.StatusTooManyRequests)
	device := signedIn.deviceCookie()
	anothers := &http.Cookie{Name: device.Name, Value: auth.NewDeviceToken("the hash of another password")}
	from(s.anonymous().withCookie(anothers), 1).post("/login", rightPassword).want(http.StatusTooManyRequests)
	own := from(s.anonymous().withCookie(device), 1)
	own.post("/login", rightPassword).want(http.StatusSeeOther)

	for range 10 {
		own.post("/login", wrongPassword).want(http.StatusUnauthorized)
	}
	own.post("/login", rightPassword).want(http.StatusTooManyRequests)

	// The owner can still change the password, and their browser is then known by the new one.
	const next = "a second password"
	changed := s.withSession(signedIn.session()).post("/account/password", fields{"present": password, "password": next, "again": next}).want(http.StatusSeeOther)
	from(s.anonymous().withCookie(changed.deviceCookie()), 1).post("/login", fields{"name": "ada", "password": next}).want(http.StatusSeeOther)
}

func TestWrongPasswordsKeepNobodyFromSingleSignOn(t *testing.T) {
	t.Parallel()
	f := federate(t)
	for i := 0; ; i++ {
		name := fmt.Sprint("user", i)
		f.withPassword(name)
		if _, err := f.Accounts.Authenticate(t.Context(), name, "a guess", "127.0.0.1", ""); fault.CodeOf(err) == fault.TooMany {
			break
		} else if i == 500 {
			t.Fatal("the address is never limited")
		}
	}
	f.signIn(person("ada", "staff"))
}
