package demo

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"net/http"

	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/sandbox"
)

// StartReceiver serves a webhook on loopback that accepts every notice, until the sandbox is closed.
func StartReceiver(s *sandbox.Sandbox) (notify.Endpoint, error) {
	address, err1 := s.Listen(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	url, err2 := notify.ParseURL("http://" + address)
	secret, err3 := notify.ParseSecret(base64.StdEncoding.EncodeToString([]byte(rand.Text())))
	receiver := notice.Receiver{Name: "on-call", Kind: notice.Webhook, EventTypes: notice.EventTypes}
	return notify.Endpoint{Receiver: receiver, URL: url, Secret: secret}, cmp.Or(err1, err2, err3)
}
