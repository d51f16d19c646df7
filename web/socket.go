package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/fault"
)

const (
	// heartbeat is the longest gap between messages, so that a page can tell an idle socket from a lost one.
	heartbeat    = 15 * time.Second
	writeTimeout = 30 * time.Second
	// closeSignedOut tells the page's script not to reconnect.
	closeSignedOut = 4401
)

// socket sends the whole content of the page named by ?page=, immediately and after each change.
func (s *Server) socket(c echo.Context) error {
	r := c.Request()
	page, err := url.ParseRequestURI(cmp.Or(c.QueryParam("page"), "/"))
	if err != nil || page.Scheme != "" || !s.rules[s.routeOf(http.MethodGet, page)].live {
		return fault.Errorf(fault.Invalid, "page must be the path of a page that keeps itself current, such as /clusters")
	}
	caller := handlers.CallerOf(r.Context())
	v, leave, err := s.hub.join(caller.User, viewKey{page.RequestURI(), r.Header.Get(echo.HeaderAuthorization), caller.Session})
	if err != nil {
		return err
	}
	defer leave()

	var refusal error
	upgrader := websocket.Upgrader{HandshakeTimeout: writeTimeout, CheckOrigin: s.Proxy.mayOpenSocket, Error: func(_ http.ResponseWriter, _ *http.Request, status int, cause error) {
		refusal = fault.Errorf(fault.Invalid, "this address takes only a WebSocket handshake: %s", cause)
		if status == http.StatusForbidden {
			refusal = errCrossSite
		}
	}}
	conn, err := upgrader.Upgrade(c.Response(), r, http.Header{echo.HeaderXRequestID: c.Response().Header().Values(echo.HeaderXRequestID)})
	if err != nil {
		return refusal // nil if the connection broke, since no error can be sent then
	}
	c.Response().Status = http.StatusSwitchingProtocols

	ctx, hangUp := context.WithCancel(s.hub.ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { discard(conn); hangUp() })
	helpers.Go(func() { <-ctx.Done(); _ = conn.Close() }) // closing also unblocks a stuck write
	s.hub.stream(ctx, conn, v)
	hangUp()
	helpers.Wait()
	return nil
}

// discard drops the client's messages until it disconnects. The socket takes no commands, but only a read detects a close.
func discard(conn *websocket.Conn) {
	for {
		if _, _, err := conn.NextReader(); err != nil {
			return
		}
	}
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
