package kube

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// A watch ends every few minutes, and whenever an API server restarts. So an informer is stale only after a grace period with no watch.
const (
	failureGrace = 5 * time.Second  // while its requests fail
	silenceGrace = 30 * time.Second // while its requests get no response
	shortWatch   = time.Second      // a watch that ends sooner was cut off, and counts as a failure
)

var errWatchCutOff = fault.Errorf(fault.Unavailable, "it ends as soon as it begins")

// liveness tracks whether an informer has an open watch. Without one, client-go retries silently and serves stale objects.
type liveness struct {
	resource string

	mu          sync.Mutex
	healthyFrom time.Time // when the open watch starts to count as healthy; zero if none is open
	lastHealthy time.Time // when the last healthy watch ended
	lastObject  time.Time // when the last object arrived
	cutOff      bool      // the last watch was cut off
	failure     error     // the latest error since the last healthy watch
}

func newLiveness(resource string) *liveness {
	return &liveness{resource: resource, lastHealthy: time.Now()}
}

func (l *liveness) failed(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}

func (l *liveness) received() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastObject = time.Now()
}

// opened counts a watch as open until Stop. The informer calls Stop however the watch ends.
func (l *liveness) opened(w watch.Interface) watch.Interface {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := time.Now()
	if l.healthyFrom = began; l.cutOff {
		l.healthyFrom = began.Add(shortWatch)
	}
	return trackedWatch{w, sync.OnceFunc(func() { l.closed(began) })}
}

func (l *liveness) closed(began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.healthyFrom, l.cutOff, l.failure = time.Time{}, time.Since(began) < shortWatch, errWatchCutOff
	if !l.cutOff {
		l.lastHealthy, l.failure = time.Now(), nil
	}
}

type trackedWatch struct {
	watch.Interface
	stopped func()
}

func (w trackedWatch) Stop() {
	w.stopped()
	w.Interface.Stop()
}

// state reports whether an informer is current or stale. Within the grace period it is neither.
func (l *liveness) state(synced bool, now time.Time) (current bool, stale fleet.Staleness) {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := !l.healthyFrom.IsZero() && !now.Before(l.healthyFrom)
	_, denied := errors.AsType[*DeniedError](l.failure)
	switch span := now.Sub(l.lastHealthy); {
	case open && synced:
		return true, stale
	case !open && (denied || l.failure != nil && span > failureGrace):
		return false, fleet.Staleness{Since: l.lastHealthy, Why: fmt.Sprintf("the watch on %s fails: %s", l.resource, fault.MessageOf(l.failure))}
	case !synced && l.failure == nil && now.Sub(l.lastObject) <= silenceGrace: // a large fleet's first list takes a while
		return false, stale
	case span > silenceGrace:
		return false, fleet.Staleness{Since: l.lastHealthy, Why: fmt.Sprintf("the watch on %s gets no answer", l.resource)}
	}
	return false, stale
}
