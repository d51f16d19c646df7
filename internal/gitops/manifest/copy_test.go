package manifest_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

func copied(text string) string { return with(text, "prod-a", "prod-b", "ami-old", "ami-new") }

func TestACopyFollowsItsOriginalInAFileOfSeveralObjects(t *testing.T) {
	commented := "# The control plane's machines.\n" + template + "  # disk: 100\n"
	for name, c := range map[string]struct{ before, after string }{
		"first":  {commented + "---\n" + kcp, commented + "---\n" + copied(commented) + "---\n" + kcp},
		"last":   {kcp + "--- # b\n" + commented, kcp + "--- # b\n" + commented + "---\n" + copied(commented)},
		"ended":  {template + "...\n---\n" + kcp, template + "---\n" + copied(template) + "...\n---\n" + kcp},
		"a List": {"kind: List\nitems:\n- " + indented(template), "kind: List\nitems:\n- " + indented(template) + "- " + indented(copied(template))},
	} {
		for saved, save := range savedAs {
			t.Run(name+" with "+saved, func(t *testing.T) {
				wantChanged(t, files{"all.yaml": save(c.before)}, files{"all.yaml": save(c.after)}, copyTemplate)
			})
		}
	}
}

func TestACopyGetsAFileAndIsListedInTheStyleOfItsKustomization(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"block":       {"resources:\n  -   './a/aws.yaml' # machines\n  - b\n", "resources:\n  -   './a/aws.yaml' # machines\n  -   './a/prod-b.yaml'\n  - b\n"},
		"last":        {"resources:\n- b\n- a/aws.yaml\n", "resources:\n- b\n- a/aws.yaml\n- a/prod-b.yaml\n"},
		"flow":        {"resources: [\"a/aws.yaml\", b]\n", "resources: [\"a/aws.yaml\", \"a/prod-b.yaml\", b]\n"},
		"flow, lines": {"resources: [\n  a/aws.yaml,\n]\n", "resources: [\n  a/aws.yaml,\n  a/prod-b.yaml,\n]\n"},
	} {
		for saved, save := range savedAs {
			t.Run(name+" with "+saved, func(t *testing.T) {
				original := save("---\n" + template)
				wantChanged(t, files{"a/aws.yaml": original, "kustomization.yaml": save(c.before)},
					files{"a/prod-b.yaml": copied(original), "kustomization.yaml": save(c.after)}, copyTemplate)
			})
		}
	}
}

func TestACopysFileHasASafeNameThatIsFree(t *testing.T) {
	wantChanged(t, files{"a/aws_prod-a.yml": template}, files{"a/aws_prod-b.yml": copied(template)}, copyTemplate)
	wantChanged(t, files{"a.yaml": template, "Prod-B.yaml": kcp, "prod-b-2.yaml/c.yaml": ""}, files{"prod-b-3.yaml": copied(template)}, copyTemplate)
	for name, path := range map[string]string{"../../.github/b": "a/github-b.yaml", "kustomization": "a/kustomization-2.yaml"} {
		edit := copyTemplate
		edit.Object.Name = name
		wantChanged(t, files{"a/a.yaml": template}, files{path: with(copied(template), "prod-b", name)}, edit)
	}
}

func TestACopyLeavesItsPrefixToKustomize(t *testing.T) {
	bare := with(template, "prod-a", "a")
	for reference, want := range map[string]string{"prod-a": "prod-b", "a": "b"} {
		user := with(kcp, "prod-cp", "cp", "prod-a", reference)
		wantChanged(t, files{"kustomization.yaml": "namePrefix: prod-\nresources: [all.yaml]", "all.yaml": user + "---\n" + bare},
			files{"all.yaml": with(kcp, "prod-cp", "cp", "prod-a", want) + "---\n" + bare + "---\n" + with(copied(template), "prod-b", "b")}, copyTemplate, switchImage)
	}
}

func TestTwoGroupsShareOneCopy(t *testing.T) {
	wantChanged(t, files{"a.yaml": template}, files{"prod-b.yaml": copied(template)}, copyTemplate, copyTemplate)
}

func TestACopyRepeatsNoMark(t *testing.T) {
	marked := with(template, "sshKey: hunter2", "sshKey: hunter2 # ours # slipway: prod md-0 image")
	wantChanged(t, files{"a.yaml": marked}, files{"prod-b.yaml": with(copied(template), "hunter2", "hunter2 # ours")}, copyTemplate)
}

func TestAChartsTemplateIsChangedOnItsMarkedLines(t *testing.T) {
	const image, name = "ami: ami-old # slipway: prod control-plane image\n", "name: prod-a # slipway: prod control-plane template\n"
	wantChanged(t, files{"values.yaml": image, "cp.yaml": kcp}, files{"values.yaml": copied(image)}, switchImage, copyTemplate)
	wantChanged(t, files{"values.yaml": image + name}, files{"values.yaml": copied(image + name)}, switchImage, copyTemplate)
}

func TestATemplateThatAManifestNamesIsNeverChangedInPlace(t *testing.T) {
	const mark = " # slipway: prod control-plane image"
	for name, repository := range map[string]files{
		"its own line": {"a.yaml": with(template, " # built on Monday", mark)},
		"a variable":   {"a.yaml": with(template, "ami-old", "${AMI}"), "flux.yaml": "AMI: ami-old" + mark},
		"a patch":      {"a.yaml": template, "b.yaml": with(template, " # built on Monday", mark), "kustomization.yaml": "resources: [a.yaml]\npatches: [{path: b.yaml}]"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, repository, fault.Refused, "a.yaml:1 names that template", copyTemplate)
		})
	}
}

func TestACopyThatWouldDifferFromItsOriginalIsRefused(t *testing.T) {
	listed := func(more string) files {
		return files{"a.yaml": template, "kustomization.yaml": "resources: [a.yaml]\n" + more}
	}
	for name, c := range map[string]struct {
		repository files
		code       fault.Code
		cause      string
	}{
		"no original":          {files{}, fault.NotFound, `AWSMachineTemplate fleet/prod-a is not in the repository: add "# slipway: prod control-plane image"`},
		"another image":        {files{"a.yaml": kcp + "---\n" + with(template, "ami-old", "ami-x")}, fault.Conflict, "is ami-x in a.yaml:17"},
		"another copy":         {files{"a.yaml": template, "b.yaml": with(template, "prod-a", "prod-b")}, fault.Conflict, "prod-b is in b.yaml:1 already, but its spec.ami is not ami-new"},
		"a patch by name":      {listed(`patches: [{target: {name: prod-a}, patch: "[{op: add, path: /spec/disk}]"}]`), fault.Refused, "would miss the copy"},
		"a patch of the image": {listed(`patches: [{target: {kind: AWS.*}, patch: "[{op: add, path: /spec/ami}]"}]`), fault.Refused, "a.yaml:1: make this change by hand"},
		"a variable":           {files{"a.yaml": with(template, "ami-old", "${AMI}")}, fault.Conflict, "a.yaml:7: make this change by hand"},
		"two originals":        {files{"a.yaml": template, "b.yaml": template}, fault.Conflict, "path, or make this change by hand"},
		"a patch of a copy":    {files{"b.yaml": copied(template), "kustomization.yaml": "resources: [b.yaml]\npatches: [{path: c.json}]"}, fault.Refused, "may override spec.ami"},
		"a shared original":    {files{"a.yaml": template, "b/kustomization.yaml": "resources: [../a.yaml]", "c/kustomization.yaml": "resources: [../a.yaml]"}, fault.Refused, "is a base"},
		"a suffix":             {files{"a.yaml": with(template, "prod-a", "prod"), "kustomization.yaml": "nameSuffix: -a\nresources: [a.yaml]"}, fault.Refused, "nameSuffix"},
		"an encrypted one":     {files{"a.yaml": template + "sops: {}\n"}, fault.Refused, "SOPS"},
		"an encrypted sibling": {files{"a.yaml": template + "---\nsops: {}\n"}, fault.Refused, "SOPS"},
		"an encrypted list":    {listed("sops: {}"), fault.Refused, "added to kustomization.yaml, but the file is encrypted"},
		"UTF-16":               {files{"a.yaml": asUTF16(template)}, fault.Refused, "UTF-16"},
		"an outside alias":     {files{"a.yaml": "a: &a b\n---\n" + template + "  c: *a\n"}, fault.Refused, "does not stand alone"},
		"an anchored item":     {files{"a.yaml": "kind: List\nitems:\n- " + indented(with(template, "spec:", "spec: &s")) + "- *s\n"}, fault.Refused, "a document of its own"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, c.repository, c.code, c.cause, copyTemplate) })
	}
}

func TestACopyIsShownAgainstItsOriginal(t *testing.T) {
	testkit.WantEqual(t, apply(t, files{"all.yaml": template + "---\n" + kcp}, copyTemplate, switchImage).Files[0].Diff, `copy of AWSMachineTemplate prod-a
--- a/all.yaml
+++ b/all.yaml
@@ -4 +13 @@
-  name: prod-a
+  name: prod-b
@@ -7 +16 @@
-  ami: ami-old # built on Monday
+  ami: ami-new # built on Monday
--- a/all.yaml
+++ b/all.yaml
@@ -18 +27 @@
-    name: prod-a
+    name: prod-b
`)
}
