package preflight

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
)

func webhook(policy string) string {
	return `{metadata: {name: gate}, webhooks: [{name: pods.example.com, failurePolicy: "` + policy + `", clientConfig: {service: {namespace: policy, name: gate}}}]}`
}

func TestAWebhookBlocksIfItFailsClosedAndNothingAnswers(t *testing.T) {
	const dead = "blocker: *; MutatingWebhookConfiguration gate, webhook pods.example.com: Service policy/gate has no ready endpoint"
	slice := func(service, conditions string) []string {
		return []string{`{metadata: {namespace: policy, labels: {kubernetes.io/service-name: ` + service + `}}, endpoints: [{conditions: ` + conditions + `}]}`}
	}
	gate := []string{`{metadata: {namespace: policy, name: gate}, spec: {type: ClusterIP}}`}
	for _, c := range []struct {
		name, webhook    string
		services, slices []string
		want             string
	}{
		{"no endpoint is ready", webhook("Fail"), gate, slice("gate", `{ready: false}`), dead},
		{"the policy is unset", webhook(""), gate, nil, dead},
		{"only another Service is ready", webhook("Fail"), gate, slice("other", `{ready: true}`), dead},
		{"the Service is gone", webhook("Fail"), nil, nil, "blocker: *Service policy/gate does not exist"},
		{"no Service can have the name", `{webhooks: [{clientConfig: {service: {namespace: policy, name: "a b"}}}]}`, nil, nil, "blocker: *does not exist"},
		{"an endpoint is ready", webhook("Fail"), gate, slice("gate", `{ready: true}`), "pass: *"},
		{"unknown readiness counts as ready", webhook("Fail"), gate, slice("gate", `{}`), "pass: *"},
		{"it fails open", webhook("Ignore"), gate, nil, "pass: *"},
		{"the Service is an alias", webhook("Fail"), []string{`{metadata: {namespace: policy, name: gate}, spec: {type: ExternalName}}`}, nil, "pass: *"},
		{"it calls a URL", `{webhooks: [{clientConfig: {url: "https://example.com"}}]}`, nil, nil, "pass: *"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := serve(t, kubetest.Objects{
				"validatingwebhookconfigurations": nil, "mutatingwebhookconfigurations": {c.webhook}, "services": c.services, "endpointslices": c.slices,
			}, nil)
			wantResults(t, run(t, s), fleet.CauseWebhook, c.want)
		})
	}
}
