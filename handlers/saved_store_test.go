package handlers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/jobs"
)

func TestSavedFormsAreBoundedAndAnonymousUsersEvictOnlyEachOther(t *testing.T) {
	var s savedForms
	now, page, ada := time.Now(), url.URL{Path: "/"}, owner{user: "ada"}
	holds := func(o owner, id string) bool { return s.find([]owner{o}, id, "/", now).id != "" }
	for i := range maxSavedPerOwner + 1 {
		s.keep(savedForm{owner: ada, id: fmt.Sprint(i), page: page}, now)
	}
	if holds(ada, "0") || !holds(ada, "1") {
		t.Errorf("of %d forms of one person, %d are held", maxSavedPerOwner+1, len(s.forms))
	}

	text := strings.Repeat("x", maxTyped)
	for i := range 2 * maxSavedBytes / maxTyped {
		s.keep(savedForm{owner: owner{browser: fmt.Sprint(i)}, id: "big", page: page, typed: text}, now)
	}
	if anonymous := len(s.forms) - maxSavedPerOwner; anonymous > maxSavedBytes/maxTyped || !holds(ada, "1") {
		t.Errorf("%d forms of strangers are held, and that of Ada: %v", anonymous, holds(ada, "1"))
	}

	if now = now.Add(savedLifetime); holds(ada, "1") {
		t.Error("a form is held past its time")
	}
	s.keep(savedForm{owner: ada, id: "last", page: page, typed: text + "x"}, now)
	if len(s.forms) != 1 || s.forms[0].typed != "" {
		t.Errorf("%d forms are left, and the first has %d bytes", len(s.forms), len(s.forms[0].typed))
	}
}

func TestNoSecretFieldIsHeld(t *testing.T) {
	p := &Pages{Services: Services{Env: jobs.Env{Now: time.Now}}}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/users", nil)
	r.PostForm = url.Values{"name": {"ben"}, "proxyUrl": {"http://ben:secret@proxy.example"}}
	for _, name := range []string{"csrf", "password", "present", "again", "token", "kubeconfig"} {
		r.PostForm.Set(name, "secret")
	}
	p.saveForm(echo.New().NewContext(r, httptest.NewRecorder()), url.URL{Path: "/users"}, savedForm{})
	if typed := p.saved.forms[0].typed; typed != "name=ben" {
		t.Errorf("held %q", typed)
	}
}

func TestAnonymousUsersCannotFillTheMemoryWithSubmissions(t *testing.T) {
	var s submissions
	now := time.Now()
	send := func() {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/login", nil)
		r.PostForm = url.Values{"nonce": {fleet.NewID()}}
		first, _ := s.begin(r, now)
		s.finish(first, now)
	}
	for range maxAnonymousSubmissions + 10 {
		send()
	}
	if len(s.byKey) != maxAnonymousSubmissions {
		t.Errorf("%d are held", len(s.byKey))
	}
	now = now.Add(2 * repeatWindow)
	if send(); len(s.byKey) != 1 {
		t.Errorf("%d are held after their time", len(s.byKey))
	}
}
