package web

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// frames holds the newest content of a view. One goroutine publishes, and any number read.
// A socket that falls behind skips to the newest frame, so nothing queues up and nothing waits for a slow browser.
type frames struct{ current atomic.Pointer[frame] }

// frame is the content of a view at one time.
type frame struct {
	number     int
	html       []byte // nil until the first rendering
	signedOut  bool
	delta      func() []byte // from the frame before; computed once for all sockets
	superseded chan struct{}
}

func newFrames() *frames {
	f := new(frames)
	f.current.Store(&frame{superseded: make(chan struct{})})
	return f
}

func (f *frames) newest() *frame { return f.current.Load() }

func (f *frames) publish(html []byte, signedOut bool) {
	old := f.newest()
	before := old.html // a delta that held the old frame would keep every frame alive
	if bytes.Equal(before, html) {
		return
	}
	f.current.Store(&frame{
		number: old.number + 1, html: html, signedOut: signedOut, superseded: make(chan struct{}),
		delta: sync.OnceValue(func() []byte { return delta(before, html) }),
	})
	close(old.superseded)
}

func (f *frame) deltaFrom(old *frame) []byte {
	if f.number == old.number+1 {
		return f.delta()
	}
	return delta(old.html, f.html)
}
