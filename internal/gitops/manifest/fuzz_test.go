package manifest_test

import (
	"maps"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/manifest"
	"slipway/internal/testkit"
)

func FuzzApply(f *testing.F) {
	edits := [][]fleet.Edit{
		{upgrade},
		{copyTemplate, switchImage},
		{changing(value(`spec.groups[name=a].metadata.annotations["b/c"]`, "", "d"))},
		{changing(value("spec.args[name=a]", "b", ""))},
		{changing(value("spec.version", "v1.33.1", ""))},
		{changing(asJSON(value("spec.tags", `["a","b"]`, `["c"]`)))},
		{changing(value("spec.templateOverride.IMG_URL", "a", "b"))},
	}
	for i := range byte(len(edits)) {
		f.Add(i, kcp+"  groups:\n  - name: a\n  args: [{name: a, value: b}]\n  tags: [a, b]\n  templateOverride: |\n    IMG_URL: a\n---\n"+template, "resources: [a.yaml]", "")
	}
	f.Add(byte(0), "patch: |\n  a: &b 'v1.33.1' "+mark+"\n", "", "")
	f.Add(byte(0), "", "", "a = {\n  b = \"v1.33.1\" "+mark+"\n}\n")
	f.Add(byte(1), "kind: List\nitems:\n- "+indented(template)+"- "+indented(kcp), "resources:\n- a.yaml\npatches: [{path: b.yaml, target: {kind: C}}]", "")
	f.Fuzz(func(t *testing.T, which byte, manifests, kustomization, terraform string) {
		given, edits := files{"a.yaml": manifests, "kustomization.yaml": kustomization, "a.tf": terraform}.bytes(), edits[int(which)%len(edits)]
		result, err := manifest.Apply(given, "prod", edits)
		if err != nil {
			if fault.CodeOf(err) == fault.Internal || !testkit.IsOneLine(err.Error()) {
				t.Fatalf("the error is not clear: %q", err)
			}
			return
		}
		maps.Copy(given, result.Content)
		if again, err := manifest.Apply(given, "prod", edits); err != nil || len(again.Files) > 0 {
			t.Fatalf("the second time gave %v and %v", again.Files, err)
		}
	})
}
