package web

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fault"
)

const (
	// renderInterval is the least time between two renders of one view.
	renderInterval = 200 * time.Millisecond
	// recheck is how often a view is rendered without a commit, to notice a session that expired or was revoked from the command line.
	recheck = 5 * time.Second

	// maxRenders leaves most of the database's readers to the jobs, however many pages are open.
	maxRenders = 3

	maxSocketsPerUser = 2000
)

// hub keeps open pages current. After each commit it renders every open page again
// with its viewer's credential. A socket therefore shows exactly what a reload
// would, and stops showing a page once the viewer loses access to it.
type hub struct {
	site    http.Handler
	changed func() <-chan struct{}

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

// viewKey is a page, and the credential with which it is read.
type viewKey struct{ page, authorization, session string }

// view is one page as one credential sees it. It is rendered once, however many sockets show it. The hub's mutex guards it.
type view struct {
	sockets int
	stop    context.CancelFunc
	frame   *frame
}

// frame is one rendering of a view. A socket that falls behind skips to the
// newest frame, so nothing queues up and nothing waits for a slow browser.
type frame struct {
	html       []byte // nil until the first rendering
	signedOut  bool
	superseded chan struct{}
}

func newHub(site http.Handler, changed func() <-chan struct{}) *hub {
	ctx, stop := context.WithCancel(context.Background())
	return &hub{
		site: site, changed: changed, recheck: recheck, maxSockets: maxSocketsPerUser, renders: make(chan struct{}, maxRenders),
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
		v = &view{stop: stop, frame: &frame{superseded: make(chan struct{})}}
		h.views[key] = v
		h.running.Go(func() { h.keepCurrent(ctx, key, v) })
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

func (h *hub) keepCurrent(ctx context.Context, key viewKey, v *view) {
	for ctx.Err() == nil {
		changed := h.changed()
		status, html := h.render(ctx, key)
		if ctx.Err() == nil {
			h.publish(v, html, status == http.StatusUnauthorized)
		}
		pace := time.After(renderInterval)
		select {
		case <-changed:
		case <-time.After(h.recheck):
		case <-ctx.Done():
		}
		select {
		case <-pace:
		case <-ctx.Done():
		}
	}
}

func (h *hub) render(ctx context.Context, key viewKey) (status int, html []byte) {
	r, err := http.NewRequestWithContext(handlers.WithLive(ctx), http.MethodGet, key.page, http.NoBody)
	if err != nil {
		return http.StatusBadRequest, nil
	}
	r.Header.Set("Authorization", key.authorization)
	r.Header.Set("Cookie", handlers.SessionCookie+"="+key.session)

	h.renders <- struct{}{}
	defer func() { <-h.renders }()
	response := recording{header: http.Header{}}
	if ctx.Err() == nil {
		h.site.ServeHTTP(&response, r)
	}
	return response.status, response.Bytes()
}

// recording is an in-memory http.ResponseWriter.
type recording struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recording) Header() http.Header    { return r.header }
func (r *recording) WriteHeader(status int) { r.status = status }

func (h *hub) publish(v *view, html []byte, signedOut bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := v.frame; !bytes.Equal(old.html, html) {
		v.frame = &frame{html: html, signedOut: signedOut, superseded: make(chan struct{})}
		close(old.superseded)
	}
}

func (h *hub) newest(v *view) *frame {
	h.mu.Lock()
	defer h.mu.Unlock()
	return v.frame
}
