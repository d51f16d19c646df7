package capi

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
)

const (
	oldVersion = "v1.33.5"
	newVersion = "v1.34.1"

	waitTimeout = 20 * time.Second
)

var apiVersions = []string{"v1beta1", "v1beta2"}

func inBothVersions(t *testing.T, test func(t *testing.T, apiVersion string)) {
	t.Helper()
	t.Parallel()
	for _, apiVersion := range apiVersions {
		t.Run(apiVersion, func(t *testing.T) {
			t.Parallel()
			test(t, apiVersion)
		})
	}
}

// simulation is a management cluster in the sandbox, with one cluster named prod.
type simulation struct {
	t          *testing.T
	apiVersion string
	mgmt       *capisim.Management
	prod       *capisim.Cluster
	target     fleet.Target
	someone    dynamic.Interface // another user of the management cluster
}

func prodSpec() capisim.ClusterSpec {
	return capisim.ClusterSpec{Name: "prod", Version: oldVersion, ControlPlane: 3, Workers: []capisim.Pool{{Name: "md", Replicas: 3}}, CNI: "cilium"}
}

// small keeps a test quick where the number of machines does not matter.
func small(s *capisim.ClusterSpec) { s.ControlPlane, s.Workers[0].Replicas = 1, 1 }

func pinned(s *capisim.ClusterSpec) {
	s.TemplateKind, s.Image = "VSphereMachineTemplate", "ubuntu-"+oldVersion
}

func simulate(t *testing.T, apiVersion string, edits ...func(*capisim.ClusterSpec)) *simulation {
	t.Helper()
	box, err := sandbox.Start(time.Millisecond)
	check(t, err)
	t.Cleanup(box.Close)

	spec := prodSpec()
	for _, edit := range edits {
		edit(&spec)
	}
	s := &simulation{t: t, apiVersion: apiVersion, mgmt: box.AddManagement("mgmt", apiVersion)}
	s.prod = s.mgmt.AddCluster(spec)

	config, err := clientcmd.RESTConfigFromKubeConfig(s.mgmt.Kubeconfig())
	check(t, err)
	config.QPS, config.UserAgent = -1, "someone"
	s.someone, err = dynamic.NewForConfig(config)
	check(t, err)

	source := fleet.Source{Namespace: "default", Name: "prod", UID: string(s.get("clusters", "prod").GetUID())}
	s.target = fleet.Target{Cluster: fleet.Cluster{Kind: fleet.CAPI, Source: source}, Kubeconfig: s.mgmt.Kubeconfig()}
	return s
}

func (s *simulation) resource(name string) dynamic.ResourceInterface {
	r := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: s.apiVersion, Resource: name}
	switch {
	case name == "secrets":
		r.Group, r.Version = "", "v1"
	case name == "kubeadmcontrolplanes":
		r.Group = controlPlaneGroup
	case strings.HasSuffix(name, "templates"):
		r.Group = "infrastructure.cluster.x-k8s.io"
	}
	return s.someone.Resource(r).Namespace("default")
}

func (s *simulation) get(resource, name string) *unstructured.Unstructured {
	s.t.Helper()
	object, err := s.resource(resource).Get(s.t.Context(), name, metav1.GetOptions{})
	check(s.t, err)
	return object
}

func (s *simulation) patch(resource, name, patch string) {
	s.t.Helper()
	_, err := s.resource(resource).Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	check(s.t, err)
}

func (s *simulation) remove(resource, name string) {
	s.t.Helper()
	check(s.t, s.resource(resource).Delete(s.t.Context(), name, metav1.DeleteOptions{}))
}

// recreate replaces an object with its twin, which differs only in its UID.
func (s *simulation) recreate(resource, name string) {
	s.t.Helper()
	object := s.get(resource, name)
	s.remove(resource, name)
	object.SetResourceVersion("")
	_, err := s.resource(resource).Create(s.t.Context(), object, metav1.CreateOptions{})
	check(s.t, err)
}

// expectWrites checks all the writes that the driver has made, each as in "patch kubeadmcontrolplanes".
func (s *simulation) expectWrites(want ...string) {
	s.t.Helper()
	var writes []string
	for _, w := range slices.Concat(s.mgmt.Writes(), s.prod.Writes()) {
		if w.UserAgent != "someone" {
			writes = append(writes, w.Verb+" "+w.Resource)
		}
	}
	if !slices.Equal(writes, want) {
		s.t.Errorf("got the writes %q, want %q", writes, want)
	}
}

// intercept puts a proxy before each cluster. It answers a request with
// the status that see returns for it, or passes it on if that is zero.
func (s *simulation) intercept(see func(*http.Request) int) {
	s.t.Helper()
	s.target.Kubeconfig = s.proxy(s.mgmt.Server, see)
	s.setSecret(s.proxy(s.prod.Server, see))
}

func (s *simulation) setSecret(kubeconfig fleet.Kubeconfig) {
	s.t.Helper()
	s.patch("secrets", "prod-kubeconfig", fmt.Sprintf(`{"data": {"value": %q}}`, base64.StdEncoding.EncodeToString(kubeconfig)))
}

func (s *simulation) proxy(to *kubesim.Server, see func(*http.Request) int) fleet.Kubeconfig {
	s.t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig(to.Kubeconfig())
	check(s.t, err)
	upstream, err := url.Parse(config.Host)
	check(s.t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }}
	proxy.Transport, err = rest.TransportFor(config)
	check(s.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := see(r); status != 0 {
			w.WriteHeader(status)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return kubeconfigWith(server.URL, "{}")
}

func kubeconfigWith(server, user string) fleet.Kubeconfig {
	return fmt.Appendf(nil, `{contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: %q}}], users: [{name: a, user: %s}]}`, server, user)
}

func (s *simulation) plan(image string) fleet.Plan {
	s.t.Helper()
	plan, err := Driver{}.Plan(s.t.Context(), s.target, fleet.Request{Version: version(s.t, newVersion), Images: fleet.Images{Default: image}})
	check(s.t, err)
	return plan
}

func (s *simulation) observe(step fleet.Step) fleet.Observation {
	s.t.Helper()
	seen, err := Driver{}.Observe(s.t.Context(), s.target, step)
	check(s.t, err)
	return seen
}

func (s *simulation) apply(step fleet.Step) error {
	_, err := Driver{}.Apply(s.t.Context(), s.target, step)
	return err
}

// await observes a step until it has the verdict, and a summary that holds the text.
func (s *simulation) await(step fleet.Step, want fleet.Verdict, text string) {
	s.t.Helper()
	var seen fleet.Observation
	if !eventually(s.t, func() bool {
		seen = s.observe(step)
		return seen.Verdict == want && strings.Contains(seen.Summary, text)
	}) {
		expect(s.t, seen, want, text)
		s.t.FailNow()
	}
}

// run does with the steps what the runner would.
func (s *simulation) run(steps ...fleet.Step) {
	s.t.Helper()
	for _, step := range steps {
		if len(step.Changes) > 0 {
			s.await(step, fleet.NotStarted, "")
			check(s.t, s.apply(step))
		}
		s.await(step, fleet.Done, "")
	}
}

func eventually(t *testing.T, holds func() bool) bool {
	t.Helper()
	return wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, waitTimeout, true, func(context.Context) (bool, error) { return holds(), nil }) == nil
}

func version(t *testing.T, text string) fleet.Version {
	t.Helper()
	v, err := fleet.ParseVersion(text)
	check(t, err)
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var verdictNames = map[fleet.Verdict]string{
	fleet.Waiting: "Waiting", fleet.NotStarted: "NotStarted", fleet.Done: "Done", fleet.Skipped: "Skipped", fleet.Drifted: "Drifted",
}

func expect(t *testing.T, seen fleet.Observation, want fleet.Verdict, text string) {
	t.Helper()
	if seen.Verdict != want || !strings.Contains(seen.Summary, text) {
		t.Errorf("got %s %q, want %s with %q", verdictNames[seen.Verdict], seen.Summary, verdictNames[want], text)
	}
}

func expectError(t *testing.T, err error, want fault.Code, text string) {
	t.Helper()
	if fault.CodeOf(err) != want || !strings.Contains(fault.MessageOf(err), text) {
		t.Errorf("got the error %q (%v), want %q with %q", fault.CodeOf(err), err, want, text)
	}
}
