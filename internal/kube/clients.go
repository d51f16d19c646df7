package kube

import (
	"sync"

	"slipway/internal/fleet"
)

// Clients keeps one long-lived client for each cluster. The zero value is ready for use, and a nil *Clients caches nothing.
type Clients struct {
	mu    sync.Mutex
	byKey map[fleet.ClientKey]cachedClient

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
}

// For returns the client for a target's API server. It replaces the client if the target's credentials have changed.
func (cs *Clients) For(t fleet.Target) (*Client, error) {
	if cs == nil || t.Client.ClusterID == "" {
		return Connect(t)
	}
	credentials := t.CredentialsDigest()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cached := cs.byKey[t.Client]; cached.credentials == credentials {
		return cached.Client, nil
	}
	connect := Connect
	if cs.background {
		connect = ConnectOnce
	}
	client, err := connect(t)
	if err != nil {
		return nil, err
	}
	if cs.byKey == nil {
		cs.byKey = map[fleet.ClientKey]cachedClient{}
	}
	cs.byKey[t.Client] = cachedClient{client, credentials}
	return client, nil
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
