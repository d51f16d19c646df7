package manifest_test

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestADiffShowsNoOtherValue(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		edit fleet.Edit
		want string
	}{
		"flow.yaml":    {header + "spec: {a: hunter2, version: v1.33.1}", upgrade, "@@ -6 +6 @@\n-… version: v1.33.1 …\n+… version: v1.34.0 …\n"},
		"first.yaml":   {header + "spec: {\n  version: v1.33.1, a: hunter2}", upgrade, "@@ -7 +7 @@\n-  … version: v1.33.1 …\n+  … version: v1.34.0 …\n"},
		"added.yaml":   {header + "spec: {a: hunter2}", changing(value("spec.b", "", "c")), "@@ -6 +6 @@\n-…\n+… b: c …\n"},
		"removed.yaml": {header + "spec: {a: hunter2, b: c}", changing(value("spec.b", "c", "")), "@@ -6 +6 @@\n-… b: c …\n+…\n"},
		"dash.yaml":    {header + "spec:\n- b: c\n  a: hunter2\n", changing(value("spec[0].b", "c", "")), "@@ -7 +7 @@\n-… b: c …\n+…\n"},
		"lines.yaml": {
			header + "spec:\n  a: hunter2\n  b:\n    c: d\n  e: hunter2", changing(value("spec.f.g", "", "h"), value("spec.b.c", "d", ""), value("metadata.i", "", "j")),
			"@@ -5,0 +6 @@\n+  i: j\n@@ -8,2 +8,0 @@\n-  b:\n-    c: d\n@@ -10,0 +10,2 @@\n+  f:\n+    g: h\n",
		},
		"comment.yaml": {header + "spec:\r\n  version: v1.33.1 # https://me:hunter2@example.com\r\n", upgrade, "@@ -7 +7 @@\n-  version: v1.33.1 # https://…@example.com\n+  version: v1.34.0 # https://…@example.com\n"},
		"aligned.tf":   {"a = 1.29      " + mark + "\nb = \"hunter2\" # c\n", markedOnly("1.29", "1.30.0-long"), "@@ -1 +1 @@\n-a = 1.29      " + mark + "\n+a = \"1.30.0-long\" " + mark + "\n"},
		"call.tf":      {`a = f("hunter2", { b = 1 }) ` + mark, markedOnly("1", "2"), "@@ -1 +1 @@\n-… b = 1 …\n+… b = 2 …\n"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.WantEqual(t, apply(t, files{name: c.text}, c.edit).Files[0].Diff, "--- a/"+name+"\n+++ b/"+name+"\n"+c.want)
		})
	}
}
