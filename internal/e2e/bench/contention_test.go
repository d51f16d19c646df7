//go:build e2e

package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"slipway/handlers/api"
	"slipway/internal/loopback"
)

// longestSearch returns as many words as a search may have, all of them parts of some texts, so that none ends the search early.
func longestSearch(texts ...string) string {
	var words []string
	for length := 1; len(words) < 64; length++ {
		for _, text := range texts {
			for i := 0; i+length <= len(text); i++ {
				if word := text[i : i+length]; !slices.Contains(words, word) {
					words = append(words, word)
				}
			}
		}
	}
	return url.QueryEscape(strings.Join(words[:64], " "))
}

// heavySearches are the reads that cost most. Each of their words is common, so each reads much of an index.
func heavySearches() []string {
	inAudit, inUpgrades := longestSearch("(slipway)", "upgrade.write", "machinedeployment"), longestSearch("person.", "@example.com")
	return []string{
		"/audit?q=" + inAudit, "/audit?sort=-cluster&selector=env&since=2021-02-01&q=" + inAudit, api.Prefix + "/audit?limit=500&sort=actor&q=" + inAudit,
		"/audit/export", "/audit/export?format=jsonl&q=" + inAudit,
		"/upgrades?sort=requester&selector=env&q=" + inUpgrades, "/rollouts?sort=name&selector=env&q=" + inUpgrades, "/search?q=" + inUpgrades,
	}
}

// besideSearches runs work while each search is repeated, and then abandons them.
func (s server) besideSearches(searches []string, work func()) {
	ctx, abandon := context.WithCancel(s.b.Context())
	var searchers sync.WaitGroup
	for _, path := range searches {
		searchers.Go(func() {
			for ctx.Err() == nil {
				if err := s.discard(ctx, path); err != nil && ctx.Err() == nil {
					s.b.Error(err)
					return
				}
			}
		})
	}
	defer searchers.Wait()
	defer abandon()
	before := s.onCPU()
	await(s.b, "the searches to run", func() bool { return s.onCPU()-before > 200*time.Millisecond })
	work()
}

func (s server) discard(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, http.NoBody)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := searchTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// searchTransport keeps the searches off the connection that is timed.
var searchTransport = &http.Transport{Proxy: loopback.Proxy(nil)}

// delays are those that people and probes notice.
type delays struct{ page, health, runner timings }

// measureContention alternates between a quiet server and a busy one, so that both get the same noise.
func measureContention(b *testing.B, h history) {
	s, searches := h.serveAtRest(b), heavySearches()
	for _, path := range searches {
		fmt.Printf("%s: %9s of CPU alone  %.70s\n", b.Name(), ms(s.cpuOfView(path)), path)
	}
	warning, idle := get[api.List[api.Warning]](s, "/warnings").Items[0], s.clusters("kind=capi")
	page := s.openSocket(&websocket.Dialer{Proxy: loopback.Proxy(nil)}, "/audit", s.token)
	var alone, beside delays
	alternate := func(rounds int, sample func(into *delays)) {
		for range rounds {
			sample(&alone)
			s.besideSearches(searches, func() { sample(&beside) })
		}
	}
	alternate(5, func(into *delays) {
		for range 5 {
			time.Sleep(300 * time.Millisecond) // longer than the hub's pace, which would hold a change back
			mark := fmt.Sprintf("change %d.", time.Now().UnixNano())
			into.page = append(into.page, timed(func() {
				post[api.Warning](s, "/warnings/"+warning.ID+"/snooze", api.SnoozeRequest{Reason: mark})
				awaitMark(b, page, mark)
			}))
		}
		for range 20 {
			time.Sleep(10 * time.Millisecond) // a probe finds the server's threads asleep
			into.health = append(into.health, timed(func() { s.view("/healthz") }))
		}
	})
	// This comes last, since its rolls keep the server and the hub busy.
	alternate(15, func(into *delays) { into.runner, idle = append(into.runner, s.timeFirstWrite(idle[0])), idle[1:] })
	for _, d := range []struct {
		what          string
		alone, beside timings
	}{{"A change to a live page", alone.page, beside.page}, {"/healthz", alone.health, beside.health}, {"An approval to its first write", alone.runner, beside.runner}} {
		slowdown := ratio(d.beside.median(), d.alone.median())
		record(row{
			work:     fmt.Sprintf("%s, beside %d heavy searches", d.what, len(searches)),
			measured: fmt.Sprintf("%s, %.2fx; at worst %s", ms(d.beside.median()), slowdown, ms(slices.Max(d.beside))),
			baseline: fmt.Sprintf("%s alone; at worst %s", ms(d.alone.median()), ms(slices.Max(d.alone))),
			target:   "at most 2x", held: slowdown <= 2,
		})
	}
}

func awaitMark(b *testing.B, page *websocket.Conn, mark string) {
	must(b, page.SetReadDeadline(time.Now().Add(5*time.Minute)))
	for message := []byte(nil); !bytes.Contains(message, []byte(mark)); {
		var err error
		_, message, err = page.ReadMessage()
		must(b, err)
	}
}

// timeFirstWrite returns the time from an upgrade's approval until its first write is on its timeline, and cancels it.
func (s server) timeFirstWrite(c api.Cluster) time.Duration {
	u := post[api.Upgrade](s, "/clusters/"+c.ID+"/upgrades", api.UpgradeRequest{Version: nextVersion})
	began := time.Now()
	post[api.Upgrade](s, "/upgrades/"+u.ID+"/approve", api.Decision{PlanHash: u.PlanHash, Reason: "a benchmark"})
	defer post[api.Upgrade](s, "/upgrades/"+u.ID+"/cancel", api.Decision{Reason: "a benchmark"})
	var wrote time.Time
	await(s.b, "the first write", func() bool {
		for _, e := range get[api.List[api.Event]](s, "/upgrades/"+u.ID+"/timeline").Items {
			if e.Action == "upgrade.write" {
				wrote = e.At
			}
		}
		return !wrote.IsZero()
	})
	return wrote.Sub(began)
}
