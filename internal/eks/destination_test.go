package eks

import (
	"testing"

	"slipway/internal/testkit"
)

// A stored code that changed would take the confirmation from its cluster.
func TestAConfirmationCodeKeepsItsValue(t *testing.T) {
	to := testkit.Must(destinationOf(reduced(kubeconfigWith(
		"server: 'https://127.0.0.1:1/', tls-server-name: kops, proxy-url: 'http://ada:hunter2@127.0.0.1:2'",
		running(getToken+" --region eu-west-1 --profile ops --role "+someRole)))))
	testkit.WantEqual(t, to.code(), "e2207da64cdc163c22fce089aba84862")
}
