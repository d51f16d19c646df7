package cli

import (
	"strings"
	"testing"
)

func TestATokenGoesOverPlainHTTPToLoopbackOnly(t *testing.T) {
	t.Parallel()
	for server, allowed := range map[string]bool{
		"http://127.0.0.1:8080": true, "http://localhost": true, "http://[::1]:80/": true, "https://slipway.invalid/under": true,
		"http://slipway.invalid": false, "HTTP://192.0.2.1": false, "http://localhost.invalid": false, "http://127.0.0.1.invalid": false, "http://0.0.0.0": false,
		"": false, "slipway.invalid:8080": false, "ftp://localhost": false, "https://ada:secret@slipway.invalid": false, "https://slipway.invalid?token=secret": false,
	} {
		// This makes a client, and sends nothing.
		if _, err := newClient(server, "dummy", ""); (err == nil) != allowed || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", server, err)
		}
	}
}
