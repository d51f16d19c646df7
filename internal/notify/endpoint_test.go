package notify

import (
	"net/url"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"slipway/internal/testkit"
)

func TestANoticeInClearNeverGoesThroughTheProxy(t *testing.T) {
	proxyFor := (&httpproxy.Config{HTTPProxy: "http://proxy.example.com"}).ProxyFunc() // as net/http decides it; nothing is sent
	for _, typed := range []string{"http://localhost/Hook", "http://LocalHost:8065/Hook", "http://127.0.0.1/Hook", "http://[::1]/Hook"} {
		to := testkit.Must(url.Parse(*testkit.Must(ParseURL(typed)).text))
		if proxy := testkit.Must(proxyFor(to)); proxy != nil || to.Path != "/Hook" {
			t.Errorf("%s goes to %s through %v", typed, to, proxy)
		}
	}
}
