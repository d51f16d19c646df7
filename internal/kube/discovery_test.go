package kube

import (
	"strings"
	"testing"

	"slipway/internal/fault"
)

func TestTheNewestVersionOfClusterAPIThatBothSidesSpeakIsUsed(t *testing.T) {
	for served, want := range map[string]string{
		"":                   "",
		"v1alpha4":           "",
		"v1beta1 v1alpha4":   "v1beta1",
		"v1 v1beta1 v1beta2": "v1beta2",
	} {
		wantEqual(t, APIs{ClusterAPIGroup: strings.Fields(served)}.ClusterAPI(), want)
	}
}

func TestAKindIsFoundInTheFirstVersionThatHasIt(t *testing.T) {
	c := clientOf(t, serveObjects(t, map[string]string{
		"/apis/g/v2": `{"resources": [{"name": "others", "kind": "Other"}]}`,
		"/apis/g/v1": `{"resources": [{"name": "things/status", "kind": "Thing"}, {"name": "things", "kind": "Thing"}]}`,
	}))
	resource, err := c.ResourceOf(t.Context(), "g", "Thing", "v2", "v1")
	must(t, err)
	wantEqual(t, resource.String(), "g/v1, Resource=things")

	_, err = c.ResourceOf(t.Context(), "g", "Thing", "v2")
	wantError(t, err, fault.NotFound, "does not serve Thing in the group g")
}
