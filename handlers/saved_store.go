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
	savedLifetime    = time.Hour
	maxSavedPerOwner = 16
	maxTyped         = 512 << 10
	// maxSavedBytes applies separately to signed-in and anonymous users, so that anonymous users cannot evict the others' forms.
	maxSavedBytes = 16 << 20
	savedOverhead = 4 << 10
)

// owner is a user, or else a browser that is not signed in.
type owner struct{ user, browser string }

// savedForm is a submitted form and its result.
type savedForm struct {
	owner     owner
	id        string
	page      url.URL // where it is shown
	action    string  // the path that it was sent to
	typed     string  // its URL-encoded fields, without the secret ones
	problem   error   // nil if it was not refused
	requestID string
	show      echo.HandlerFunc // nil for the page's own handler
	once      bool
	expires   time.Time
}

func (f savedForm) address() string { return withFormID(f.page, f.id) }

func (f savedForm) size() int {
	return savedOverhead + len(f.typed) + len(f.action) + len(f.page.Path) + len(f.page.RawQuery)
}

// savedForms holds the newest forms in memory.
type savedForms struct {
	mu    sync.Mutex
	forms []savedForm // oldest first
}

// keep adds a form, replacing any with the same owner and ID, and evicts the oldest forms that exceed a limit.
func (s *savedForms) keep(form savedForm, now time.Time) {
	if form.expires = now.Add(savedLifetime); len(form.typed) > maxTyped {
		form.typed = ""
	}
	if form.problem != nil { // keep only the message: the wrapped error could hold anything, of any size
		form.problem = fault.Errorf(fault.CodeOf(form.problem), "%s", fault.MessageOf(form.problem))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	kept, owned, size := []savedForm{form}, 1, form.size()
	for _, old := range slices.Backward(s.forms) {
		if !now.Before(old.expires) || old.owner == form.owner && old.id == form.id {
			continue
		}
		if old.owner == form.owner {
			if owned++; owned > maxSavedPerOwner {
				continue
			}
		}
		if (old.owner.user == "") == (form.owner.user == "") {
			if size += old.size(); size > maxSavedBytes {
				continue
			}
		}
		kept = append(kept, old)
	}
	slices.Reverse(kept)
	s.forms = kept
}

// find returns the newest form that one of the owners has under an ID, if it is for the page at that path. Otherwise it returns zero.
func (s *savedForms) find(owners []owner, id, path string, now time.Time) savedForm {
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
	return savedForm{}
}

// drop forgets the owners' form with an ID, or all of theirs if the ID is empty.
func (s *savedForms) drop(owners []owner, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forms = slices.DeleteFunc(s.forms, func(f savedForm) bool { return slices.Contains(owners, f.owner) && (id == "" || f.id == id) })
}
