package jobs_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"

	"slipway/internal/sandbox"
)

// weather is how many requests in a hundred meet each fault. The zero value is calm.
type weather struct {
	salt                          uint32
	oldReads, throttles, lostAcks int
}

// updateID is the one part of a request's name that differs from run to run.
var updateID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)

// roll follows from the salt and the request alone, so what runs in the background cannot change what a seed does.
func (w weather) roll(r sandbox.Request, what string) int {
	return rand.New(rand.NewPCG(uint64(w.salt), uint64(crc32.ChecksumIEEE([]byte(what+updateID.ReplaceAllString(r.Name, "")))))).IntN(100)
}

// badWire gives Slipway a stale and broken view of the sandbox.
type badWire struct {
	seed    uint64
	onWrite func(r sandbox.Request) // called just before a write is served

	mu      sync.Mutex
	weather weather
	past    map[string][]*httptest.ResponseRecorder // the different answers that each read has had
	met     map[string]bool                         // the faults that have struck
}

func newBadWire(seed uint64, onWrite func(sandbox.Request)) *badWire {
	return &badWire{seed: seed, onWrite: onWrite, past: map[string][]*httptest.ResponseRecorder{}, met: map[string]bool{}}
}

func (b *badWire) set(w weather) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.weather = w
}

func (b *badWire) now() weather {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.weather
}

func (b *badWire) strike(fault string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.met[fault] = true
}

func (b *badWire) struck(fault string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.met[fault]
}

// forget keeps old reads from reaching back across an edit that undoes progress. No client could know of one that it is never shown.
func (b *badWire) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.past)
}

func (b *badWire) carry(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
	w, answer := b.now(), httptest.NewRecorder()
	switch {
	case r.URL.Query().Has("watch"):
		dice := rand.New(rand.NewPCG(b.seed, uint64(w.roll(r, "watch"))))
		serve(&badWatch{ResponseWriter: reply, wire: b, dice: dice, listing: r.URL.Query().Has("sendInitialEvents")})
	case w.roll(r, "throttle") < w.throttles:
		b.strike("a throttled call")
		reply.Header().Set("X-Amzn-Errortype", "ThrottlingException")
		reply.WriteHeader(http.StatusTooManyRequests)
	case !r.Writes:
		serve(answer)
		replay(reply, b.recall(w, r, answer))
	default:
		b.onWrite(r)
		if serve(answer); w.roll(r, "ack") < w.lostAcks {
			b.strike("a lost reply")
			reply.WriteHeader(http.StatusGatewayTimeout)
		} else {
			replay(reply, answer)
		}
	}
}

// recall returns the answer to a read, or one that it has had before.
func (b *badWire) recall(w weather, r sandbox.Request, answer *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	b.mu.Lock()
	defer b.mu.Unlock()
	read := fmt.Sprint(r.Method, r.URL, string(r.Body))
	past := b.past[read]
	if len(past) == 0 || !bytes.Equal(past[len(past)-1].Body.Bytes(), answer.Body.Bytes()) {
		b.past[read] = append(past, answer)
	}
	if len(past) == 0 || w.roll(r, "old") >= w.oldReads {
		return answer
	}
	b.met["an old read"] = true
	return past[w.roll(r, "age")%len(past)]
}

// badWatch mishandles the events of one watch, of which each write is one.
type badWatch struct {
	http.ResponseWriter
	wire    *badWire
	dice    *rand.Rand
	held    []byte
	listing bool // until the first bookmark it is a list, which a server sends whole or not at all
}

const expired = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}` + "\n"

func (w *badWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *badWatch) Write(event []byte) (int, error) {
	send := slices.Concat(w.held, event)
	switch roll := w.dice.IntN(20); {
	case bytes.Contains(event, []byte(`"BOOKMARK"`)):
		w.listing = false
	case w.listing || w.wire.now() == weather{}:
	case roll < 4:
		w.wire.strike("a dropped event")
		return len(event), nil
	case roll < 8:
		w.wire.strike("a delayed event")
		w.held = send
		return len(event), nil
	case roll < 12:
		w.wire.strike("a repeated event")
		send = append(send, event...)
	case roll < 13:
		w.wire.strike("an expired watch")
		_, _ = w.ResponseWriter.Write([]byte(expired))
		return 0, http.ErrHandlerTimeout
	}
	w.held = nil
	_, err := w.ResponseWriter.Write(send)
	return len(event), err
}
