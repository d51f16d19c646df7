package notify

import (
	"strings"
	"testing"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestAConfinedProcessSendsNoNoticeBeyondLoopback(t *testing.T) {
	for _, host := range testkit.Beyond {
		sender := senderTo("https://127.0.0.1")
		(*sender.endpoints.Load())[0].URL.text = new("https://" + host) // ParseURL would refuse the port
		if err := sender.Send(t.Context(), delivery, at); err == nil || !strings.Contains(err.Error(), loopback.ErrRefused.Error()) {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
