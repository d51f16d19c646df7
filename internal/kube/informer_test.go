package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fleet"
)

func TestACacheFollowsEachChangeAndTellsOfIt(t *testing.T) {
	events := make(chan string, 3)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.URL.Query().Get("labelSelector"); got != "pool=b" {
			t.Errorf("the cache selects %q", got)
		}
		reply(w, http.StatusOK, "")
		for {
			select {
			case event := <-events:
				_, _ = fmt.Fprintln(w, event)
				_ = http.NewResponseController(w).Flush()
			case <-r.Context().Done():
				return
			}
		}
	})
	send := func(change, metadata string) {
		events <- fmt.Sprintf(`{"type": %q, "object": {"apiVersion": "v1", "kind": "Node", "metadata": {"resourceVersion": "1", %s}}}`, change, metadata)
	}

	changed := make(chan struct{}, 8)
	c := newObjectCache[node](clientOf(t, server), Query{Resource: nodesQuery.Resource, Labels: "pool=b"}, func() { changed <- struct{}{} })
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	running.Go(func() { c.RunWithContext(ctx) })

	wantAfterChange := func(want ...string) {
		t.Helper()
		select {
		case <-changed:
		case <-ctx.Done():
			t.Fatal("the cache told of no change")
		}
		var got []string
		for _, n := range c.items() {
			got = append(got, fmt.Sprint(n.Meta.Name, n.Meta.Generation))
		}
		wantEqual(t, slices.Sorted(slices.Values(got)), want)
	}

	send("ADDED", `"name": "a", "generation": 1`)
	wantEqual(t, c.HasSynced(), false)
	send("BOOKMARK", `"annotations": {"k8s.io/initial-events-end": "true"}`)
	wantAfterChange("a1")
	send("ADDED", `"name": "b", "generation": 1`)
	wantAfterChange("a1", "b1")
	wantEqual(t, c.HasSynced(), true)
	send("MODIFIED", `"name": "a", "generation": 2`)
	wantAfterChange("a2", "b1")
	send("DELETED", `"name": "a", "generation": 2`)
	wantAfterChange("b1")
}

// landmine is a field that panics when it is decoded.
type landmine struct{}

func (*landmine) UnmarshalJSON([]byte) error { panic("bad data") }

const (
	nodeAdded = `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "resourceVersion": "1"}, %s}}` + "\n"
	allSent   = `{"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "Node", "metadata": {"resourceVersion": "1", "annotations": {"k8s.io/initial-events-end": "true"}}}}` + "\n"
)

var errSeen = errors.New("the test has seen enough")

func TestAnObjectThatCannotBeDecodedIsSetAsideAndEndsNothing(t *testing.T) {
	for fields, want := range map[string]string{`"spec": {}`: "its decoder failed", `"status": 1`: "cannot restore struct"} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			reply(w, http.StatusOK, fmt.Sprintf(nodeAdded+nodeAdded+allSent, "bad", fields, "good", `"status": {}`))
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		set := NewCaches(clientOf(t, server))
		items := AddCache[struct {
			Spec   *landmine `json:"spec"`
			Status struct{}  `json:"status"`
		}](set, nodesQuery)
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		err := set.Run(ctx, Pace{Min: time.Hour}, func(SyncState) error { return errSeen })
		aside := set.Undecodable()
		if stop(); !errors.Is(err, errSeen) || len(items()) != 1 || len(aside) != 1 {
			t.Fatalf("got %d objects, %+v set aside, and %v", len(items()), aside, err)
		}
		if why := aside[0].Why; aside[0].Meta.Name != "bad" || !strings.Contains(why, "Node bad has an unexpected shape") || !strings.Contains(why, want) {
			t.Errorf("got %+v, want %q", aside[0], want)
		}
	}
}

func TestCachesAreStaleFromWhenTheirWatchBreaksUntilItIsBack(t *testing.T) {
	for why, refuse := range map[string]func(http.ResponseWriter){
		"lacks an RBAC rule: verb watch": func(w http.ResponseWriter) { forbid(w, "nodes") },
		"answered 500":                   func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		"ends as soon as it begins":      func(w http.ResponseWriter) { reply(w, http.StatusOK, allSent) },
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			var broken atomic.Bool
			cut := make(chan struct{})
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case !r.URL.Query().Has("watch"):
					reply(w, http.StatusOK, `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1"}}`)
				case broken.Load():
					refuse(w)
				default:
					reply(w, http.StatusOK, allSent)
					_ = http.NewResponseController(w).Flush()
					select {
					case <-cut:
					case <-r.Context().Done():
					}
				}
			})
			set := NewCaches(clientOf(t, server))
			AddCache[struct{}](set, nodesQuery)
			ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
			defer stop()
			var stale fleet.Staleness
			err := set.Run(ctx, Pace{}, func(now SyncState) error {
				switch {
				case !now.Stale.IsZero():
					stale = now.Stale
					broken.Store(false)
				case !stale.IsZero():
					return errSeen
				case !broken.Swap(true):
					cut <- struct{}{}
				}
				return nil
			})
			if !errors.Is(err, errSeen) || !strings.Contains(stale.Why, why) || stale.Since.IsZero() {
				t.Errorf("got %+v and %v", stale, err)
			}
		})
	}
}

func TestALongFirstListIsStaleOnlyOnceItStalls(t *testing.T) {
	c := newObjectCache[node](nil, nodesQuery, func() {})
	c.lastHealthy = time.Now().Add(-time.Hour)
	why := func(after time.Duration) string {
		_, stale := c.state(false, time.Now().Add(after))
		return stale.Why
	}
	wantEqual(t, why(0), "the watch on nodes gets no answer")
	c.newEntry(new(unstructured.Unstructured))
	wantEqual(t, why(0), "")
	wantEqual(t, why(2*silenceGrace), "the watch on nodes gets no answer")
}

// A server that cannot stream a list is asked for a plain one, which client-go would let it take from a cache of any age.
func TestACacheBeginsFromTheNewestList(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	asked := make(chan string, 1)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("watch") {
			asked <- r.URL.Query().Get("resourceVersion")
			stop()
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
	})
	newObjectCache[node](clientOf(t, server), nodesQuery, func() {}).RunWithContext(ctx)
	close(asked)
	revision, listed := <-asked
	wantEqual(t, listed, true)
	wantEqual(t, revision, "")
}

func TestACacheHoldsEveryPageOfAPlainList(t *testing.T) {
	const node = `"items": [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q}}]`
	watchedFrom := make(chan string, 1)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case query.Has("watch"):
			watchedFrom <- query.Get("resourceVersion")
			<-r.Context().Done()
		case query.Get("continue") == "rest":
			reply(w, http.StatusOK, fmt.Sprintf(`{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "7"}, `+node+`}`, "b"))
		default:
			reply(w, http.StatusOK, fmt.Sprintf(`{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "7", "continue": "rest"}, `+node+`}`, "a"))
		}
	})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	set := NewCaches(clientOf(t, server))
	items := AddCache[struct {
		Meta Meta `json:"metadata"`
	}](set, nodesQuery)
	var names []string
	_ = set.Run(ctx, Pace{Min: time.Hour}, func(SyncState) error { // it ends with the context
		for _, n := range items() {
			names = append(names, n.Meta.Name)
		}
		wantEqual(t, <-watchedFrom, "7")
		stop()
		return nil
	})
	wantEqual(t, slices.Sorted(slices.Values(names)), []string{"a", "b"})
}
