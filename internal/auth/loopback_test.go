package auth

import (
	"strings"
	"testing"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestAConfinedProcessReachesNoProviderBeyondLoopback(t *testing.T) {
	for _, host := range testkit.Beyond {
		p := Provider{Issuer: "https://" + host}
		if err := p.Discover(t.Context()); err == nil || !strings.Contains(err.Error(), loopback.ErrRefused.Error()) {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
