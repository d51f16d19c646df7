package handlers

import (
	"sync"
	"time"

	"slipway/internal/fleet"
)

const draftLifetime = 15 * time.Minute

// drafts holds each person's last kubeconfig in memory between two steps of a
// form. That way the form keeps what was given, and no credential goes back into a page.
type drafts struct {
	mu     sync.Mutex
	byUser map[string]draft
}

type draft struct {
	id         string
	kubeconfig fleet.Kubeconfig
}

// keep returns the ID under which the kubeconfig can be found again. It replaces the user's earlier draft.
func (d *drafts) keep(user fleet.User, kubeconfig fleet.Kubeconfig) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byUser == nil {
		d.byUser = map[string]draft{}
	}
	id := fleet.NewID()
	d.byUser[user.ID] = draft{id, kubeconfig}
	time.AfterFunc(draftLifetime, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.byUser[user.ID].id == id {
			delete(d.byUser, user.ID)
		}
	})
	return id
}

func (d *drafts) find(user fleet.User, id string) (fleet.Kubeconfig, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if kept, ok := d.byUser[user.ID]; ok && kept.id == id {
		return kept.kubeconfig, nil
	}
	return nil, fleet.Errorf(fleet.Invalid, "Slipway no longer holds the kubeconfig that you gave: give it again")
}

func (d *drafts) drop(user fleet.User) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byUser, user.ID)
}
