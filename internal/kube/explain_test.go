package kube

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fault"
)

// wantEveryCallFails covers each way that the client has of sending a request.
func wantEveryCallFails(ctx context.Context, t *testing.T, c *Client, code fault.Code, causes ...string) {
	t.Helper()
	one := Query{Resource: nodesQuery.Resource, Name: "a"}
	_, getErr := Get[node](ctx, c, one)
	_, listErr := c.Nodes(ctx)
	_, discoveryErr := c.APIs(ctx)
	_, createErr := c.Create(ctx, one.Resource, &unstructured.Unstructured{}, false)
	for _, err := range []error{getErr, listErr, discoveryErr, c.Edit(ctx, one, nil, false, nil), c.MayPatch(ctx, one), createErr} {
		wantError(t, err, code, causes...)
	}
}

func TestAnAnswerIsClassedByWhetherTryingAgainCanHelp(t *testing.T) {
	for _, c := range []struct {
		status int
		code   fault.Code
		cause  string
	}{
		{http.StatusUnauthorized, fault.Refused, "rejected the credentials"},
		{http.StatusForbidden, fault.Refused, "answered 403: the reason"},
		{http.StatusUnprocessableEntity, fault.Refused, "answered 422: the reason"},
		{http.StatusNotFound, fault.NotFound, "the reason"},
		{http.StatusConflict, fault.Conflict, "the reason"},
		{http.StatusRequestTimeout, fault.Unavailable, "answered 408"},
		{http.StatusTooManyRequests, fault.Unavailable, "answered 429"},
		{http.StatusInternalServerError, fault.Unavailable, "answered 500: the reason"},
		{http.StatusGatewayTimeout, fault.Unavailable, "answered 504"},
	} {
		t.Run(http.StatusText(c.status), func(t *testing.T) {
			server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				reply(w, c.status, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "the\nreason", "details": {"name": "a"}}`, c.status))
			})
			wantEveryCallFails(t.Context(), t, clientOf(t, server), c.code, c.cause)
		})
	}
}

func TestAProxysErrorPageIsNeverQuotedNorTakenForAMissingObject(t *testing.T) {
	for status, code := range map[int]fault.Code{
		http.StatusBadGateway: fault.Unavailable,
		http.StatusNotFound:   fault.Unavailable,
		http.StatusForbidden:  fault.Refused,
	} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			server := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.Header.Get("Authorization"), status) })
			wantEveryCallFails(t.Context(), t, clientOf(t, server), code, server.URL, http.StatusText(status))
		})
	}
}

func TestAnAnswerThatCannotBeDecodedIsNeverQuoted(t *testing.T) {
	for _, body := range []string{`{"data": {"value": "hunter2"}}`, `{"kind": "Secret", "data": {"value": "hunter2`, "<html>hunter2"} {
		server := serveObjects(t, map[string]string{"/api/v1/nodes/a": body})
		_, err := Get[node](t.Context(), clientOf(t, server), Query{Resource: nodesQuery.Resource, Name: "a"})
		wantError(t, err, fault.Unavailable, server.URL, "not from Kubernetes")
	}
}

func TestAServerThatCannotBeReachedIsNamedWithTheCause(t *testing.T) {
	t.Run("its certificate is unknown", func(t *testing.T) {
		server := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the token reached an unverified server") })
		c := clientFrom(t, kubeconfigWith(fmt.Sprintf("server: %q", server.URL), someToken))
		wantEveryCallFails(t.Context(), t, c, fault.Unavailable, "the certificate of "+server.URL+" is not trusted")
	})
	t.Run("it is down", func(t *testing.T) {
		server := serve(t, http.NotFound)
		server.Close()
		wantEveryCallFails(t.Context(), t, clientOf(t, server), fault.Unavailable, server.URL+" is unreachable", "refused")
	})
	t.Run("it is silent", func(t *testing.T) {
		server := serve(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		wantEveryCallFails(ctx, t, clientOf(t, server), fault.Unavailable, server.URL, "did not answer in time")
	})
}
