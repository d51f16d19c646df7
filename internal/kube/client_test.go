package kube

import (
	"net/http"
	"testing"

	"slipway/internal/fault"
)

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server got a request with %q", r.Header.Get("Authorization"))
	})
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, status) })
		wantEveryCallFails(t.Context(), t, clientOf(t, server), fault.Refused, http.StatusText(status))
	}
}

// servePages answers a list of Nodes with one page, and then with the second answer.
func servePages(t *testing.T, status int, second string) *Client {
	t.Helper()
	return clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		wantQuery := "fieldSelector=metadata.name%3Da&labelSelector=pool%3Db&limit=500"
		switch r.URL.RawQuery {
		case wantQuery:
			reply(w, http.StatusOK, `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"continue": "2"}, "items": [{"metadata": {"uid": "1"}}]}`)
		case "continue=2&" + wantQuery:
			reply(w, status, second)
		default:
			t.Errorf("the client asked for %s", r.URL)
		}
	}))
}

var narrowQuery = Query{Resource: nodesQuery.Resource, Name: "a", Labels: "pool=b"}

func TestAListHasEveryPage(t *testing.T) {
	c := servePages(t, http.StatusOK, `{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"uid": "2"}}]}`)
	nodes, err := List[node](t.Context(), c, narrowQuery)
	must(t, err)
	wantEqual(t, nodes, []node{{Meta: Meta{UID: "1"}}, {Meta: Meta{UID: "2"}}})
}

func TestAListThatLacksAPageIsNoList(t *testing.T) {
	c := servePages(t, http.StatusGone, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 410, "message": "too old"}`)
	nodes, err := List[node](t.Context(), c, narrowQuery)
	wantError(t, err, fault.Unavailable, "too old")
	wantEqual(t, nodes, nil)
}

func TestAnObjectOfAnotherShapeIsNamed(t *testing.T) {
	c := servePages(t, http.StatusOK, `{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "a"}, "status": "hunter2"}]}`)
	_, err := List[node](t.Context(), c, narrowQuery)
	wantError(t, err, fault.Refused, "Node a has an unexpected shape")
}
