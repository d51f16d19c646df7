package capi

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
)

func TestAWriteMadeTwiceHasOneEffect(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, pinned)
		for _, step := range s.plan(newImage).Steps {
			s.run(step)
			if len(step.Changes) > 0 {
				check(t, s.apply(step))
			}
		}
		s.expectWrites(createTemplate, patchControlPlane, createTemplate, patchWorkers)
	})
}

func TestAWriteWhoseReplyIsLostIsFoundByTheNextObservation(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, pinned)
		s.mgmt.SetFault(apiserver.LoseReplies)
		for _, step := range s.plan(newImage).Steps {
			if len(step.Changes) > 0 {
				expectError(t, s.apply(step), fault.Unavailable, "504")
			}
			s.await(step, fleet.Done, "")
		}
		s.expectWrites(createTemplate, patchControlPlane, createTemplate, patchWorkers)
		s.expectUpgraded(2)
	})
}

func TestAChangeJustBeforeThePatchStopsIt(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		edit := func(spec string) func(*simulation) {
			return func(s *simulation) {
				s.patch("machinedeployments", "prod-md", `{"spec": {"template": {"spec": `+spec+`}}}`)
			}
		}
		for _, c := range []struct {
			name, version string
			change        func(*simulation)
		}{
			{"the version", newVersion, edit(`{"version": "v1.33.6"}`)},
			{"the template", newVersion, edit(`{"infrastructureRef": {"name": "prod-cp"}}`)},
			{"the version, where only the image was to change", oldVersion, edit(`{"version": "v1.33.6"}`)},
			{"the object", newVersion, func(s *simulation) { s.recreate("machinedeployments", "prod-md") }},
		} {
			t.Run(c.name, func(t *testing.T) {
				s := simulate(t, apiVersion, small, pinned)
				plan, err := Driver{}.Plan(t.Context(), s.target, fleet.Request{Version: version(t, c.version), Images: fleet.Images{Default: "debian"}})
				check(t, err)
				step := plan.Steps[4]
				s.prod.Freeze(true)
				c.change(s)

				expectError(t, s.apply(step), fault.Conflict, "MachineDeployment prod-md changed just before the write")
				expect(t, s.observe(step), fleet.Drifted, "prod-md")
				s.expectWrites()
			})
		}
	})
}

func TestANamesakeAtTheNewValuesIsNotTakenForTheWrite(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	step := s.plan("").Steps[0]
	s.prod.Freeze(true)
	check(t, s.apply(step))
	s.recreate("kubeadmcontrolplanes", "prod-cp")
	expectError(t, s.apply(step), fault.Conflict, "changed just before the write")
}

func TestATemplateThatChangedAfterThePlanIsNotCopied(t *testing.T) {
	t.Parallel()
	const templates = "vspheremachinetemplates"
	for _, c := range []struct {
		name, text string
		change     func(*simulation)
	}{
		{"deleted", "deleted or replaced", func(s *simulation) { s.remove(templates, "prod-cp") }},
		{"replaced", "deleted or replaced", func(s *simulation) { s.recreate(templates, "prod-cp") }},
		{"edited", `to "other" after the plan was made`, func(s *simulation) {
			s.patch(templates, "prod-cp", `{"spec": {"template": {"spec": {"template": "other"}}}}`)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := simulate(t, "v1beta2", small, pinned)
			step := s.plan(newImage).Steps[0]
			c.change(s)
			expectError(t, s.apply(step), fault.Refused, c.text)
			s.expectWrites()
		})
	}
}

func TestAnotherTemplateUnderTheCopysNameIsNotTakenForIt(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, pinned)
	step, other := s.plan(newImage).Steps[0], s.get("vspheremachinetemplates", "prod-md")
	other.SetName(step.Object.Name)
	other.SetResourceVersion("")
	_, err := s.resource("vspheremachinetemplates").Create(t.Context(), other, metav1.CreateOptions{})
	check(t, err)

	expectError(t, s.apply(step), fault.Conflict, "already exists")
	expect(t, s.observe(step), fleet.Drifted, `where the plan sets "ubuntu-v1.34.1"`)
}

func TestAWriteWithoutPermissionIsRefused(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, pinned)
		s.mgmt.SetFault(apiserver.ReadOnly)
		for _, step := range s.plan(newImage).Steps[:2] {
			expectError(t, s.apply(step), fault.Refused, "may only read")
		}
	})
}

func TestAPatchThatMeetsANewerRevisionIsJudgedAgain(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	step := s.plan("").Steps[0]
	s.intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch {
			s.mgmt.Edit(kubeadmKind, "default", "prod-cp", `{"spec": {"version": "v1.33.6"}}`)
		}
		return 0
	})
	expectError(t, s.apply(step), fault.Conflict, "changed just before the write")
	s.expectWrites()
}

func TestAPlanMadeInAVersionThatIsNoLongerServedIsRefused(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, pinned)
	for _, step := range s.plan(newImage).Steps[:2] {
		step.Object.APIVersion = strings.Replace(step.Object.APIVersion, "v1beta2", "v1beta1", 1)
		expectError(t, s.apply(step), fault.Refused, "no longer served: cancel the upgrade and request it again")
		if step.Copies() {
			expect(t, s.observe(step), fleet.Drifted, "no longer served")
		}
	}
	s.expectWrites()
}
