// Package testkit holds the helpers that the tests of several packages share.
package testkit

import (
	"bytes"
	"sync"
	"time"
)

// Check panics on an error. It is for steps that set a test up, and are not what it tests.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is Check for a step that returns a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Eventually polls until done holds, and reports whether it did within patience.
func Eventually(patience time.Duration, done func() bool) bool {
	poll, deadline := time.Tick(5*time.Millisecond), time.After(patience)
	for !done() {
		select {
		case <-poll:
		case <-deadline:
			return false
		}
	}
	return true
}

// Transcript is text that many goroutines write and read.
type Transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
