package handlers

import (
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
)

const (
	sentLifetime    = time.Hour
	maxSentPerOwner = 16
	maxTyped        = 512 << 10
	// maxSentBytes holds once for people who are signed in and once for strangers, who thus cannot push the others' forms out.
	maxSentBytes = 16 << 20
	sentOverhead = 4 << 10
)

// owner is a user, or else a browser that is not signed in.
type owner struct{ user, browser string }

// sentForm is a form that was sent, and what came of it.
type sentForm struct {
	owner     owner
	id        string
	page      url.URL // where it is shown
	action    string  // the path that it was sent to
	typed     string  // its fields, URL-encoded, but for the secret ones
	problem   error   // nil if it was not refused
	requestID string
	show      echo.HandlerFunc // nil for the page's own handler
	once      bool
	expires   time.Time
}

func (f sentForm) address() string { return withSent(f.page, f.id) }

func (f sentForm) size() int {
	return sentOverhead + len(f.typed) + len(f.action) + len(f.page.Path) + len(f.page.RawQuery)
}

// sentForms holds the newest forms in memory.
type sentForms struct {
	mu    sync.Mutex
	forms []sentForm // oldest first
}

// keep adds a form, in place of any with its owner and ID, and drops the oldest that are over a limit.
func (s *sentForms) keep(form sentForm, now time.Time) {
	if form.expires = now.Add(sentLifetime); len(form.typed) > maxTyped {
		form.typed = ""
	}
	if form.problem != nil { // its cause may hold anything, of any size
		form.problem = fault.Errorf(fault.CodeOf(form.problem), "%s", fault.MessageOf(form.problem))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	kept, owned, size := []sentForm{form}, 1, form.size()
	for _, old := range slices.Backward(s.forms) {
		if !now.Before(old.expires) || old.owner == form.owner && old.id == form.id {
			continue
		}
		if old.owner == form.owner {
			if owned++; owned > maxSentPerOwner {
				continue
			}
		}
		if (old.owner.user == "") == (form.owner.user == "") {
			if size += old.size(); size > maxSentBytes {
				continue
			}
		}
		kept = append(kept, old)
	}
	slices.Reverse(kept)
	s.forms = kept
}

// find returns the newest form that one of the owners has under an ID, if it is for the page at that path. Otherwise it returns zero.
func (s *sentForms) find(owners []owner, id, path string, now time.Time) sentForm {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, form := range slices.Backward(s.forms) {
		if form.id == id && form.page.Path == path && slices.Contains(owners, form.owner) && now.Before(form.expires) {
			if form.once {
				s.forms = slices.Delete(s.forms, i, i+1)
			}
			return form
		}
	}
	return sentForm{}
}

// drop forgets the owners' form with an ID, or all of theirs if the ID is empty.
func (s *sentForms) drop(owners []owner, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forms = slices.DeleteFunc(s.forms, func(f sentForm) bool { return slices.Contains(owners, f.owner) && (id == "" || f.id == id) })
}
