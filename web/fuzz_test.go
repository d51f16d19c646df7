package web

import (
	"net/http"
	"net/netip"
	"testing"
)

func FuzzNoCallerChoosesItsOwnAddress(f *testing.F) {
	for _, seed := range []string{"", "10.0.0.2", "192.0.2.9, [::1]:80", "unknown,", "::ffff:10.0.0.1%eth0"} {
		f.Add(seed)
	}
	front := ProxyConfig{Trusted: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}}
	f.Fuzz(func(t *testing.T, claimed string) {
		for peer, forwarded := range map[string]string{"192.0.2.1:1": claimed, "10.0.0.1:1": claimed + ", 192.0.2.1"} {
			if got := front.client(&http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {forwarded}}}); got != "192.0.2.1" {
				t.Errorf("through %s, the caller is taken for %s", peer, got)
			}
		}
	})
}
