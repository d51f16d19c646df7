//go:build e2e

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"slipway/handlers/api"
	"slipway/internal/loopback"
)

func measureSockets(b *testing.B, f *fleet) {
	tokens := make([]string, *viewCount) // a view is a page and a credential
	for i := range tokens {
		tokens[i] = f.newToken(b)
	}
	slipway := f.serveAtRest(b, "--log-level=debug")
	renders := func() int { return strings.Count(slipway.log(), "msg=render ") }
	warning := get[api.List[api.Warning]](slipway, "/warnings").Items[0]

	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env = []string{bareVariable + "=1"}
	bare := start(b, cmd)

	// All this must end within the 30 s after which Slipway drops a socket that is stuck.
	const warmUps, changes = 5, 25
	ourAudience, bareAudience := openSockets(slipway, tokens), openSockets(bare, tokens)
	var ours, theirs timings
	var page []byte
	var before int
	for i := range warmUps + changes {
		time.Sleep(300 * time.Millisecond) // longer than the hub's pace, which would hold a change back
		if i == warmUps {
			ours, theirs, before = nil, nil, renders()
		}
		mark := fmt.Sprintf("change %d.", i)
		page = ourAudience.timeBroadcast(&ours, mark, func() { post[api.Warning](slipway, "/warnings/"+warning.ID+"/snooze", api.SnoozeRequest{Reason: mark}) })
		bareAudience.timeBroadcast(&theirs, mark, func() { bare.send(http.MethodPost, "/", page) })
	}

	work := fmt.Sprintf("One change to %d sockets, %d stuck", *socketCount, *socketCount-ourAudience.readers)
	each, slowdown := float64(renders()-before)/changes, ratio(ours.median(), theirs.median())
	record(row{
		work:     work + ": renders",
		measured: fmt.Sprintf("%.1f of %d kB", each, len(page)/1000),
		baseline: fmt.Sprintf("%d views", *viewCount),
		target:   "one for each view", held: renders()-before <= *viewCount*(changes+1), // a new minute adds one
	})
	record(row{
		work:     work + ": p99",
		measured: fmt.Sprintf("%s, %.2fx", ms(ours.median()), slowdown),
		baseline: ms(theirs.median()) + " bare",
		target:   "at most 3x", held: slowdown <= 3,
	})
}

// socketGroup is the sockets of one server.
type socketGroup struct {
	b        *testing.B
	readers  int
	mu       sync.Mutex
	mark     []byte
	page     []byte // a message that has the mark
	arrivals chan time.Time
}

// openSockets opens the sockets, of which every twentieth never reads.
func openSockets(s server, tokens []string) *socketGroup {
	a := &socketGroup{b: s.b, arrivals: make(chan time.Time, *socketCount)}
	for i := range *socketCount {
		if token := tokens[i%len(tokens)]; i < *socketCount/20 {
			s.openSocket(&websocket.Dialer{Proxy: loopback.Proxy(nil), NetDialContext: (&net.Dialer{Control: shrinkBuffers}).DialContext}, "/audit", token)
		} else {
			a.readers++
			go a.listen(s.openSocket(&websocket.Dialer{Proxy: loopback.Proxy(nil)}, "/audit", token))
		}
	}
	return a
}

// shrinkBuffers has a write block after a few pages. Loopback would otherwise take megabytes that nobody reads.
func shrinkBuffers(_, _ string, conn syscall.RawConn) (failure error) {
	err := conn.Control(func(fd uintptr) {
		failure = errors.Join(
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 2048),
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 536))
	})
	return errors.Join(err, failure)
}

func (s server) openSocket(dialer *websocket.Dialer, page, token string) *websocket.Conn {
	conn, response, err := dialer.Dial("ws"+strings.TrimPrefix(s.url, "http")+"/ws?page="+page, http.Header{"Authorization": {"Bearer " + token}})
	must(s.b, err)
	must(s.b, response.Body.Close())
	s.b.Cleanup(func() { _ = conn.Close() }) // it may be closed already
	return conn
}

// listen reports the first message with each mark, until the socket closes.
func (a *socketGroup) listen(conn *websocket.Conn) {
	var message bytes.Buffer
	for heard := []byte(nil); ; message.Reset() {
		_, body, err := conn.NextReader()
		if err == nil {
			_, err = message.ReadFrom(body)
		}
		if err != nil {
			return
		}
		at := time.Now()
		a.mu.Lock()
		if !bytes.Equal(heard, a.mark) && bytes.Contains(message.Bytes(), a.mark) {
			if heard = a.mark; a.page == nil {
				a.page = bytes.Clone(message.Bytes())
			}
			a.arrivals <- at
		}
		a.mu.Unlock()
	}
}

// timeBroadcast measures the time from a change's request until 99% of the readers have a whole message with its mark, and returns that message.
func (a *socketGroup) timeBroadcast(into *timings, mark string, change func()) []byte {
	a.mu.Lock()
	a.mark, a.page = []byte(mark), nil
	a.mu.Unlock()
	began, deadline := time.Now(), time.After(time.Minute)
	change()
	var delays timings
	for range a.readers {
		select {
		case at := <-a.arrivals:
			delays = append(delays, at.Sub(began))
		case <-deadline:
			a.b.Fatalf("a socket never got %q", mark)
		}
	}
	*into = append(*into, delays.percentile(99))
	return a.page
}
