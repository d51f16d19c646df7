package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/manifest"
)

var (
	noNamespace = with(kcp, "  namespace: fleet\n", "")
	unprefixed  = with(noNamespace, "prod-", "")
)

func from(folder string, edit fleet.Edit) fleet.Edit {
	edit.Folder = folder
	return edit
}

func indented(text string) string { return with(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n" }

func fluxKustomization(name, folder string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + "}\nspec:\n  sourceRef: {name: fleet}\n  path: " + folder + "\n"
}

func TestTheObjectIsFound(t *testing.T) {
	inNamespace := from("prod", upgrade)
	inNamespace.TargetNamespace = "fleet"
	for name, c := range map[string]struct {
		repository files // the object is in the one file that is named it.yaml
		edit       fleet.Edit
	}{
		"among other documents": {files{"it.yaml": "---\n# empty\n---\n" + template + "...\n---\n" + kcp + "---\n"}, upgrade},
		"in a List":             {files{"it.yaml": "kind: List\nitems:\n- " + indented(template) + "- " + indented(kcp)}, upgrade},
		"in another version":    {files{"it.yaml": with(kcp, "v1beta2", "v1beta1")}, upgrade},
		"beside look-alikes": {files{
			"it.yaml": kcp, "group.yaml": with(kcp, "controlplane.cluster", "other"), "namespace.yaml": with(kcp, "fleet", "lab"),
			"name.yaml": with(kcp, "prod-cp", "prod-cp2"), "bare.yaml": noNamespace, "chart.yaml": "{{- if .a }}\n" + kcp,
		}, upgrade},
		"with no namespace":     {files{"it.yaml": noNamespace}, upgrade},
		"by Flux's namespace":   {files{"prod/it.yaml": with(kcp, "fleet", "default")}, inNamespace},
		"in Flux's folder":      {files{"prod/a/it.yaml": kcp, "prod-2/cp.yaml": kcp, "cp.yaml": kcp}, from("./prod/", upgrade)},
		"from the root":         {files{"a/it.yaml": kcp}, from(".", upgrade)},
		"if the folder is gone": {files{"a/it.yaml": kcp}, from("moved", upgrade)},
		"as a subfolder lists":  {files{"prod/a/kustomization.yml": "resources: [it.yaml]", "prod/a/it.yaml": kcp, "prod/a/b/old.yaml": kcp}, from("prod", upgrade)},
		"by Kustomize's namespace": {files{
			"a/kustomization.yaml": "namespace: fleet\nresources: [it.yaml]", "a/it.yaml": noNamespace,
			"b/kustomization.yaml": "namespace: lab\nresources: [cp.yaml]", "b/cp.yaml": kcp,
		}, upgrade},
		"through prefixes and suffixes": {files{
			"a/Kustomization":      "namespace: fleet\nnamePrefix: pr\nnameSuffix: p\nbases: [../b]",
			"b/kustomization.yaml": "namespace: lab\nnamePrefix: o\nnameSuffix: c\nresources: [./it.yaml]", "b/it.yaml": with(kcp, "prod-cp", "d-"),
		}, upgrade},
		"renamed by a component": {files{
			"a/kustomization.yaml": "components: [../c]\nresources: [it.yaml]", "a/it.yaml": unprefixed,
			"c/kustomization.yaml": "kind: Component\nnamePrefix: prod-",
		}, from("a", upgrade)},
		"below a folder that gathers clusters": {files{
			"kustomization.yaml": "resources: [prod]", "prod/kustomization.yaml": "resources: [it.yaml]", "prod/it.yaml": kcp,
			"flux.yaml": fluxKustomization("prod", "./prod"),
		}, from("prod", upgrade)},
		"beside patches of other things": {files{
			"it.yaml": kcp, "patches/a.yaml": header + "spec: {replicas: 3}",
			"kustomization.yaml": `resources: [it.yaml]
patches:
- path: patches/a.yaml
- {target: {kind: Other}, patch: "[{op: add, path: /spec/version}]"}
- {target: {name: lab-.*}, patch: "[{op: add, path: /spec/version}]"}
- {target: {name: prod-.*}, patch: "[{op: add, path: /spec/files/-}]"}
replacements:
- {source: {name: prod-cp}, targets: [{select: {name: prod-cp}, fieldPaths: [spec.a]}]}
transformers:
- |
  {apiVersion: builtin, kind: LabelTransformer}`,
		}, upgrade},
	} {
		t.Run(name, func(t *testing.T) {
			want := files{}
			for path, text := range c.repository {
				if strings.HasSuffix(path, "it.yaml") {
					want[path] = upgraded(text)
				}
			}
			wantChanged(t, c.repository, want, c.edit)
		})
	}
}

func TestWithoutOnePlaceTheMessageSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		repository files
		folder     string
		code       fault.Code
		cause      string
	}{
		"nothing":          {files{}, "", fault.NotFound, `KubeadmControlPlane fleet/prod-cp is not in the repository: add "` + mark + `" to the line`},
		"another cluster":  {files{"prod/a.yaml": template, "lab/cp.yaml": kcp}, "prod", fault.NotFound, "not in what Flux builds from prod (that name is in lab/cp.yaml:1"},
		"not listed":       {files{"kustomization.yaml": "resources: []", "cp.yaml": kcp}, "", fault.NotFound, "not in the build"},
		"only a patch":     {files{"kustomization.yaml": "patches: [{path: a/cp.yaml}]", "a/cp.yaml": kcp}, "", fault.NotFound, "as a patch"},
		"a chart":          {files{"chart.yaml": "{{- if .a }}\n" + kcp}, "", fault.NotFound, "it may be in chart.yaml, which Slipway cannot parse as YAML: "},
		"a broken build":   {files{"kustomization.yaml": "resources: cp.yaml", "cp.yaml": kcp}, ".", fault.NotFound, "kustomization.yaml, which Slipway cannot parse"},
		"two files":        {files{"a.yaml": kcp, "b.yaml": "---\n" + kcp}, "", fault.Conflict, "a.yaml:1 and b.yaml:2"},
		"two documents":    {files{"a.yaml": kcp + "---\n" + kcp}, ".", fault.Conflict, "a.yaml:1 and a.yaml:11"},
		"two without a ns": {files{"a.yaml": noNamespace, "b.yaml": noNamespace}, "", fault.Conflict, "a.yaml:1 and b.yaml:1"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, c.repository, c.code, c.cause, from(c.folder, upgrade)) })
	}
}

func TestASharedBaseIsNotEdited(t *testing.T) {
	for name, c := range map[string]struct {
		repository      files
		folder, sharers string
	}{
		"two overlays":         {files{"prod/kustomization.yaml": "resources: [../base]", "lab/kustomization.yaml": "namespace: lab\nresources: [../base]"}, "prod", "lab/kustomization.yaml and prod/kustomization.yaml"},
		"and no known folder":  {files{"prod/kustomization.yaml": "resources: [../base]", "lab/kustomization.yaml": "namespace: lab\nresources: [../base]"}, "", "lab/kustomization.yaml and prod/kustomization.yaml"},
		"one file":             {files{"lab/kustomization.yaml": "resources: [../base/cp.yaml]"}, "base", "base/kustomization.yaml and lab/kustomization.yaml"},
		"an overlay of this":   {files{"lab/kustomization.yaml": "resources: [../base]"}, "base", "base and lab/kustomization.yaml"},
		"a renaming parent":    {files{"kustomization.yaml": "namePrefix: lab-\nresources: [base]"}, "base", "base and kustomization.yaml"},
		"a generated root":     {files{"lab/kustomization.yaml": "namespace: lab\nresources: [../base]"}, ".", ". and lab/kustomization.yaml"},
		"applied twice":        {files{"a.yaml": fluxKustomization("prod", "./base"), "b.yaml": fluxKustomization("lab", "base/")}, "base", "a.yaml and b.yaml"},
		"also applied by Flux": {files{"prod/kustomization.yaml": "resources: [../base]", "a.yaml": fluxKustomization("lab", "base")}, "prod", "base and prod/kustomization.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			c.repository["base/kustomization.yaml"], c.repository["base/cp.yaml"] = "resources: [cp.yaml]", kcp
			wantError(t, c.repository, fault.Refused, "base/cp.yaml:1 is a base that "+c.sharers+` share, so a change there would reach another cluster: add "`+mark, from(c.folder, upgrade))
		})
	}
}

func TestAFolderWithNoKustomizationMayBeSharedToo(t *testing.T) {
	repository := files{"all/prod/cp.yaml": kcp, "a.yaml": fluxKustomization("prod", "all/prod"), "b.yaml": fluxKustomization("lab", "all/prod")}
	wantError(t, repository, fault.Refused, "a.yaml and b.yaml", from("all/prod", upgrade))
	wantError(t, repository, fault.Refused, "a.yaml and b.yaml", upgrade)
}

func TestAValueThatKustomizeMayOverrideIsNotEdited(t *testing.T) {
	const operation = `"[{op: replace, path: /spec/version, value: v1.33.1}]"`
	for name, text := range map[string]string{
		"a merge patch":      "patches: [{path: merge.yaml}]",
		"an old merge patch": "patchesStrategicMerge: [merge.yaml]",
		"an inline patch":    "patchesStrategicMerge:\n- |\n  " + indented(header+"spec: {$patch: replace}"),
		"a JSON patch":       "patchesJson6902: [{target: {kind: KubeadmControlPlane, name: prod-cp}, patch: " + operation + "}]",
		"a pattern":          "patches: [{target: {name: .*-cp}, patch: " + operation + "}]",
		"a label":            "patches: [{target: {labelSelector: a=b}, patch: " + operation + "}]",
		"a parent field":     `patches: [{target: {name: prod-cp}, patch: "[{op: replace, path: /spec}]"}]`,
		"an unread patch":    "patches: [{target: {name: prod-cp}, path: patch.json}]",
		"a component":        "components: [../component]",
		"a replacement":      "replacements: [{targets: [{select: {kind: KubeadmControlPlane}, fieldPaths: [spec.version]}]}]",
		"one in a file":      "replacements: [{path: replacement.yaml}]",
		"its source":         "replacements: [{source: {name: prod-cp, fieldPath: spec.version}}]",
		"a transformer":      "transformers: [transformer.yaml]",
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, files{
				"base/cp.yaml": kcp, "base/kustomization.yaml": "resources: [cp.yaml]",
				"prod/kustomization.yaml":      "resources: [../base]\n" + text,
				"prod/merge.yaml":              header + "spec: {version: v1.33.1}",
				"prod/replacement.yaml":        "targets: [{select: {name: prod-cp}, fieldPaths: [spec.version]}]",
				"prod/transformer.yaml":        "{apiVersion: builtin, kind: PatchTransformer, path: merge.yaml}",
				"component/kustomization.yaml": "patches: [{target: {name: prod-cp}, patch: " + operation + "}]",
			}, fault.Refused, `: add "`+mark, from("prod", upgrade))
		})
	}
	patched := fluxKustomization("prod", "prod") + "  patches: [{target: {name: prod-cp}, patch: " + operation + "}]"
	for _, folder := range []string{"prod", ""} {
		wantError(t, files{"prod/a/cp.yaml": kcp, "flux.yaml": patched}, fault.Refused, "in flux.yaml may override", from(folder, upgrade))
	}
}

func TestAPatchOfAListOverridesItsElements(t *testing.T) {
	repository := files{
		"cp.yaml": header + "spec: {groups: [{name: a}]}", "patch.yaml": header + "spec: {groups: [{name: b}]}",
		"kustomization.yaml": "resources: [cp.yaml]\npatches: [{path: patch.yaml}]",
	}
	wantError(t, repository, fault.Refused, "may override", changing(value("spec.groups[name=a].pin", "", "1.33")))
}

func TestCyclesAndBombsEnd(t *testing.T) {
	bomb := "a0: &a0 {b: c}\n"
	repository := files{"0/kustomization.yaml": "resources: [../cp.yaml, ../60]"}
	for i := 1; i <= 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
		repository[fmt.Sprintf("%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%d, ../%[1]d]\ncomponents: [../%[1]d, ../%[1]d]", i-1)
	}
	repository["cp.yaml"] = bomb + "<<: *a60\n" + kcp
	repository["bomb/kustomization.yaml"] = bomb + "patches: [*a60]"
	wantError(t, repository, fault.Refused, "is a base", from("60", upgrade))

	selfMerged := "self: &self {<<: *self}\n" + bomb + "<<: [*a60, *self]\n" + kcp
	wantChanged(t, files{"cp.yaml": selfMerged}, files{"cp.yaml": upgraded(selfMerged)}, upgrade)
}

func BenchmarkARollAmong20000Files(b *testing.B) {
	repository, padding := files{}, strings.Repeat("# a line of a manifest of the usual size\n", 50)
	for i := range 4000 {
		name := fmt.Sprintf("cluster%d", i)
		if i == 0 {
			name = "prod"
		}
		repository[name+"/kustomization.yaml"] = "resources:\n- cp.yaml\n- template.yaml\n"
		repository[name+"/cp.yaml"] = with(kcp, "prod", name) + padding
		repository[name+"/template.yaml"] = with(template, "prod", name) + padding
		repository[name+"/values.yaml"] = "version: v1.33.1 # slipway: " + name + " md-0 version\n" + padding
		repository[name+"/main.tf"] = padding
	}
	given := repository.bytes()
	for b.Loop() {
		if _, err := manifest.Apply(given, "prod", []fleet.Edit{copyTemplate, upgrade, switchImage}); err != nil {
			b.Fatal(err)
		}
	}
}
