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
// With ?delta=1, it may send a change as a binary message instead: see delta.
// That is a parameter and no subprotocol, since a browser gives up on a server that lacks the subprotocol, as after a downgrade.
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
	stream(ctx, conn, v.frames, c.QueryParam("delta") == "1")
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

// stream sends the newest frame until the socket ends.
func stream(ctx context.Context, conn *websocket.Conn, frames *frames, takesDeltas bool) {
	send := func(kind int, data []byte) bool {
		return conn.SetWriteDeadline(time.Now().Add(writeTimeout)) == nil && conn.WriteMessage(kind, data) == nil
	}
	for sent := new(frame); ; {
		newest := frames.newest()
		ok := true
		switch {
		case newest.signedOut:
			send(websocket.CloseMessage, websocket.FormatCloseMessage(closeSignedOut, "signed out"))
			return
		case newest.html == nil:
		case newest == sent:
			ok = send(websocket.TextMessage, nil) // the heartbeat
		case takesDeltas && sent.html != nil:
			ok = send(websocket.BinaryMessage, newest.deltaFrom(sent))
		default:
			ok = send(websocket.TextMessage, newest.html)
		}
		if sent = newest; !ok {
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
