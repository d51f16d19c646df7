package apiserver

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fault is a way for an API server to misbehave. The simulated controllers are not affected.
type Fault int

// The faults.
const (
	Healthy     Fault = iota
	Down              // every request gets a 503, and open watches are cut
	Hang              // requests and watches get no answer until the fault ends or the client disconnects
	Throttle          // every fourth request gets a 429 that says to retry in a second
	ReadOnly          // writes get a 403
	LoseReplies       // writes take effect but get a 504
)

// SetFault replaces the server's fault.
func (s *Server) SetFault(f Fault) {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.replace(f)
}

// SwapFault replaces the fault only if the current one is from, so that a controller never overrides a fault that a test set.
func (s *Server) SwapFault(from, to Fault) bool {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	if s.faults.fault != from {
		return false
	}
	s.faults.replace(to)
	return true
}

type faults struct {
	throttled atomic.Int64 // requests seen under Throttle

	mu     sync.Mutex
	fault  Fault
	ended  chan struct{} // closed when fault is replaced
	outage chan struct{} // closed when the server goes down, however briefly
}

func newFaults() *faults { return &faults{ended: make(chan struct{}), outage: make(chan struct{})} }

func (f *faults) replace(fault Fault) {
	close(f.ended)
	f.fault, f.ended = fault, make(chan struct{})
	if fault == Down {
		close(f.outage)
		f.outage = make(chan struct{})
	}
}

func (f *faults) current() (fault Fault, ended <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fault, f.ended
}

func (f *faults) nextOutage() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.outage
}

// waitWhileHung blocks during a Hang, and returns the fault that follows it.
func (f *faults) waitWhileHung(ctx context.Context) (Fault, error) {
	for {
		fault, ended := f.current()
		if fault != Hang {
			return fault, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return Hang, ctx.Err()
		}
	}
}

// admit returns the error, if any, that a request gets instead of being served.
func (f *faults) admit(r *http.Request) error {
	fault, err := f.waitWhileHung(r.Context())
	switch {
	case fault == Down:
		return apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
	case fault == Throttle && f.throttled.Add(1)%4 == 0:
		return apierrors.NewTooManyRequests("too many requests, please try again later", 1)
	case fault == ReadOnly && r.Method != http.MethodGet && r.URL.Path != ReviewPath:
		return statusError(http.StatusForbidden, metav1.StatusReasonForbidden, "forbidden: this user may only read")
	}
	return err
}

// afterWrite returns the error, if any, that a write gets after it took effect.
func (f *faults) afterWrite() error {
	if fault, _ := f.current(); fault == LoseReplies {
		return apierrors.NewTimeoutError("the request did not complete in time", 0)
	}
	return nil
}
