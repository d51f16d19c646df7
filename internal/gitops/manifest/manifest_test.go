package manifest_test

import (
	"maps"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/manifest"
	"slipway/internal/testkit"
)

type files map[string]string

var (
	controlPlane = fleet.Ref{APIVersion: "controlplane.cluster.x-k8s.io/v1beta2", Kind: "KubeadmControlPlane", Namespace: "fleet", Name: "prod-cp"}
	oldTemplate  = fleet.Ref{APIVersion: "infrastructure.cluster.x-k8s.io/v1beta2", Kind: "AWSMachineTemplate", Namespace: "fleet", Name: "prod-a"}
	newTemplate  = fleet.Ref{APIVersion: oldTemplate.APIVersion, Kind: oldTemplate.Kind, Namespace: "fleet", Name: "prod-b"}

	upgrade      = fleet.Edit{Object: controlPlane, Values: []fleet.Value{value("spec.version", "v1.33.1", "v1.34.0", "control-plane version")}}
	switchImage  = fleet.Edit{Object: controlPlane, Values: []fleet.Value{value("spec.infrastructureRef.name", "prod-a", "prod-b", "control-plane template")}}
	copyTemplate = fleet.Edit{Object: newTemplate, CopyOf: oldTemplate, Values: []fleet.Value{value("spec.ami", "ami-old", "ami-new", "control-plane image")}}
)

const (
	header = `apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: prod-cp
  namespace: fleet
`
	kcp = header + `spec:
  version: v1.33.1
  infrastructureRef:
    name: prod-a
`
	template = `apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: prod-a
  namespace: fleet
spec:
  ami: ami-old # built on Monday
  sshKey: hunter2
`
	mark = "# slipway: prod control-plane version"
)

func value(field, from, to string, marks ...string) fleet.Value {
	return fleet.Value{Change: fleet.Change{Field: field, Old: from, New: to}, Marks: marks}
}

func changing(values ...fleet.Value) fleet.Edit {
	return fleet.Edit{Object: controlPlane, Values: values}
}

func with(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func upgraded(text string) string { return with(text, "1.33.1", "1.34.0") }

func (f files) bytes() map[string][]byte {
	all := map[string][]byte{}
	for path, text := range f {
		all[path] = []byte(text)
	}
	return all
}

func textsOf(content map[string][]byte) files {
	all := files{}
	for path, data := range content {
		all[path] = string(data)
	}
	return all
}

// apply also checks what holds for every call: the arguments stay as they were, and a second call changes nothing.
func apply(t *testing.T, repository files, edits ...fleet.Edit) manifest.Result {
	t.Helper()
	given := repository.bytes()
	result, err := manifest.Apply(given, "prod", edits)
	if err != nil {
		t.Fatal(err)
	}
	testkit.WantEqual(t, textsOf(given), repository)
	maps.Copy(given, result.Content)
	again, err := manifest.Apply(given, "prod", edits)
	if err != nil {
		t.Fatalf("the second time: %v", err)
	}
	testkit.WantEqual(t, again, manifest.Result{})
	return result
}

func wantChanged(t *testing.T, repository, want files, edits ...fleet.Edit) {
	t.Helper()
	testkit.WantEqual(t, textsOf(apply(t, repository, edits...).Content), want)
}

func wantError(t *testing.T, repository files, code fault.Code, cause string, edits ...fleet.Edit) {
	t.Helper()
	result, err := manifest.Apply(repository.bytes(), "prod", edits)
	testkit.WantError(t, err, code, cause)
	testkit.WantEqual(t, result, manifest.Result{})
	if !testkit.IsOneLine(err.Error()) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("the message is not fit to show: %q", err)
	}
}

func TestARollIsOnePullRequestWithItsCopy(t *testing.T) {
	repository := files{"prod/cp.yaml": kcp, "prod/prod-a.yaml": template, "prod/kustomization.yaml": "resources:\n- prod-a.yaml\n- cp.yaml\n"}
	result := apply(t, repository, upgrade, switchImage, copyTemplate)
	testkit.WantEqual(t, textsOf(result.Content), files{
		"prod/cp.yaml":            with(upgraded(kcp), "prod-a", "prod-b"),
		"prod/prod-b.yaml":        with(template, "prod-a", "prod-b", "ami-old", "ami-new"),
		"prod/kustomization.yaml": "resources:\n- prod-a.yaml\n- prod-b.yaml\n- cp.yaml\n",
	})
	testkit.WantEqual(t, result.Files, []fleet.FileChange{{
		Path: "prod/cp.yaml",
		Values: []fleet.Change{
			{Field: "KubeadmControlPlane prod-cp spec.version", Old: "v1.33.1", New: "v1.34.0"},
			{Field: "KubeadmControlPlane prod-cp spec.infrastructureRef.name", Old: "prod-a", New: "prod-b"},
		},
		Diff: `--- a/prod/cp.yaml
+++ b/prod/cp.yaml
@@ -7 +7 @@
-  version: v1.33.1
+  version: v1.34.0
@@ -9 +9 @@
-    name: prod-a
+    name: prod-b
`,
	}, {
		Path:   "prod/kustomization.yaml",
		Values: []fleet.Change{{Field: "resources", New: "prod-b.yaml"}},
		Diff: `--- a/prod/kustomization.yaml
+++ b/prod/kustomization.yaml
@@ -2,0 +3 @@
+- prod-b.yaml
`,
	}, {
		Path: "prod/prod-b.yaml",
		Values: []fleet.Change{
			{Field: "AWSMachineTemplate prod-b metadata.name", Old: "prod-a", New: "prod-b"},
			{Field: "AWSMachineTemplate prod-b spec.ami", Old: "ami-old", New: "ami-new"},
		},
		Diff: `copy of AWSMachineTemplate prod-a
--- a/prod/prod-a.yaml
+++ b/prod/prod-b.yaml
@@ -4 +4 @@
-  name: prod-a
+  name: prod-b
@@ -7 +7 @@
-  ami: ami-old # built on Monday
+  ami: ami-new # built on Monday
`,
	}})
}

func TestOneValueThatFailsChangesNothing(t *testing.T) {
	wantError(t, files{"cp.yaml": kcp}, fault.Conflict, "spec.replicas", upgrade, changing(value("spec.replicas", "1", "3")))
}

func TestTheValuesOfAFileDoNotDependOnTheRestOfIt(t *testing.T) {
	moved := "# a comment\n---\nkind: Other\n---\n" + kcp + "  replicas: 3\n"
	testkit.WantEqual(t, apply(t, files{"cp.yaml": moved}, upgrade).Files[0].Values, apply(t, files{"cp.yaml": kcp}, upgrade).Files[0].Values)
}

func TestOnlyManifestsAndTerraformAreSearched(t *testing.T) {
	for path, want := range map[string]bool{
		"a/b.yaml": true, "B.YML": true, "a/Kustomization": true, "main.tf": true, "main.tofu": true, "prod.auto.TFVARS": true, "terragrunt.hcl": true,
		"README.md": false, "yaml": false, "a.yaml/b": false, "terraform.tfstate": false, "prod.env": false,
	} {
		if manifest.Searched(path) != want {
			t.Errorf("Searched(%q) is not %t", path, want)
		}
	}
}
