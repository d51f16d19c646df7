package web

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"slipway/db"
	"slipway/handlers"
	"slipway/views"
)

// viewKey is a page, and the credential with which it is read.
type viewKey struct{ page, authorization, session string }

func (key viewKey) request(ctx context.Context) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, key.page, http.NoBody)
	if err == nil {
		r.Header.Set("Authorization", key.authorization)
		r.Header.Set("Cookie", handlers.SessionCookie+"="+key.session)
	}
	return r, err
}

// view is one page as one credential sees it. It is rendered once, however many sockets show it.
type view struct {
	hub    *hub
	key    viewKey
	frames *frames
	stop   context.CancelFunc

	sockets int // the hub's mutex guards it

	// Only keepCurrent uses these.
	watch      *db.Watch
	renderedAt time.Time
	ticks      bool // it is rendered at every recheck
}

func (v *view) keepCurrent(ctx context.Context) {
	v.watch = v.hub.DB.NewWatch()
	defer v.watch.Close()
	recheck := time.NewTicker(v.hub.recheck)
	defer recheck.Stop()
	for update := v.render; ; {
		select {
		case v.hub.renders <- struct{}{}:
			update(db.WithHeldSlot(ctx, v.hub.renders))
			<-v.hub.renders
		case <-ctx.Done():
			return
		}
		next := time.Now().Add(updateInterval)
		select {
		case <-v.watch.Due():
			update = v.followCommits
		case <-recheck.C:
			update = v.followClock
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return
		}
	}
}

// followCommits renders the view if its data has changed, and otherwise moves the times of the checks that it shows.
func (v *view) followCommits(ctx context.Context) {
	stale, seen := v.watch.Check(ctx)
	if stale || !v.signedIn(ctx) {
		v.render(ctx)
	} else if len(seen) > 0 {
		if html, err := views.MoveSeen(ctx, v.frames.newest().html, seen, v.hub.Now()); err == nil { // it fails only once the view has ended
			v.frames.publish(html, false)
		}
	}
}

// followClock renders the view if time alone may have changed it.
// Any page may change with the minute, as when a window opens or a snooze has ended.
func (v *view) followClock(ctx context.Context) {
	if v.ticks || !v.hub.Now().Truncate(time.Minute).Equal(v.renderedAt.Truncate(time.Minute)) || !v.signedIn(ctx) {
		v.render(ctx)
	}
}

// signedIn reports whether the credential is still valid. One that expires changes no row, so the watch cannot tell.
func (v *view) signedIn(ctx context.Context) bool {
	r, err := v.key.request(ctx)
	if err == nil {
		_, err = v.hub.authenticate(r)
	}
	return err == nil
}

func (v *view) render(ctx context.Context) {
	v.renderedAt = v.hub.Now()
	page := v.hub.render(v.watch.Record(ctx), v.key)
	if ctx.Err() != nil {
		return
	}
	v.ticks = page.Ticks || page.status >= http.StatusInternalServerError // a failure may pass without a commit
	v.watch.Follow(views.SeenIDs(page.Bytes()))
	v.frames.publish(page.Bytes(), page.status == http.StatusUnauthorized)
}

// render requests a page's content from the site, as a browser would.
func (h *hub) render(ctx context.Context, key viewKey) *rendering {
	page := &rendering{header: http.Header{}, status: http.StatusBadRequest}
	if r, err := key.request(handlers.WithLive(ctx, &page.Live)); err == nil {
		h.site.ServeHTTP(page, r)
	}
	return page
}

// rendering is an in-memory http.ResponseWriter.
type rendering struct {
	bytes.Buffer
	handlers.Live
	header http.Header
	status int
}

func (r *rendering) Header() http.Header    { return r.header }
func (r *rendering) WriteHeader(status int) { r.status = status }
