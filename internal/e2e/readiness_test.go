//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/testkit"
)

// The clusters run 1.31. 1.32 removes an API that they serve, and 1.33 is past the range of cert-manager 1.12.
const (
	readinessFrom, readinessTo = "v1.31.4", "1.33"
	helmPassword               = "kept-in-the-values"
)

// What each finding says, as "outcome check: words of its message, objects or remedy".
var (
	oldAddon     = []string{"blocker addon-support", "cert-manager 1.12", "1.17"}
	oldManifest  = []string{"blocker helm-release", "Release traffic/shaper: revision 1", "v1beta3 FlowSchema shaper", "pgrade it to a chart that uses flowcontrol.apiserver.k8s.io/v1."}
	oldObject    = []string{"blocker removed-api", "flowschemas shaper: written by helm"}
	oldRequest   = []string{"blocker removed-api", "restart the API server"}
	helmLeftOut  = []string{"could-not-check helm-release", "Helm was not checked", "rbac-helm.yaml"}
	brokenRecord = []string{"could-not-check helm-release", "Release traffic/broken: revision 1: it is not in Helm's format"}
)

func installOld(t *testing.T, server *rest.Config) {
	rig.Helm(t, server, "install", "tls", "testdata/charts/certs", "--namespace=pki", "--create-namespace", "--set=tag=v1.12.3")
	rig.Helm(t, server, "install", "shaper", "testdata/charts/shaper", "--namespace=traffic", "--create-namespace", "--set=api=v1beta3,password="+helmPassword)
}

func mend(t *testing.T, server *rest.Config) {
	rig.Helm(t, server, "upgrade", "tls", "testdata/charts/certs", "--namespace=pki", "--set=tag=v1.17.2")
	rig.Helm(t, server, "upgrade", "shaper", "testdata/charts/shaper", "--namespace=traffic", "--set=api=v1,password="+helmPassword)
}

func (o *operator) refreshReadiness() {
	o.T.Helper()
	binary.Call[struct{}](o.Program, http.StatusAccepted, "POST /readiness/refresh", encode(api.ReadinessRefresh{Version: readinessTo, ClusterID: o.cluster.ID}))
}

// readiness waits for the refresh to end. It asks again if that met an API server that was restarting.
func (o *operator) readiness() (r api.Readiness) {
	o.T.Helper()
	await(o.T, "a verdict", func() bool {
		r = binary.Call[api.List[api.Readiness]](o.Program, http.StatusOK, "GET /readiness?version="+readinessTo+"&clusterId="+o.cluster.ID, "").Items[0]
		if !r.Pending && r.Old {
			o.refreshReadiness()
		}
		return !r.Pending && !r.Old
	})
	return r
}

// wantReadiness waits for a new verdict, which must have exactly those findings besides its warnings.
func (o *operator) wantReadiness(verdict string, want ...[]string) {
	o.T.Helper()
	r := o.readiness()
	var got []string
	for _, f := range r.Findings {
		if f.Outcome != "warning" {
			got = append(got, fmt.Sprintf("%s %s: %s %s %s", f.Outcome, f.Check, f.Message, f.Objects, f.Remedy))
		}
	}
	missing := slices.ContainsFunc(want, func(words []string) bool {
		return !slices.ContainsFunc(got, func(finding string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(finding, word) })
		})
	})
	if r.Verdict != verdict || missing || len(got) != len(want) || strings.Contains(encode(r), helmPassword) {
		o.T.Fatalf("it is %s (%s), with:\n%s\nwant %s, with %q", r.Verdict, r.Why, strings.Join(got, "\n"), verdict, want)
	}
}

func TestMendingRealHelmReleasesTurnsAClusterReadyAndARequestIsPossibleThroughout(t *testing.T) {
	t.Parallel()
	const name = "readying"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.Older(t).NewCluster(t, rig.ClusterSpec{Name: name, Version: readinessFrom, ControlPlane: 1, Workers: 1, Image: "node:" + readinessFrom})
	installOld(t, cluster.Workload)
	o := newOperator(t, kubeconfig, name)
	requestDuringRefresh := func() (namesTheRelease bool) {
		o.refreshReadiness()
		o.request(api.UpgradeRequest{Version: "v1.32.9", Image: "node:v1.32.9", Supersedes: o.upgrade.ID})
		return strings.Contains(encode(o.upgrade.Preflight), "Release traffic/shaper")
	}

	if !requestDuringRefresh() {
		t.Errorf("preflight does not name the release: %+v", o.upgrade.Preflight)
	}
	o.wantReadiness("blocked", oldAddon, oldManifest, oldObject)
	addons := binary.Call[api.ClusterAddons](o.Program, http.StatusOK, "GET /clusters/"+o.cluster.ID+"/addons", "").Items
	if !slices.ContainsFunc(addons, func(a api.InstalledAddon) bool {
		return a.Name == "cert-manager" && a.Version == "1.12.3" && a.Workload == "pki/tls"
	}) {
		t.Errorf("the add-ons are %+v", addons)
	}

	mend(t, cluster.Workload)
	if requestDuringRefresh() {
		t.Errorf("preflight still names the release: %+v", o.upgrade.Preflight)
	}
	o.wantReadiness("blocked", oldRequest)

	// Cluster API may report the control plane as unhealthy for a while after this.
	cluster.RestartAPIServer(t)
	await(t, "readiness after the restart", func() bool {
		o.refreshReadiness()
		r := o.readiness()
		return r.Verdict == "ready" && !r.HelmLeftOut
	})
	requestDuringRefresh()
	requireWrites(t, name)
}

func TestAnImportedClusterIsCheckedAsFarAsItsRBACAllowsAndNeverWritten(t *testing.T) {
	t.Parallel()
	cluster := management.Older(t).NewUnmanaged(t, "unmanaged", readinessFrom)
	grant := func(manifest string) []byte { return cluster.Kubeconfig(t, manifest, "slipway", "slipway") }
	installOld(t, cluster.Admin)
	o := &operator{slipway: binary.New(t)}
	o.Program = o.slipway.AdminOf(o.slipway.Start("serve", "--listen", "127.0.0.1:0"))

	t.Log("With only the rights for health, checks are left out and nothing fails")
	o.cluster = binary.Call[api.Cluster](o.Program, http.StatusCreated, "POST /clusters", encode(map[string]string{"name": "unmanaged", "kubeconfig": string(grant("testdata/rbac-health.yaml"))}))
	await(t, "the first verdict", func() bool {
		o.refreshReadiness()
		r := o.readiness()
		return r.Verdict == "blocked" && r.HelmLeftOut && strings.Contains(encode(r), "lacks an RBAC rule: verb list, resource pods")
	})

	t.Log("rbac.yaml allows all but Helm")
	grant("../../docs/rbac.yaml")
	o.refreshReadiness()
	o.wantReadiness("blocked", oldAddon, oldObject, helmLeftOut)

	t.Log("With the optional rule the release is named, also beside a broken record")
	grant("../../docs/rbac-helm.yaml")
	secrets := coreclient.NewForConfigOrDie(cluster.Admin).Secrets("traffic")
	broken := testkit.Must(secrets.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "sh.helm.release.v1.broken.v1", Labels: map[string]string{"owner": "helm", "status": "deployed", "name": "broken", "version": "1"}},
		Type:       "helm.sh/release.v1", StringData: map[string]string{"release": "password: " + helmPassword},
	}, metav1.CreateOptions{}))
	o.refreshReadiness()
	o.wantReadiness("blocked", oldAddon, oldObject, oldManifest, brokenRecord)

	mend(t, cluster.Admin)
	cluster.RestartAPIServer(t)
	binary.Call[struct{}](o.Program, http.StatusAccepted, "POST /clusters/"+o.cluster.ID+"/refresh", "")
	o.refreshReadiness()
	o.wantReadiness("unknown", brokenRecord)
	must(t, secrets.Delete(t.Context(), broken.Name, metav1.DeleteOptions{}))
	o.refreshReadiness()
	o.wantReadiness("ready")

	if writes := cluster.Writes(t, slipwayUser); len(writes) > 0 {
		t.Errorf("Slipway wrote %+v", writes)
	}
}
