//go:build e2e

package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"
)

// bareVariable turns this test binary into the bare server, so that the baseline has a process of its own too.
const bareVariable = "SLIPWAY_BENCH_BARE"

// serveBare broadcasts each body that is posted: no sign-in, no database, no rendering. A socket that is behind misses it.
func serveBare() error {
	var mu sync.Mutex
	var outboxes []chan *websocket.PreparedMessage
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) {
		outbox := make(chan *websocket.PreparedMessage, 1)
		mu.Lock()
		outboxes = append(outboxes, outbox)
		mu.Unlock()
		conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		for err == nil {
			err = conn.WritePreparedMessage(<-outbox)
		}
	})
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var message *websocket.PreparedMessage
		body, err := io.ReadAll(r.Body)
		if err == nil {
			message, err = websocket.NewPreparedMessage(websocket.TextMessage, body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, outbox := range outboxes {
			select {
			case outbox <- message:
			default:
			}
		}
	})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, mux)
}
