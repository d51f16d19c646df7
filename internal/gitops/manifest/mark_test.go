package manifest_test

import (
	"strings"
	"testing"
	"unicode/utf16"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/manifest"
	"slipway/internal/testkit"
)

func markedOnly(from, to string) fleet.Edit {
	edit := changing(value("version", from, to, "control-plane version", "version"))
	edit.MarkedOnly = true
	return edit
}

var upgradeMarked = markedOnly("v1.33.1", "v1.34.0")

func TestAMarkedLineIsEdited(t *testing.T) {
	for name, text := range map[string]string{
		"values.yaml":       "cluster:\n  version: v1.33.1 MARK\n  other: v1.33\n",
		"typed.yaml":        "version: '1.33.1'\t#Slipway :  PROD  \u00a0Control-Plane  Version \n",
		"note.yaml":         "version: v1.33.1 # renovate: ignore # slipway: prod version (do not edit)\n",
		"both.yaml":         "version: v1.33.1 MARK # slipway: prod version\n",
		"hash.yaml":         "'a # b': v1.33.1 MARK\n",
		"item.yaml":         "versions:\n- v1.33.1 MARK\n",
		"folded.yaml":       "version: >- MARK\n  v1.33.1\n",
		"operation.yaml":    "- {op: replace, path: /spec/version, value: v1.33.1} MARK\n",
		"literals.yaml":     "configMapGenerator:\n- literals:\n  - VERSION=v1.33.1 MARK\n",
		"Kustomization":     "patches:\n- patch: |-\n    # é\n\n    - op: replace\n      value: \"v1.33.1\" MARK\n  target: {kind: A}\n",
		"configmap.yaml":    "a: b\n---\ndata:\n  values.yaml: |2\n     é: v1.33.1 MARK\n  b: c\n",
		"nested.yaml":       "patch: |\n  data:\n    values.yaml: |\n      version: v1.33.1 MARK\nb: c\n",
		"prod.tfvars":       "version = \"1.33.1\" MARK\n",
		"main.tf":           "module \"a\" {\n  groups = merge(var.b, {\n    \"é\" : \"v1.33.1\", // slipway: prod version\n  })\n}\n",
		"one-line.tofu":     "locals { a = { b = \"v1.33.1\" } } MARK\n",
		"terragrunt.HCL":    "inputs = {\n\tversion=\"v1.33.1\"   MARK\n}\n",
		"after-heredoc.tf":  "a = <<-EOT\n  b\n  EOT\nversion = \"v1.33.1\" MARK\n",
		"other-cluster.yml": "a: v1.33 # slipway: prod-2 version\nb: v1.33 # slipway: prod version skew\nc: v1.33.1 MARK\n",
	} {
		for saved, save := range savedAs {
			t.Run(name+" with "+saved, func(t *testing.T) {
				text := save(with(text, "MARK", mark))
				wantChanged(t, files{name: text}, files{name: upgraded(text)}, upgradeMarked)
			})
		}
	}
}

func TestAMarkHasTheClustersWholeName(t *testing.T) {
	const text = "a: v1 # slipway: prod version\nb: v1 # slipway: mgmt/prod version\nc: v1 # slipway: mgmt/fleet/prod version\nd: v1 # slipway: prod  eu version\n"
	for cluster, key := range map[string]string{"prod": "a", "mgmt/prod": "b", "mgmt/fleet/prod": "c", "Prod EU": "d"} {
		result := testkit.Must(manifest.Apply(files{"a.yaml": text}.bytes(), cluster, []fleet.Edit{markedOnly("v1", "v2")}))
		testkit.WantEqual(t, textsOf(result.Content), files{"a.yaml": with(text, key+": v1", key+": v2")})
	}
}

func TestAMarkWinsOverTheManifestValueByValue(t *testing.T) {
	substitution := "postBuild:\n  substitute:\n    VERSION: v1.33.1 " + mark + "\n"
	wantChanged(t, files{"cp.yaml": kcp, "flux.yaml": substitution},
		files{"cp.yaml": with(kcp, "prod-a", "prod-b"), "flux.yaml": upgraded(substitution)}, upgrade, switchImage)
}

func TestOnlyARealCommentIsAMark(t *testing.T) {
	for name, text := range map[string]string{
		"string.yaml":    "a: \"v1.33.1 MARK \"\n",
		"multiline.yaml": "a: 'b\n  c: v1.33.1 MARK\n  d'\n",
		"script.yaml":    "script: |\n  version: v1.33.1 MARK\n",
		"plain.yaml":     "a: v1.33.1#slipway:prod version\n",
		"commented.yaml": "a: b\n  # version: v1.33.1 MARK\n",
		"in-patch.yaml":  "patch: |\n  # version: v1.33.1 MARK\n  a: b\n",
		"template.yaml":  "{{- if .a }}\n# version: v1.33.1 MARK\n{{- end }}\n",
		"string.tf":      "a = \"v1.33.1 MARK \"\n",
		"heredoc.tf":     "a = <<EOT\nversion = \"v1.33.1\" MARK\nEOT\n",
		"commented.tf":   "// version = \"v1.33.1\" MARK\n",
		"block.tf":       "/*\nversion = \"v1.33.1\" MARK\n*/\n",
		"old-mac.tf":     "# a\rversion = \"v1.33.1\" MARK\r",
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, files{name: with(text, "MARK", mark), "cp.yaml": kcp}, fault.NotFound,
				`no line is marked as version of KubeadmControlPlane prod-cp: add "`+mark+`" to the line that sets this cluster's value (in `+name+", it is inside a string or another comment)", upgradeMarked)
		})
	}
}

func TestAMarkThatCannotBeFollowedIsExplained(t *testing.T) {
	for name, c := range map[string]struct{ text, cause string }{
		"above.yaml":     {"MARK\nversion: v1.33.1\n", "above.yaml:1: the marked line has no literal value"},
		"map.yaml":       {"cluster: MARK\n  version: v1.33.1\n", "no literal value"},
		"flow.yaml":      {"a: {b: v1.33.1, c: hunter2} MARK\n", "more than one value"},
		"text.yaml":      {"a: | MARK\n  hunter2\n", "more than one line"},
		"alias.yaml":     {"a: &v v1.33.1\nb: *v MARK\n", "the anchor &v"},
		"anchor.yaml":    {"a: &v v1.33.1 MARK\nb: *v\n", "the anchor &v"},
		"patch.yaml":     {"patch: &p |\n  a: v1.33.1 MARK\nb: *p\n", "patch.yaml:2: the anchor &p"},
		"twice.yaml":     {"a: v1.33.1 MARK\na: b\n", "the key a is there twice"},
		"shared.yaml":    {"a: v1.33.1 MARK # slipway: staging version\n", "another mark too"},
		"template.yaml":  {"{{- if .a }}\nversion: v1.33.1 MARK\n{{- end }}\n", "template.yaml:2: the file is not valid YAML: "},
		"bad-patch.yaml": {"a: b\npatch: |\n  - a\n  b: v1.33.1 MARK\n", "bad-patch.yaml:4: the block around the mark is not valid YAML"},
		"variable.tf":    {"version = var.version MARK\n", "no literal value"},
		"template.tf":    {"version = \"v${var.version}\" MARK\n", "no literal value"},
		"call.tf":        {"version = coalesce(var.a, \"v1.33.1\") MARK\n", "no literal value"},
		"two.tf":         {"a = { b = \"v1.33.1\", c = 1 } MARK\n", "more than one value"},
		"broken.tf":      {"a {\nversion = \"v1.33.1\" MARK\n", "broken.tf:2: the file is not valid HCL: line 1: unclosed configuration block"},
		"deep.tf":        {"a = " + strings.Repeat("[", 6000) + strings.Repeat("]", 6000) + "\nversion = \"v1.33.1\" MARK\n", "nested too deeply"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, files{name: with(c.text, "MARK", mark)}, fault.Refused, c.cause, upgradeMarked)
		})
	}
}

func TestTwoLinesWithOneMarkAreAmbiguous(t *testing.T) {
	wantError(t, files{"a.yaml": "a: b\nc: v1.33.1 " + mark, "b.tf": `a = "v1.33.1" // slipway: prod version`}, fault.Conflict, "a.yaml:2 and b.tf:1 each have the mark", upgradeMarked)
}

func TestAMarkedLineWithAnotherValueIsAConflict(t *testing.T) {
	wantError(t, files{"a.tf": `a = "1.31" ` + mark}, fault.Conflict, "is 1.31 in a.tf:1", upgradeMarked)
}

func TestHCLIsWrittenSoThatItReadsAsTheValue(t *testing.T) {
	for _, c := range []struct{ old, new, before, after string }{
		{"1.29", "1.30", "1.29", `"1.30"`},
		{"1.31", "1.32", "1.31", "1.32"},
		{"9", "10", `"9"`, `"10"`},
		{"false", "true", "false", "true"},
		{"a", `${b} %{c} "d" \`, `"a"`, `"$${b} %%{c} \"d\" \\"`},
		{"${a}", "b", `"$${a}"`, `"b"`},
		{"", "b", `""`, `"b"`},
	} {
		wantChanged(t, files{"a.tf": "a = " + c.before + " " + mark}, files{"a.tf": "a = " + c.after + " " + mark}, markedOnly(c.old, c.new))
	}
}

func TestHCLThatWouldReadAsAnotherValueIsNotWritten(t *testing.T) {
	wantError(t, files{"a.tf": `a = "b" ` + mark}, fault.Refused, "cannot edit exactly", markedOnly("b", "e\u0301")) // HCL composes accents
}

func TestCommentsAreRealignedOnlyInAFormattedFile(t *testing.T) {
	const formatted = "a  = 1.29 " + mark + "\nbb = 1    # other\n"
	for name, save := range savedAs {
		t.Run(name, func(t *testing.T) {
			wantChanged(t, files{"a.tf": save(formatted)}, files{"a.tf": save("a  = \"1.30\" " + mark + "\nbb = 1      # other\n")}, markedOnly("1.29", "1.30"))
			untidy := save("c=2\n" + formatted)
			wantChanged(t, files{"a.tf": untidy}, files{"a.tf": with(untidy, "1.29", `"1.30"`)}, markedOnly("1.29", "1.30"))
		})
	}
}

func asUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestAnEncryptedOrUTF16FileIsNeverEdited(t *testing.T) {
	const line = "version: v1.33.1 " + mark + "\n"
	for name, c := range map[string]struct {
		text  string
		code  fault.Code
		cause string
	}{
		"a value in clear":  {kcp + "sops:\n  version: 3.9.0\n", fault.Refused, "encrypted with SOPS"},
		"another document":  {kcp + "---\nkind: Secret\ndata: {a: 'ENC[AES256_GCM,data:YQ==,type:str]'}\n", fault.Refused, "encrypted with SOPS"},
		"a marked line":     {line + "sops: {}\n", fault.Refused, "encrypted with SOPS"},
		"an inline vault":   {line + "a: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162\n", fault.Refused, "encrypted with Ansible Vault"},
		"a whole vault":     {"$ANSIBLE_VAULT;1.1;AES256\n6162\n", fault.NotFound, "cannot search what is encrypted or not UTF-8: a.yaml"},
		"git-crypt":         {"\x00GITCRYPT\x00\x81\x02", fault.NotFound, "cannot search what is encrypted or not UTF-8: a.yaml"},
		"a UTF-16 manifest": {asUTF16(kcp), fault.Refused, "a.yaml:1: the file is UTF-16; save it as UTF-8"},
		"a UTF-16 mark":     {asUTF16(line), fault.Refused, "UTF-16"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, files{"a.yaml": c.text}, c.code, c.cause, upgrade) })
	}
}
