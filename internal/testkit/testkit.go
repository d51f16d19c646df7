// Package testkit holds the helpers that the tests of several packages share.
package testkit

import (
	"bytes"
	"flag"
	"strconv"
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

// Eventually polls until done returns true, and reports whether that happened before the timeout.
// It slows down as it waits, since on a busy machine the polls take time from what they wait for.
func Eventually(timeout time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > timeout {
			return false
		}
		time.Sleep(min(max(waited/10, 5*time.Millisecond), 25*time.Millisecond))
	}
	return true
}

// Seed makes a property test run the same cases every time, and sets their number, unless rapid's flags override that.
// The test must not be parallel.
func Seed(t interface{ Cleanup(func()) }, checks int) {
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": checks, "rapid.steps": 20, "rapid.nofailfile": 1} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			Check(f.Value.Set(strconv.Itoa(value)))
			t.Cleanup(func() { Check(f.Value.Set(f.DefValue)) })
		}
	}
}

// Transcript is a text buffer that is safe for concurrent use.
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
