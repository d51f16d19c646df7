package handlers

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/views"
)

const (
	// repeatWindow is how long after a response an identical form counts as a double click.
	repeatWindow = 30 * time.Second
	// A session keeps at most one finished submission. Anonymous users have no session, so they share this limit.
	maxAnonymousSubmissions = 1024
)

// submission is a form that is being handled or was just handled, with the response that a second click also gets.
type submission struct {
	session  string // a hash; empty for an anonymous user
	done     chan struct{}
	finished time.Time // zero until it is done

	location string
	cookies  []string
	saved    savedForm
}

type submissions struct {
	mu    sync.Mutex
	byKey map[string]*submission
}

// Deduplicate handles a form once, however often its button is clicked. A browser abandons the first request
// at the second click, so each repeat waits for the first response and gets the same.
func (p *Pages) Deduplicate(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if !IsForm(r) || r.PostForm.Get(views.NonceField) == "" {
			return next(c)
		}
		first, repeat := p.submissions.begin(r, p.Now())
		if repeat {
			return p.repeat(c, first)
		}
		defer func() { p.submissions.finish(first, p.Now()) }()
		if err := next(c); err != nil {
			c.Error(err)
		}
		header := c.Response().Header()
		first.location, first.cookies = header.Get(echo.HeaderLocation), slices.Clone(header.Values(echo.HeaderSetCookie))
		if saved, _ := c.Get(savedKey).(savedForm); saved.once {
			first.saved = saved
		} else if id := referringFormID(r); id != "" && saved.id == "" { // it succeeded, so Back must not show the earlier error
			p.saved.drop(ownersOf(r), id)
		}
		return nil
	}
}

func (p *Pages) repeat(c echo.Context, first *submission) error {
	<-first.done
	for _, cookie := range first.cookies {
		c.Response().Header().Add(echo.HeaderSetCookie, cookie)
	}
	switch form := first.saved; {
	case first.location == "":
		return errors.New("the first of two clicks got no answer")
	case form.once: // the first click's page may have consumed it without being displayed
		p.saved.drop([]owner{form.owner}, form.id)
		form.id = fleet.NewID()
		p.saved.keep(form, p.Now())
		return seeOther(c, form.address())
	}
	return seeOther(c, first.location)
}

// begin returns the submission that a request repeats, or else a new one, which the caller must finish.
func (s *submissions) begin(r *http.Request, now time.Time) (first *submission, repeat bool) {
	key, fresh := fingerprint(r), &submission{done: make(chan struct{})}
	if session := CallerOf(r.Context()).Session; session != "" {
		fresh.session = auth.HashToken(session)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(func(old *submission) bool { return now.Sub(old.finished) > repeatWindow })
	if first := s.byKey[key]; first != nil {
		return first, true
	}
	if fresh.session != "" { // pause, resume and pause again are three changes, even from one page
		s.forget(func(old *submission) bool { return old.session == fresh.session })
	} else if len(s.byKey) >= maxAnonymousSubmissions {
		return fresh, false
	}
	if s.byKey == nil {
		s.byKey = map[string]*submission{}
	}
	s.byKey[key] = fresh
	return fresh, false
}

// forget drops the finished submissions that match.
func (s *submissions) forget(match func(*submission) bool) {
	maps.DeleteFunc(s.byKey, func(_ string, old *submission) bool { return !old.finished.IsZero() && match(old) })
}

func (s *submissions) finish(first *submission, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first.finished = now
	close(first.done)
}

// fingerprint identifies a submission by its form, its values and its page load.
// It takes the session from the cookie, since the first click may have ended the session.
func fingerprint(r *http.Request) string {
	parts := []string{r.URL.RequestURI(), r.PostForm.Encode()}
	if cookie, err := r.Cookie(SessionCookie); err == nil && r.PostForm.Has("csrf") {
		parts = append(parts, cookie.Value)
	}
	if r.MultipartForm != nil {
		for _, file := range r.MultipartForm.File["file"] {
			parts = append(parts, fmt.Sprint(file.Filename, file.Size))
		}
	}
	return auth.HashToken(fmt.Sprintf("%q", parts))
}
