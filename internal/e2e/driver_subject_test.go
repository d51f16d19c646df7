package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/internal/capi"
	"slipway/internal/fleet"
)

// subjectSpec asks for a settled cluster at oldVersion in the namespace "default", with Cilium and one
// machine in each of the KubeadmControlPlane NAME-cp and the MachineDeployment NAME-md-0.
type subjectSpec struct {
	name       string
	apiVersion string // the newest version of Cluster API that Slipway is offered
	image      string // pinned by both DockerMachineTemplates, if set
}

// subjectAccess holds two ways into the management cluster.
type subjectAccess struct {
	slipway fleet.Kubeconfig
	admin   *rest.Config
}

// subject is one test's cluster, as the driver sees it and as its admin does.
type subject struct {
	subjectSpec
	t       *testing.T
	ctx     context.Context
	target  fleet.Target
	admin   dynamic.Interface
	reports chan []fleet.Source // holds only the latest
}

func newSubject(t *testing.T, spec subjectSpec, access subjectAccess) *subject {
	ctx, stop := context.WithTimeout(t.Context(), 12*time.Minute)
	s := &subject{subjectSpec: spec, t: t, ctx: ctx, target: fleet.Target{Kubeconfig: access.slipway}, reports: make(chan []fleet.Source, 1)}
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	t.Cleanup(stop)

	admin := rest.CopyConfig(access.admin)
	admin.QPS, admin.WarningHandlerWithContext = -1, rest.NoWarnings{}
	s.admin = dynamic.NewForConfigOrDie(admin)

	_, refusal := capi.Discoverer{}.CheckAccess(ctx, fleet.Target{Kubeconfig: access.slipway})
	s.must(refusal)
	following.Go(func() {
		err := capi.Discoverer{}.WatchClusters(ctx, fleet.Target{Kubeconfig: access.slipway}, func(listing fleet.Listing) error {
			select {
			case <-s.reports:
			default:
			}
			s.reports <- listing.Sources
			return nil
		})
		if ctx.Err() == nil {
			t.Errorf("discovery stopped: %v", err)
			stop()
		}
	})
	s.target.Cluster.Source = s.discover("the cluster", func(fleet.Source) bool { return true })
	return s
}

// discover waits for a report in which the cluster matches.
func (s *subject) discover(what string, matches func(fleet.Source) bool) fleet.Source {
	s.t.Helper()
	for {
		select {
		case sources := <-s.reports:
			if i := slices.IndexFunc(sources, func(found fleet.Source) bool { return found.Name == s.name }); i >= 0 && matches(sources[i]) {
				return sources[i]
			}
		case <-s.ctx.Done():
			s.t.Fatalf("discovery never reported %s", what)
		}
	}
}

func (s *subject) request(images fleet.Images) fleet.Request {
	version, err := fleet.ParseVersion(newVersion)
	s.must(err)
	return fleet.Request{Version: version, Images: images}
}

func (s *subject) plan(images fleet.Images) fleet.Plan {
	s.t.Helper()
	plan, err := capi.Driver{}.Plan(s.ctx, s.target, s.request(images))
	s.must(err)
	expect(s, "the plan's warnings", plan.Warnings, nil)
	return plan
}

func (s *subject) observe(step fleet.Step) fleet.Observation {
	s.t.Helper()
	seen, err := capi.Driver{}.Observe(s.ctx, s.target, step)
	s.must(err)
	return seen
}

// await observes a step until it has the verdict. It observes again only on an event from the
// driver's watch, so it fails if the watch misses an object.
func (s *subject) await(step fleet.Step, want fleet.Verdict, meanwhile func()) {
	s.t.Helper()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancelCause(s.ctx)
	defer stop(nil)
	changed := make(chan struct{}, 1)
	watching.Go(func() {
		stop(capi.Driver{}.Watch(ctx, s.target, step, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		}))
	})

	for seen := s.observe(step); seen.Verdict != want; seen = s.observe(step) {
		if seen.Verdict != fleet.Waiting {
			s.t.Fatalf("%s: got verdict %d, want %d: %s", step.Title, seen.Verdict, want, seen.Summary)
		}
		meanwhile()
		select {
		case <-changed:
		case <-ctx.Done():
			s.t.Fatalf("%s: %v: %s", step.Title, context.Cause(ctx), seen.Summary)
		}
	}
}

// The methods below bypass the driver, and act as the cluster's admin.

func (s *subject) clusterRef() fleet.Ref {
	return fleet.Ref{APIVersion: "cluster.x-k8s.io/" + s.apiVersion, Kind: "Cluster", Name: s.name}
}

func (s *subject) objects(apiVersion, kind string) dynamic.ResourceInterface {
	resource := schema.FromAPIVersionAndKind(apiVersion, kind).GroupVersion().WithResource(strings.ToLower(kind) + "s")
	return s.admin.Resource(resource).Namespace(metav1.NamespaceDefault)
}

func (s *subject) get(ref fleet.Ref) *unstructured.Unstructured {
	s.t.Helper()
	object, err := s.objects(ref.APIVersion, ref.Kind).Get(s.ctx, ref.Name, metav1.GetOptions{})
	s.must(err)
	return object
}

func (s *subject) field(ref fleet.Ref, path string) string {
	s.t.Helper()
	value, _, err := unstructured.NestedString(s.get(ref).Object, strings.Split(path, ".")...)
	s.must(err)
	return value
}

// edit sets a field to a JSON value.
func (s *subject) edit(ref fleet.Ref, path, value string) {
	s.t.Helper()
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		value = fmt.Sprintf("{%q: %s}", key, value)
	}
	_, err := s.objects(ref.APIVersion, ref.Kind).Patch(s.ctx, ref.Name, types.MergePatchType, []byte(value), metav1.PatchOptions{})
	s.must(err)
}

// kubelets returns the kubelet version of each Machine that the phase rolls, or "" for one without a Node.
func (s *subject) kubelets(phase fleet.PhaseName) []string {
	s.t.Helper()
	options := metav1.ListOptions{LabelSelector: "cluster.x-k8s.io/cluster-name=" + s.name}
	machines, err := s.objects(s.clusterRef().APIVersion, "Machine").List(s.ctx, options)
	s.must(err)
	var versions []string
	for _, m := range machines.Items {
		if _, controlPlane := m.GetLabels()["cluster.x-k8s.io/control-plane"]; controlPlane == (phase == fleet.PhaseControlPlane) {
			version, _, err := unstructured.NestedString(m.Object, "status", "nodeInfo", "kubeletVersion")
			s.must(err)
			versions = append(versions, version)
		}
	}
	return versions
}

func (s *subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func expect[T any](s *subject, what string, got, want T) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("%s (-want +got)\n%s", what, diff)
	}
}
