package kube

import (
	"sync"
	"time"

	"slipway/internal/fleet"
)

// Clients keeps one long-lived client for each cluster that is asked for. The zero value is ready for use, and a nil *Clients caches nothing.
type Clients struct {
	mu    sync.Mutex
	byKey map[fleet.ClientKey]*cachedClient

	background bool
}

// BackgroundClients returns a set whose clients are made by [ConnectOnce]. The caller must Close it.
func BackgroundClients() *Clients { return &Clients{background: true} }

// Close closes the idle connections of every client, and drops them all.
func (cs *Clients) Close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, cached := range cs.byKey {
		cached.Close()
	}
	cs.byKey = nil
}

type cachedClient struct {
	*Client
	credentials string // the digest of the credentials that the client was built with
	usedAt      time.Time
}

// For returns the client for a target's API server. It replaces the client if the target's credentials have changed.
func (cs *Clients) For(t fleet.Target) (*Client, error) {
	if cs == nil || t.Client.ClusterID == "" {
		return Connect(t)
	}
	credentials := t.CredentialsDigest()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cached := cs.byKey[t.Client]; cached != nil && cached.credentials == credentials {
		cached.usedAt = time.Now()
		return cached.Client, nil
	}
	build := Connect
	if cs.background {
		build = ConnectOnce
	}
	client, err := build(t)
	if err != nil {
		return nil, err
	}
	if cs.byKey == nil {
		cs.byKey = map[fleet.ClientKey]*cachedClient{}
	}
	cs.byKey[t.Client] = &cachedClient{client, credentials, time.Now()}
	return client, nil
}

// idleAfter is longer than the pause between two reads of an upgrade, which thus keeps its connection.
const idleAfter = 30 * time.Second

// refresh tends the client of a target that is being probed, if there is one. It invalidates the client's
// discovery cache, frees its memory if it is idle, and drops it if its credentials are old.
func (cs *Clients) refresh(t fleet.Target) {
	if cs == nil {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cached := cs.byKey[t.Client]
	if cached == nil {
		return
	}
	if cached.mapper.Store(nil); time.Since(cached.usedAt) > idleAfter {
		cached.Close()
	}
	if cached.credentials != t.CredentialsDigest() {
		delete(cs.byKey, t.Client)
	}
}

// Forget drops a client, and with it the credentials that it holds.
func (cs *Clients) Forget(key fleet.ClientKey) {
	if cs == nil {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.byKey, key)
}
