package capi

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/kube/kubetest"
	"slipway/internal/lifecycle"
	"slipway/internal/testkit"
)

func TestTheInstalledClusterAPIMustSupportTheTarget(t *testing.T) {
	known := testkit.Must(lifecycle.Load(lifecycle.File{}))
	controller := func(meta, image string) []string {
		return []string{fmt.Sprintf(`{metadata: {namespace: capi-system, %s}, spec: {template: {spec: {containers: [{image: "proxy:v1.2.3"}, {image: %q}]}}}}`, meta, image)}
	}
	const named, labelled = "name: capi-controller-manager", "name: core, labels: {cluster.x-k8s.io/provider: cluster-api}"
	inventory := func(version string) []string {
		return []string{
			`{metadata: {namespace: capa-system, name: infrastructure-aws}, type: InfrastructureProvider, version: v1.3.0}`,
			`{metadata: {namespace: capi-system, name: cluster-api}, type: CoreProvider, version: ` + version + `}`,
		}
	}
	for _, c := range []struct {
		name                   string
		deployments, providers []string
		denied                 string
		from, to, want         string
	}{
		{"it is too old", nil, inventory("v1.10.4"), "", "v1.33.5", "v1.34.1",
			"blocker Cluster API v1.10.4 does not support v1.34 [Provider capi-system/cluster-api: v1.10.4 supports v1.27 to v1.33; the next that supports v1.34 is v1.11.1]"},
		{"a later patch would do", nil, inventory("v1.11.0"), "", "v1.33.5", "v1.34.1", "blocker Cluster API v1.11.0"},
		{"that patch", nil, inventory("v1.11.1"), "", "v1.33.5", "v1.34.1", "pass"},
		{"it is too new", nil, inventory("v1.14.2"), "", "v1.29.5", "v1.30.1", "blocker Cluster API v1.14.2 does not support v1.30"},
		{"the control plane has the minor already", nil, inventory("v1.10.4"), "", "v1.34.0", "v1.34.1", "warning"},
		{"it spells that minor as EKS does", nil, inventory("v1.10.4"), "", "1.34", "v1.34", "warning"},
		{"the image wins", controller(labelled, "mirror:5000/capi/cluster-api-controller:v1.11.2@sha256:ab"), inventory("v1.9.0"), "", "v1.33.5", "v1.34.1", "pass Cluster API v1.11.2"},
		{"the controller has no label", controller(named, "cluster-api-controller:v1.9.4-eks-a-1"), nil, "providers", "v1.33.5", "v1.34.1", "blocker Cluster API v1.9.4-eks-a-1"},
		{"its image has no version", controller(named, "cluster-api-controller:main"), inventory("v1.9.0"), "", "v1.33.5", "v1.34.1", "blocker Cluster API v1.9.0"},
		{"Deployments are denied", nil, inventory("v1.9.0"), "deployments", "v1.33.5", "v1.34.1", "blocker"},
		{"the inventory is denied", nil, inventory("v1.9.0"), "providers", "v1.33.5", "v1.34.1", "could-not-check The version of Cluster API could not be read: Slipway lacks an RBAC rule: verb list, resource providers"},
		{"nothing tells", nil, nil, "", "v1.33.5", "v1.34.1", "could-not-check Neither"},
		{"the release is unknown", nil, inventory("v1.90.0"), "", "v1.33.5", "v1.34.1", "could-not-check Slipway does not know"},
		{"the target is newer than the data", nil, inventory("v1.14.90"), "", "v1.89.5", "v1.90.1", "could-not-check"},
		{"and an old release will never have it", nil, inventory("v1.9.90"), "", "v1.89.5", "v1.90.1", "blocker"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := kubetest.Serve(t, kubetest.Objects{"deployments": c.deployments, "providers": c.providers}, kubetest.Handlers{
				"v1alpha3": kubetest.Text(`{"resources": [{"name": "providers", "kind": "Provider"}]}`), c.denied: kubetest.Fail(http.StatusForbidden),
			})
			m := management{client: s.Client, apis: kube.APIs{inventoryGroup: {"v1alpha3"}}}
			r := testkit.Must(m.checkRelease(t.Context(), known, settled(c.from, c.from), fleet.Plan{To: c.to}, testkit.Must(fleet.ParseVersion(fullVersion(c.to)))))[0]
			if got := fmt.Sprintf("%s %s %v", r.Outcome, r.Message, r.Objects); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAFileIsDecodedWithinBounds(t *testing.T) {
	packed := func(text string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		testkit.Must(w.Write([]byte(text)))
		testkit.Check(w.Close())
		return base64.StdEncoding.EncodeToString(b.Bytes())
	}
	for f, want := range map[file]string{
		{Encoding: "base64", Content: "djEu\r\nMzMuNQ=="}:                          "v1.33.5",
		{Encoding: "gzip+base64", Content: packed("v1.33.5")}:                      "v1.33.5",
		{Encoding: "gzip+base64", Content: packed(strings.Repeat("a", maxFile+1))}: "its content is larger than 4 MiB",
		{Encoding: "gzip", Content: "plain"}:                                       "its content is not valid gzip",
	} {
		if content, unread := f.decode(); content+unread != want {
			t.Errorf("got %.40q and %q, want %q", content, unread, want)
		}
	}
}
