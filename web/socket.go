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
	// heartbeat is the longest silence on a socket, so that a page can tell quiet from lost.
	heartbeat    = 15 * time.Second
	writeTimeout = 30 * time.Second
	// closeSignedOut tells the page's script that connecting again is no use.
	closeSignedOut = 4401
)

// socket sends the content of the page named by ?page=, whole, at once and after each change.
func (s *Server) socket(c echo.Context) error {
	r := c.Request()
	page, err := url.ParseRequestURI(cmp.Or(c.QueryParam("page"), "/"))
	if err != nil || page.Scheme != "" || !s.isLivePage(page) {
		return fault.Errorf(fault.Invalid, "page must be the path of a page that keeps itself current, such as /clusters")
	}
	caller := handlers.CallerOf(r.Context())
	v, leave, err := s.hub.join(caller.User, viewKey{page.RequestURI(), r.Header.Get(echo.HeaderAuthorization), caller.Session})
	if err != nil {
		return err
	}
	defer leave()

	var refusal error
	upgrader := websocket.Upgrader{HandshakeTimeout: writeTimeout, CheckOrigin: s.Front.mayOpenSocket, Error: func(_ http.ResponseWriter, _ *http.Request, status int, cause error) {
		refusal = fault.Errorf(fault.Invalid, "this address takes only a WebSocket handshake: %s", cause)
		if status == http.StatusForbidden {
			refusal = errForeign
		}
	}}
	conn, err := upgrader.Upgrade(c.Response(), r, http.Header{echo.HeaderXRequestID: c.Response().Header().Values(echo.HeaderXRequestID)})
	if err != nil {
		return refusal // nil if the connection broke, and there is nobody to tell
	}
	c.Response().Status = http.StatusSwitchingProtocols

	ctx, hangUp := context.WithCancel(s.hub.ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { discard(conn); hangUp() })
	helpers.Go(func() { <-ctx.Done(); _ = conn.Close() }) // which also frees a write that is stuck
	s.hub.stream(ctx, conn, v)
	hangUp()
	helpers.Wait()
	return nil
}

func (s *Server) isLivePage(page *url.URL) bool {
	r := &http.Request{Method: http.MethodGet, URL: page}
	c := s.echo.NewContext(r, nil)
	s.echo.Router().Find(r.Method, echo.GetPath(r), c)
	return s.rules[route{r.Method, c.Path()}].live
}

// discard drops what the client sends until it goes. The socket takes no commands, but only a reader sees a close.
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
