package kube

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

const nodeList = `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1", "continue": %q}, "items": [`

// flood writes 400 MiB of a text, and fails the test if they are all taken.
func flood(t *testing.T, w io.Writer, text string) {
	chunk := []byte(strings.Repeat(text, 1<<20/len(text)))
	for range 400 {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
	t.Error("400 MiB were read")
}

// bigNode takes about so many bytes to send, and to hold.
func bigNode(i, size int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d", "resourceVersion": "2", "annotations": {"a": "%s"}}}`, i, strings.Repeat("a", size))
}

func TestAnAnswerPastTheLimitsFailsAndIsNotReadOn(t *testing.T) {
	for name, write := range map[string]func(http.ResponseWriter){
		"one long string": func(w http.ResponseWriter) {
			fmt.Fprintf(w, nodeList+`{"metadata": {"name": "`, "")
			flood(t, w, "a")
		},
		"a long string that zips well": func(w http.ResponseWriter) {
			w.Header().Set("Content-Encoding", "gzip")
			zip := testkit.Must(gzip.NewWriterLevel(w, gzip.BestSpeed))
			fmt.Fprintf(zip, nodeList+`{"metadata": {"name": "%s"}}]}`, "", strings.Repeat("a", maxResponse))
			_ = zip.Close() // the client may have hung up
		},
		"many empty objects": func(w http.ResponseWriter) {
			fmt.Fprintf(w, nodeList+`%s{}]}`, "", strings.Repeat("{},", maxValues))
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := clientOf(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				write(w)
			}))
			_, err := Get[node](t.Context(), client, Query{Resource: nodesQuery.Resource, Name: "n"})
			wantError(t, err, fault.Unavailable, "past the limit of 32 MiB")
			_, err = client.Nodes(t.Context())
			wantError(t, err, fault.Unavailable, "past the limit of 32 MiB")
		})
	}
}

func TestLargeObjectsAreListedInSmallerPages(t *testing.T) {
	const total, size = 70, 500 << 10
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.URL.Query().Get("continue")) // zero at the start
		to, next := min(total, from+testkit.Must(strconv.Atoi(r.URL.Query().Get("limit")))), ""
		if to < total {
			next = strconv.Itoa(to)
		}
		var items []string
		for i := from; i < to; i++ {
			items = append(items, bigNode(i, size))
		}
		reply(w, http.StatusOK, fmt.Sprintf(nodeList+"%s]}", next, strings.Join(items, ",")))
	})
	nodes, err := clientOf(t, server).Nodes(t.Context())
	must(t, err)
	wantEqual(t, len(nodes), total)
}

func TestAListWhosePagesNeverEndFails(t *testing.T) {
	pages := 0
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if pages++; pages > 100 {
			t.Error("a hundred pages were read")
			w.WriteHeader(http.StatusBadRequest)
		}
		reply(w, http.StatusOK, fmt.Sprintf(nodeList+"%s]}", "more", bigNode(pages, 100<<10)))
	})
	err := each(t.Context(), clientOf(t, server), nodesQuery, 1<<20, func(node) {})
	wantError(t, err, fault.Unavailable, "list of nodes is past the limit of 1 MiB")
}

func TestAWatchEndsAtAnEventPastTheLimitAndNotAtManySmallOnes(t *testing.T) {
	const small = 40
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, "")
		for i := range small {
			fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`, bigNode(i, 1<<20))
		}
		fmt.Fprint(w, `{"type": "ADDED", "object": {"a": [`)
		flood(t, w, `"`+strings.Repeat("a", 1020)+"\",\n")
	})
	w, err := clientOf(t, server).resource(nodesQuery).Watch(t.Context(), metav1.ListOptions{})
	must(t, err)
	added := 0
	for event := range w.ResultChan() {
		if event.Type == "ADDED" {
			added++
		}
	}
	wantEqual(t, added, small)
}

func TestAnInformerThatIsFedWithoutEndStopsAndSaysWhy(t *testing.T) {
	for _, fed := range []string{"pages", "initial events", "later events"} {
		t.Run(fed, func(t *testing.T) {
			t.Parallel()
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch query := r.URL.Query(); {
				case query.Has("sendInitialEvents") && fed != "initial events":
					w.WriteHeader(http.StatusUnprocessableEntity)
				case query.Has("watch"):
					reply(w, http.StatusOK, "")
					for i := 0; r.Context().Err() == nil; i++ {
						fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`, bigNode(i, 100<<10))
					}
				case fed == "later events":
					reply(w, http.StatusOK, fmt.Sprintf(nodeList+"]}", ""))
				default:
					reply(w, http.StatusOK, fmt.Sprintf(nodeList+"%s]}", "more", bigNode(0, 100<<10)))
				}
			})
			m := newObjectCache[node](clientOf(t, server), nodesQuery, func() {})
			m.limit = 1 << 20
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			go m.RunWithContext(ctx)
			refused := func() bool {
				_, stale := m.state(false, time.Now().Add(failureGrace+time.Second))
				return strings.Contains(stale.Why, "list of nodes is past the limit of 1 MiB")
			}
			if !testkit.Eventually(time.Minute, refused) {
				t.Errorf("the informer holds %d objects, and goes on", len(m.items()))
			}
		})
	}
}

func TestMetricsThatNameDeprecatedAPIsWithoutEndAreRefused(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for i := range maxDeprecated + 1 {
			fmt.Fprintf(w, "apiserver_requested_deprecated_apis{resource=\"r%d\"} 1\n", i)
		}
	})
	_, err := clientOf(t, server).RequestedDeprecated(t.Context())
	wantError(t, err, fault.Unavailable, "than the limit")
}
