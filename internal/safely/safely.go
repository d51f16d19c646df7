// Package safely contains a panic within its job, so that one cluster's bad data cannot stop another cluster's upgrade.
package safely

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Run turns a panic into an error, which can be recorded and shown like any other.
func Run(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// Each runs work on up to atOnce items concurrently, and returns each item's error. A failure or panic does not stop the others.
func Each[T any](items []T, atOnce int, work func(i int, item T) error) []error {
	errs := make([]error, len(items))
	var parts Group
	parts.SetLimit(atOnce)
	for i, item := range items {
		parts.Go(func() { errs[i] = Run(func() error { return work(i, item) }) })
	}
	parts.Wait()
	return errs
}

// Group runs the parts of one job concurrently. The zero value has no limit.
type Group struct{ parts errgroup.Group }

// SetLimit bounds how many parts run at once.
func (g *Group) SetLimit(n int) { g.parts.SetLimit(n) }

// Go starts a part.
func (g *Group) Go(part func()) {
	g.parts.Go(func() error { return Run(func() error { part(); return nil }) })
}

// Wait waits for all parts. If one panicked, Wait panics in the caller's goroutine, where the job's Run can recover.
func (g *Group) Wait() {
	if err := g.parts.Wait(); err != nil {
		panic(err)
	}
}
