package kube

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

func TestARefusalThatRepeatsTheCredentialIsShownWithoutIt(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		message := testkit.Must(json.Marshal("got " + r.Header.Get("Authorization") + " " + password + "."))
		reply(w, http.StatusBadRequest, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":400,"message":`+string(message)+`}`)
	})
	for user, want := range map[string]string{"token: hunter2-and-more": "got Bearer … .", "username: ada, password: hunter2-and-more": "got Basic … …."} {
		_, err := clientFrom(t, kubeconfigWith(trusting(server), user)).Version(t.Context())
		wantError(t, err, fault.Refused, want)
	}
}

func TestARefusalWithoutEndIsNotReadToItsEnd(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		chunk := []byte(strings.Repeat("a", 1<<20))
		for range 256 {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
		t.Error("256 MiB were read")
	})
	_, err := clientOf(t, server).Version(t.Context())
	wantError(t, err, fault.Unavailable, "502")
}
