package web

import (
	"context"
	"net/http"
	"sync"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/jobs"
)

const (
	// updateInterval is the least time between two updates of one view.
	updateInterval = 200 * time.Millisecond
	// recheck is how often the hub looks for what no commit of its own process announces:
	// a session that has expired, a change from the command line, and the clock.
	recheck = 5 * time.Second

	// maxRenders leaves most of the database's readers to the jobs, however many pages are open.
	maxRenders = 3

	maxSocketsPerUser = 2000
)

// hub keeps open pages current. It renders each with its viewer's credential, and again when what it read has changed.
// A socket therefore shows what a reload would, and stops showing a page once the viewer loses access to it.
type hub struct {
	jobs.Env
	site         http.Handler
	authenticate func(*http.Request) (handlers.Caller, error)

	recheck    time.Duration
	maxSockets int           // for each user
	renders    chan struct{} // a semaphore that limits concurrent renders

	ctx     context.Context // ends every view when the server stops
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	views   map[viewKey]*view
	sockets map[string]int // by user
}

func newHub(site http.Handler, env jobs.Env, authenticate func(*http.Request) (handlers.Caller, error)) *hub {
	ctx, stop := context.WithCancel(context.Background())
	return &hub{
		Env: env, site: site, authenticate: authenticate, recheck: recheck, maxSockets: maxSocketsPerUser, renders: make(chan struct{}, maxRenders),
		ctx: ctx, stop: stop, views: map[viewKey]*view{}, sockets: map[string]int{},
	}
}

// close ends every socket, and waits for them.
func (h *hub) close() {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.running.Wait()
}

// join adds a socket to a view, which begins with its first socket and ends with its last.
func (h *hub) join(user account.User, key viewKey) (v *view, leave func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.ctx.Err() != nil:
		return nil, nil, fault.Errorf(fault.Unavailable, "Slipway is stopping")
	case h.sockets[user.ID] >= h.maxSockets:
		return nil, nil, fault.Errorf(fault.TooMany, "%s already has %d sockets open", user.Name, h.maxSockets)
	}

	if v = h.views[key]; v == nil {
		ctx, stop := context.WithCancel(h.ctx)
		v = &view{hub: h, key: key, stop: stop, frames: newFrames()}
		h.views[key] = v
		h.running.Go(func() { v.keepCurrent(ctx) })
	}
	v.sockets++
	h.sockets[user.ID]++
	h.running.Add(1)
	return v, func() {
		defer h.running.Done()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.sockets[user.ID]--
		if v.sockets--; v.sockets == 0 {
			v.stop()
			delete(h.views, key)
		}
	}, nil
}

// noticeOtherWriters lets open pages follow the command line, which may revoke a session or change a role, while the server itself commits nothing.
func (h *hub) noticeOtherWriters() {
	for tick := time.Tick(h.recheck); ; {
		select {
		case <-tick:
		case <-h.ctx.Done():
			return
		}
		if err := h.DB.NoticeOtherWriters(h.ctx); err != nil && h.ctx.Err() == nil {
			h.Log.Warn("cannot tell whether another process has changed the database", "error", err)
		}
	}
}
