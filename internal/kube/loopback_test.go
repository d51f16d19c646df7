package kube

import (
	"net/http"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestAConfinedProcessReachesNoClusterOrProxyBeyondLoopback(t *testing.T) {
	near := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).URL
	for _, host := range testkit.Beyond {
		for _, cluster := range []string{
			"server: 'https://" + host + "'",
			"server: 'https://" + host + "', proxy-url: '" + near + "'",
			"server: '" + near + "', proxy-url: 'socks5://" + host + "'",
		} {
			_, err := List[struct{}](t.Context(), clientFrom(t, kubeconfigWith(cluster, "token: dummy")), nodesQuery)
			wantError(t, err, fault.Unavailable, loopback.ErrRefused.Error())
		}
	}
}
