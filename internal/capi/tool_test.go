package capi

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func TestAPlainClustersGroupsCanOptOutOfFluxWithoutIt(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.cluster.Meta.Labels["kustomize.toolkit.fluxcd.io/name"] = "x"
	p.controlPlane.Meta.Annotations["kustomize.toolkit.fluxcd.io/ssa"] = "IfNotPresent"
	before := p.tool()
	p.deployments[0].Meta.Labels["kustomize.toolkit.fluxcd.io/ssa"] = "Ignore"
	if after := p.tool(); before != fleet.Flux || after != "" {
		t.Errorf("got %q and then %q, want Flux until every group has opted out", before, after)
	}
}

func TestWhatATopologyCopiesDownIsNoMarkOfHelm(t *testing.T) {
	t.Parallel()
	p := classPlanner(t)
	for _, meta := range []kube.Meta{p.controlPlane.Meta, p.deployments[0].Meta} {
		meta.Labels["app.kubernetes.io/managed-by"], meta.Annotations["meta.helm.sh/release-name"] = "Helm", "the-class"
	}
	if tool := p.tool(); tool != "" {
		t.Errorf("got %s", tool)
	}
}

func TestARollOntoAReferencedTemplateMustProveItsImage(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	g := p.groups()[0]
	made := g.machines[0]
	made.Spec.Version, made.Meta.Created = newVersion, metav1.NewTime(noon)
	s := fleet.TemplateSwitch{Object: g.ref, From: fleet.Ref{Kind: "Template", Name: g.spec.Infrastructure.Name}}
	for _, c := range []struct {
		name, template string
		written        time.Time
		want           string
	}{
		{"the image came before the machine", s.From.Name, noon, ""},
		{"the image came after the machine", s.From.Name, noon.Add(time.Second), "made from it: " + made.Meta.Name},
		{"the reference has changed again", "another", noon, "changed while it was being read"},
	} {
		document := kube.Document{"metadata": map[string]any{"creationTimestamp": c.written.Format(time.RFC3339)}}
		stop := p.checkSwitch(fleet.Step{Version: newVersion}, s, reference{c.template, document, fleet.Done.Because("it has the image")})
		if (stop == nil) != (c.want == "") || stop != nil && !strings.Contains(stop.Summary, c.want) {
			t.Errorf("%s: got %+v, want %q", c.name, stop, c.want)
		}
	}
}

func TestAToolsTemplateIsJudgedByTheImageThatItWouldBoot(t *testing.T) {
	t.Parallel()
	const images, family = "projects/p/global/images/", "projects/p/global/images/family/"
	const metal3 = "image: {url: 'http://i/old.raw', checksum: 'http://i/old.sha256sum'}"
	sum := strings.Repeat("ab", 32)
	for name, c := range map[string]struct {
		provider, old, image, chart string
		want                        fleet.Verdict
		words                       string
	}{
		"no optional checksumType": {"Metal3", metal3, "http://i/new.raw " + sum, "image: {url: 'http://i/new.raw', checksum: " + strings.ToUpper(sum) + "}", fleet.Done, "new.raw"},
		"the old checksum":         {"Metal3", metal3, "http://i/new.raw " + sum, "image: {url: 'http://i/new.raw', checksum: 'http://i/old.sha256sum'}", fleet.Drifted, "old.sha256sum"},
		"a credential":             {"Metal3", metal3, "http://i/new.raw " + sum, "image: {url: 'http://ada:hunter2@i/new.raw'}", fleet.Drifted, "whose image is a URL with a credential,"},
		"another image of that version": {
			"Azure", "image: {computeGallery: {gallery: g, name: nvidia, version: 1.33.5}}", "1.34.1", "image: {computeGallery: {gallery: g, name: plain, version: 1.34.1}}",
			fleet.Drifted, "g/plain/1.34.1, where the plan sets g/nvidia/1.34.1",
		},
		"an image that wins over the family": {"GCP", "imageFamily: " + family + "a", family + "b", "{imageFamily: " + family + "b, image: " + images + "old}", fleet.Drifted, "images/old"},
		"a family that has no effect":        {"GCP", "{imageFamily: " + family + "a, image: " + images + "old}", images + "new", "{imageFamily: " + family + "a, image: " + images + "new}", fleet.Done, "images/new"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlanner(t)
			p.provide(t, c.provider+"MachineTemplate", c.old)
			p.managedBy, p.Request.Images.Default = fleet.Helm, c.image
			s := p.mustPlan(t).Steps[0].Switches[0]
			expect(t, p.observeImage(s, "chart-abc", templateOf(t, c.provider, "chart-abc", c.chart).document()), c.want, c.words)
		})
	}
}

func TestAControlPlanesFieldsHaveAPathInEachAPIVersion(t *testing.T) {
	t.Parallel()
	const args, kubelet = "spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs", "spec.kubeadmConfigSpec.joinConfiguration.nodeRegistration.kubeletExtraArgs"
	for _, c := range []struct{ v1beta1, v1beta2, value string }{
		{"spec.version", "spec.version", newVersion},
		{"spec.machineTemplate.infrastructureRef.name", "spec.machineTemplate.spec.infrastructureRef.name", "new"},
		{args + `["cloud-provider"]`, args + "[name=cloud-provider]", ""},
		{kubelet + `["feature-gates"]`, kubelet + "[name=feature-gates].value", "A=true"},
	} {
		down := controlPlaneField(controlPlaneGroup+"/v1beta1", fleet.Change{Field: c.v1beta2, New: c.value})
		up := controlPlaneField(controlPlaneGroup+"/v1beta2", fleet.Change{Field: c.v1beta1, New: c.value})
		if down != c.v1beta1 || up != c.v1beta2 {
			t.Errorf("got %s and %s, want %s and %s", down, up, c.v1beta1, c.v1beta2)
		}
	}
}

func TestATemplateIsRestatedOnlyWhereItsImageIsSeenToBe(t *testing.T) {
	t.Parallel()
	pinned, moved := kube.Document{"image": "old"}, kube.Document{"image": map[string]any{"name": "old"}}
	for _, c := range []struct {
		planned, other kube.Document
		want           bool
	}{{pinned, pinned, true}, {pinned, moved, false}, {kube.Document{}, kube.Document{}, false}} {
		step := fleet.Step{CopyOf: fleet.Ref{Name: "t"}, Changes: []fleet.Change{{Field: "image", Old: c.planned.Get("image"), New: "new"}}}
		if _, ok := convertStep(step, "g/v1", c.planned, c.other); ok != c.want {
			t.Errorf("from %v to %v: got %v", c.planned, c.other, ok)
		}
	}
}
