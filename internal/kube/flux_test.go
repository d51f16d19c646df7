package kube

import (
	"net/http"
	"testing"
)

func TestFluxsMessageEndsWhereItStartsToQuoteAManifest(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]string{
		"missing metadata.name in object {{v1 Secret} {map[password:hunter2]}}":                     "missing metadata.name in object …",
		`Cluster/default/prod dry-run failed (Invalid): spec.a: Invalid value: "hunter2": too long`: "Cluster/default/prod dry-run failed (Invalid): spec.a: Invalid value: …",
		"spec.pin: Unsupported value: 1234":                                                         "spec.pin: Unsupported value: …",
		"yaml: line 2: cannot unmarshal !!str `hunter2` into int":                                   "yaml: line 2: cannot unmarshal !!str …",
		"invalid map key: map[password:hunter2]":                                                    "invalid map key: …",
		"error parsing a.yaml:\npassword: hunter2\n":                                                "error parsing a.yaml: …",
		"unable to clone 'https://ada:hunter2@example.com/fleet'":                                   "unable to clone 'https://…@example.com/fleet'",
		"open /tmp/kustomization-123/prod/a.yaml: no such file\n":                                   "open prod/a.yaml: no such file",
	} {
		if got := (fluxCondition{Condition: Condition{Message: message}}).summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAClusterWithoutFluxsAPIIsNotAskedForItsObjects(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"kustomize.toolkit.fluxcd.io/name": "clusters", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}
	client := clientOf(t, serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a request for %s", r.URL) }))
	if chain, err := client.ReadFlux(t.Context(), APIs{}, labels); len(chain) > 0 || err != nil {
		t.Errorf("got %v and %v", chain, err)
	}
}
