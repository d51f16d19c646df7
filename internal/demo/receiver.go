package demo

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"time"

	"slipway/internal/notice"
	"slipway/internal/notify"
)

// StartReceiver serves a webhook on loopback that accepts every notice, until it is stopped.
func StartReceiver(ctx context.Context) (to notify.Endpoint, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return to, nil, err
	}
	url, err1 := notify.ParseURL("http://" + listener.Addr().String())
	secret, err2 := notify.ParseSecret(base64.StdEncoding.EncodeToString([]byte(rand.Text())))
	if err := errors.Join(err1, err2); err != nil {
		return to, nil, errors.Join(err, listener.Close())
	}
	accept := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
	server := &http.Server{Handler: http.HandlerFunc(accept), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // if it fails, each delivery says so
	receiver := notice.Receiver{Name: "on-call", Kind: notice.Webhook, EventTypes: notice.EventTypes}
	return notify.Endpoint{Receiver: receiver, URL: url, Secret: secret}, func() { _ = server.Close() }, nil
}
