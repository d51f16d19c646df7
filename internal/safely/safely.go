// Package safely keeps a panic within the job that it happened in, so that one cluster's bad data stops no other's upgrade.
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

// Each works on the items side by side, so many at a time, and returns the error of each. One that fails or panics stops no other.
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

// Group runs the parts of one job side by side. The zero value has no limit.
type Group struct{ parts errgroup.Group }

// SetLimit bounds how many parts run at once.
func (g *Group) SetLimit(n int) { g.parts.SetLimit(n) }

// Go starts a part.
func (g *Group) Go(part func()) {
	g.parts.Go(func() error { return Run(func() error { part(); return nil }) })
}

// Wait returns once all parts have. If one panicked, it panics in its place, where the job's own Run can reach it.
func (g *Group) Wait() {
	if err := g.parts.Wait(); err != nil {
		panic(err)
	}
}
