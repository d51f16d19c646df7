package cli

import (
	"errors"
	"testing"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestAConfinedProcessReachesNoServerBeyondLoopback(t *testing.T) {
	c := testkit.Must(newClient("https://127.0.0.1", "dummy", ""))
	for _, host := range testkit.Beyond {
		if _, err := c.http.Get("https://" + host); !errors.Is(err, loopback.ErrRefused) { //nolint:bodyclose // nothing answers
			t.Errorf("%s: got %v", host, err)
		}
	}
}
