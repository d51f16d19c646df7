package capi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
)

const (
	fluxNamespace = "flux-system"
	triedRevision = "main@sha1:0a1b"
)

// underFlux simulates a cluster with a pinned image, which the Kustomization clusters applies from the GitRepository fleet.
func underFlux(t *testing.T) *simulation {
	t.Helper()
	s := simulate(t, "v1beta2", small, pinned, func(spec *capisim.ClusterSpec) { spec.Flux = true })
	s.mgmt.Put(k8s.KindGitRepository, fluxNamespace, "fleet", `{}`)
	s.mgmt.Put(k8s.KindKustomization, fluxNamespace, "clusters", `{
		"spec": {"path": "./clusters/prod/", "targetNamespace": "default", "sourceRef": {"kind": "GitRepository", "name": "fleet"}},
		"status": {"lastAttemptedRevision": "`+triedRevision+`"}}`)
	return s
}

// underHelmRelease has the HelmRelease prod apply the control plane, and the Kustomization apply that.
func (s *simulation) underHelmRelease(controlPlane string) {
	s.mgmt.Put(k8s.KindHelmRelease, "default", "prod", `{"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "clusters", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}}}`)
	s.patch("kubeadmcontrolplanes", controlPlane,
		`{"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": null, "helm.toolkit.fluxcd.io/name": "prod", "helm.toolkit.fluxcd.io/namespace": "default"}}}`)
}

func notReady(reason, message string, since time.Duration) string {
	return fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": %q, "message": %q, "lastTransitionTime": %q}]}}`,
		reason, message, time.Now().Add(-since).Format(time.RFC3339))
}

func TestAnEditNamesTheFolderThatFluxAppliesFromGit(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	located := func() string {
		edit := s.plan("ubuntu-" + newVersion).Steps[1].Edit
		return edit.Folder + " " + edit.TargetNamespace
	}
	for _, c := range []struct{ spec, want string }{
		{`{}`, "clusters/prod default"},
		{`{"path": "../../a//b"}`, "a/b default"},
		{`{"path": null, "targetNamespace": null}`, ". "},
		{`{"path": "a", "targetNamespace": "default", "sourceRef": {"name": "no/name"}}`, "a default"},
		{`{"sourceRef": {"kind": "OCIRepository"}}`, " "},
		{`{"sourceRef": {"kind": "GitRepository", "name": "fleet"}}`, "a default"},
	} {
		s.mgmt.Edit(k8s.KindKustomization, fluxNamespace, "clusters", `{"spec": `+c.spec+`}`)
		if got := located(); got != c.want {
			t.Errorf("after %s: got %q, want %q", c.spec, got, c.want)
		}
	}
	s.underHelmRelease(s.plan("ubuntu-" + newVersion).Steps[1].Object.Name)
	if got := located(); got != "a " {
		t.Errorf("under a HelmRelease: got %q, want the folder and no namespace", got)
	}
}

func TestOnlyADeniedReadOfFluxChangesAPlan(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	const image = "ubuntu-" + newVersion
	read := s.plan(image)

	s.mgmt.Forbid("kustomizations")
	denied := s.plan(image)
	if len(denied.Warnings) != len(read.Warnings)+1 || !strings.Contains(denied.Warnings[len(read.Warnings)], "verb get, resource kustomizations") {
		t.Errorf("got the warnings %q", denied.Warnings)
	}
	if seen := s.observe(denied.Steps[1]); seen.Verdict != fleet.NotStarted || seen.Sync != (fleet.Sync{}) {
		t.Errorf("got %+v", seen)
	}

	s.mgmt.Forbid()
	s.mgmt.Delete(k8s.KindKustomization, fluxNamespace, "clusters")
	if gone := s.plan(image); gone.Hash() != read.Hash() || gone.Steps[1].Edit.Folder != "" {
		t.Errorf("without the Kustomization, got %+v", gone)
	}

	s.breakKustomizations()
	_, err := Driver{}.Plan(t.Context(), s.target, fleet.Request{Version: version(t, newVersion), Images: fleet.Images{Default: image}})
	expectError(t, err, fault.Unavailable, "503")
	expect(t, s.observe(read.Steps[1]), fleet.NotStarted, "")
}

func TestAPullRequestIsNotReleasedWhileFluxCannotBeRead(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	step := s.plan("ubuntu-" + newVersion).Steps[1]
	step.PullRequest = &fleet.PullRequestPlan{}
	s.mgmt.Forbid("kustomizations") // the plan has warned of this
	expect(t, s.observe(step), fleet.NotStarted, "")

	s.mgmt.Forbid()
	s.breakKustomizations()
	_, err := Driver{}.Observe(t.Context(), s.target, step)
	expectError(t, err, fault.Unavailable, "503")
}

func (s *simulation) breakKustomizations() {
	s.intercept(func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "/kustomizations/") {
			return http.StatusServiceUnavailable
		}
		return 0
	})
}

func TestASourceThatFailsDoesNotHideThatFluxIsSuspended(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	step := s.plan("ubuntu-" + newVersion).Steps[1]
	s.mgmt.Edit(k8s.KindGitRepository, fluxNamespace, "fleet", notReady("GitOperationFailed", "timeout", 0))
	s.mgmt.Edit(k8s.KindKustomization, fluxNamespace, "clusters", `{"spec": {"suspend": true}}`)
	if got := s.observe(step).Sync; !got.Suspended || got.Problem != "Flux's Kustomization flux-system/clusters is suspended" {
		t.Errorf("got %+v", got)
	}
}

func TestAStepSaysWhatKeepsFluxFromApplyingIt(t *testing.T) {
	t.Parallel()
	const suspend = `{"spec": {"suspend": true}}`
	for name, c := range map[string]struct{ kind, patch, want string }{
		"a failed build":          {k8s.KindKustomization, notReady("BuildFailed", "no such file", 0), "Flux's Kustomization flux-system/clusters is not ready: no such file"},
		"a failed fetch":          {k8s.KindGitRepository, notReady("GitOperationFailed", "no access", 0), "Flux's GitRepository flux-system/fleet is not ready: no access"},
		"a failed release":        {k8s.KindHelmRelease, notReady("UpgradeFailed", "", 0), "Flux's HelmRelease default/prod is not ready: UpgradeFailed"},
		"a suspended source":      {k8s.KindGitRepository, suspend, "Flux's GitRepository flux-system/fleet is suspended"},
		"a suspended release":     {k8s.KindHelmRelease, suspend, "Flux's HelmRelease default/prod is suspended"},
		"work in progress":        {k8s.KindKustomization, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "Progressing"}]}}`, ""},
		"a dependency's own sync": {k8s.KindKustomization, notReady("DependencyNotReady", "a is not ready", 0), ""},
		"a stuck dependency":      {k8s.KindKustomization, notReady("DependencyNotReady", "a is not ready", time.Hour), "Flux's Kustomization flux-system/clusters is not ready: a is not ready"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := underFlux(t)
			step := s.plan("ubuntu-" + newVersion).Steps[1]
			namespace, object := fluxNamespace, map[string]string{k8s.KindKustomization: "clusters", k8s.KindGitRepository: "fleet"}[c.kind]
			if c.kind == k8s.KindHelmRelease {
				namespace, object = "default", "prod"
				s.underHelmRelease(step.Object.Name)
			}
			s.mgmt.Edit(c.kind, namespace, object, c.patch)
			got := s.observe(step).Sync
			if got.Problem != c.want || got.Suspended != (c.patch == suspend) || got.Revision != triedRevision || strings.HasSuffix(got.Command, " "+object) != (c.want != "") {
				t.Errorf("got %+v, want %q", got, c.want)
			}
		})
	}
}

func TestFluxsFailureShowsOnlyUntilTheClusterHasTheWholeChange(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	s.mgmt.Edit(k8s.KindKustomization, fluxNamespace, "clusters", notReady("ReconciliationFailed", "denied", 0))
	steps := s.plan("ubuntu-" + newVersion).Steps
	copied, roll := steps[0], steps[1]
	expectProblem := func(when string, want bool) {
		t.Helper()
		for _, step := range steps[:2] {
			if seen := s.observe(step); (seen.Sync.Problem != "") != want {
				t.Errorf("%s, %s has %+v", when, step.Title, seen)
			}
		}
	}
	expectProblem("before any change", true)
	s.patch("clusters", "prod", `{"spec": {"paused": true}}`) // so that no machine boots the old image
	s.patch("kubeadmcontrolplanes", roll.Object.Name, `{"spec": {"version": "`+newVersion+`"}}`)
	expectProblem("with only the version", true)
	s.patch("kubeadmcontrolplanes", roll.Object.Name, `{"spec": {"machineTemplate": {"spec": {"infrastructureRef": {"name": "`+copied.Object.Name+`"}}}}}`)
	expect(t, s.observe(roll), fleet.Waiting, "it does not exist")
	expectProblem("without the template", true)
	s.createCopy(copied)
	expectProblem("with the whole change", false)
}

// createCopy does what a tool would with the step.
func (s *simulation) createCopy(step fleet.Step) {
	s.t.Helper()
	m, err := connect(s.t.Context(), nil, s.target)
	check(s.t, err)
	original, err := m.readTemplate(s.t.Context(), step.CopyOf)
	check(s.t, err)
	object, err := original.copyFor(step)
	check(s.t, err)
	_, err = s.resource("vspheremachinetemplates").Create(s.t.Context(), object, metav1.CreateOptions{})
	check(s.t, err)
}

func TestAStepThatSwitchesTemplatesWatchesForTheNewOne(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	steps := s.plan("ubuntu-" + newVersion).Steps
	var watched atomic.Bool
	s.intercept(func(r *http.Request) int {
		if query := r.URL.Query(); query.Has("watch") && slices.Contains(query["fieldSelector"], "metadata.name="+steps[0].Object.Name) {
			watched.Store(true)
		}
		return 0
	})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Driver{}.Watch(ctx, s.target, steps[1], func() {}) }()
	if !eventually(t, watched.Load) {
		t.Errorf("nothing watches %s", steps[0].Object)
	}
	stop()
	check(t, <-ended)
}

func TestPreflightNeedsTheRightToReadACopyThatAPullRequestCarries(t *testing.T) {
	t.Parallel()
	s := underFlux(t)
	plan := s.plan("ubuntu-"+newVersion).WithPullRequests(fleet.RepositoryRef{}, func([]fleet.Edit) ([]fleet.FileChange, error) { return nil, nil })
	s.mgmt.Forbid("vspheremachinetemplates")
	m, err := connect(t.Context(), nil, s.target)
	check(t, err)
	results, err := m.checkCopyRights(t.Context(), plan)
	if err != nil || slices.ContainsFunc(plan.Steps, fleet.Step.Copies) || len(results) != 1 || results[0].Outcome != fleet.Blocker {
		t.Errorf("got %+v and %v", results, err)
	}
}
