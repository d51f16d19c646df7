package handlers

import (
	"sync"
	"time"

	"slipway/internal/account"
)

const draftLifetime = 15 * time.Minute

// drafts holds each user's latest credential of one type in memory, between two steps of a form.
// The form thus keeps its input, and no credential is sent back in a page.
type drafts[T any] struct {
	mu     sync.Mutex
	byUser map[string]*draft[T]
}

type draft[T any] struct {
	id         string
	credential T
}

// keep holds a credential under an ID. It replaces the user's earlier draft.
func (d *drafts[T]) keep(user account.User, id string, credential T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byUser == nil {
		d.byUser = map[string]*draft[T]{}
	}
	kept := &draft[T]{id, credential}
	d.byUser[user.ID] = kept
	time.AfterFunc(draftLifetime, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.byUser[user.ID] == kept {
			delete(d.byUser, user.ID)
		}
	})
}

func (d *drafts[T]) find(user account.User, id string) (credential T, held bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if kept := d.byUser[user.ID]; kept != nil && kept.id == id {
		return kept.credential, true
	}
	return credential, false
}

func (d *drafts[T]) drop(user account.User) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byUser, user.ID)
}
