package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/fleet"
)

const (
	// heartbeat is the longest silence on a socket, so that a page can tell quiet from lost.
	heartbeat    = 15 * time.Second
	writeTimeout = 30 * time.Second
	// closeSignedOut tells the page's script that connecting again is no use.
	closeSignedOut = 4401
)

// upgrader keeps gorilla's default, which refuses an Origin other than the Host.
var upgrader = websocket.Upgrader{HandshakeTimeout: writeTimeout}

// serve sends the content of the page named by ?page=, whole, at once and after each change.
func (h *hub) serve(c echo.Context) error {
	r := c.Request()
	page, err := url.ParseRequestURI(cmp.Or(c.QueryParam("page"), "/"))
	if err != nil || page.Host != "" || !strings.HasPrefix(page.Path, "/") {
		return fleet.Errorf(fleet.Invalid, "page must be the path of a page, such as /clusters")
	}
	caller := handlers.CallerOf(r.Context())
	v, leave, err := h.join(caller.User, viewKey{page.RequestURI(), r.Header.Get(echo.HeaderAuthorization), caller.Session})
	if err != nil {
		return err
	}
	defer leave()

	conn, err := upgrader.Upgrade(c.Response(), r, nil)
	if err != nil {
		return nil //nolint:nilerr // the upgrader has answered
	}
	c.Response().Status = http.StatusSwitchingProtocols
	ctx, hangUp := context.WithCancel(h.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // which also frees a write that is stuck
	go func() {
		// The socket takes no commands: a message ends it, as a close does.
		_, _, _ = conn.NextReader()
		hangUp()
	}()
	h.stream(ctx, conn, v)
	return nil
}

func (h *hub) stream(ctx context.Context, conn *websocket.Conn, v *view) {
	send := func(kind int, data []byte) bool {
		return conn.SetWriteDeadline(time.Now().Add(writeTimeout)) == nil && conn.WriteMessage(kind, data) == nil
	}
	var sent *frame
	for {
		var html []byte // empty is the heartbeat
		if newest := h.newest(v); newest != sent {
			sent, html = newest, newest.html
		}
		if sent.signedOut {
			send(websocket.CloseMessage, websocket.FormatCloseMessage(closeSignedOut, "signed out"))
			return
		}
		if sent.html != nil && !send(websocket.TextMessage, html) {
			return
		}
		select {
		case <-sent.superseded:
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return
		}
	}
}
