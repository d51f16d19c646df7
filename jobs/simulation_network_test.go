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

// faultRates is the percentage of requests that get each network fault. The zero value injects none.
type faultRates struct {
	salt                          uint32
	oldReads, throttles, lostAcks int
}

// updateID is the one part of a request's name that differs from run to run.
var updateID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)

// roll depends only on the salt and the request, so background work cannot change what a seed does.
func (w faultRates) roll(r sandbox.Request, what string) int {
	return rand.New(rand.NewPCG(uint64(w.salt), uint64(crc32.ChecksumIEEE([]byte(what+updateID.ReplaceAllString(r.Name, "")))))).IntN(100)
}

// faultyProxy gives Slipway a stale and broken view of the sandbox.
type faultyProxy struct {
	seed    uint64
	onWrite func(r sandbox.Request) // called just before a write is served

	mu    sync.Mutex
	rates faultRates
	past  map[string][]*httptest.ResponseRecorder // the distinct responses that each read has had
	seen  map[string]bool                         // the faults that were injected
}

func newFaultyProxy(seed uint64, onWrite func(sandbox.Request)) *faultyProxy {
	return &faultyProxy{seed: seed, onWrite: onWrite, past: map[string][]*httptest.ResponseRecorder{}, seen: map[string]bool{}}
}

func (b *faultyProxy) set(w faultRates) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rates = w
}

func (b *faultyProxy) now() faultRates {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.rates
}

func (b *faultyProxy) record(fault string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen[fault] = true
}

func (b *faultyProxy) injected(fault string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.seen[fault]
}

// forget keeps stale reads from hiding an edit that undoes progress, because no client could handle an edit that it never sees.
func (b *faultyProxy) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.past)
}

func (b *faultyProxy) intercept(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
	w, answer := b.now(), httptest.NewRecorder()
	switch {
	case r.URL.Query().Has("watch"):
		random := rand.New(rand.NewPCG(b.seed, uint64(w.roll(r, "watch"))))
		serve(&faultyWatch{ResponseWriter: reply, proxy: b, random: random, listing: r.URL.Query().Has("sendInitialEvents")})
	case w.roll(r, "throttle") < w.throttles:
		b.record("a throttled call")
		reply.Header().Set("X-Amzn-Errortype", "ThrottlingException")
		reply.WriteHeader(http.StatusTooManyRequests)
	case !r.Writes:
		serve(answer)
		replay(reply, b.maybeStale(w, r, answer))
	default:
		b.onWrite(r)
		if serve(answer); w.roll(r, "ack") < w.lostAcks {
			b.record("a lost reply")
			reply.WriteHeader(http.StatusGatewayTimeout)
		} else {
			replay(reply, answer)
		}
	}
}

// maybeStale returns the response to a read, or an earlier response to the same read.
func (b *faultyProxy) maybeStale(w faultRates, r sandbox.Request, answer *httptest.ResponseRecorder) *httptest.ResponseRecorder {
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
	b.seen["an old read"] = true
	return past[w.roll(r, "age")%len(past)]
}

// faultyWatch drops, delays and repeats the events of one watch. Each Write is one event.
type faultyWatch struct {
	http.ResponseWriter
	proxy   *faultyProxy
	random  *rand.Rand
	held    []byte
	listing bool // until the first bookmark it is a list, which a server sends whole or not at all
}

const expired = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}` + "\n"

func (w *faultyWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *faultyWatch) Write(event []byte) (int, error) {
	send := slices.Concat(w.held, event)
	switch roll := w.random.IntN(20); {
	case bytes.Contains(event, []byte(`"BOOKMARK"`)):
		w.listing = false
	case w.listing || w.proxy.now() == faultRates{}:
	case roll < 4:
		w.proxy.record("a dropped event")
		return len(event), nil
	case roll < 8:
		w.proxy.record("a delayed event")
		w.held = send
		return len(event), nil
	case roll < 12:
		w.proxy.record("a repeated event")
		send = append(send, event...)
	case roll < 13:
		w.proxy.record("an expired watch")
		_, _ = w.ResponseWriter.Write([]byte(expired))
		return 0, http.ErrHandlerTimeout
	}
	w.held = nil
	_, err := w.ResponseWriter.Write(send)
	return len(event), err
}
