package manifest_test

import (
	"slices"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// savedAs are the ways in which a clean file may have been saved.
var savedAs = map[string]func(string) string{
	"LF":                   func(text string) string { return text },
	"CRLF":                 func(text string) string { return with(text, "\n", "\r\n") },
	"a byte-order mark":    func(text string) string { return "\ufeff" + text },
	"no final newline":     func(text string) string { return text[:len(text)-1] },
	"CRLF, no final break": func(text string) string { return with(text[:len(text)-1], "\n", "\r\n") },
}

func wantEdit(t *testing.T, before, after string, values ...fleet.Value) {
	t.Helper()
	for name, save := range savedAs {
		t.Run(name, func(t *testing.T) {
			wantChanged(t, files{"cp.yaml": save(header + before)}, files{"cp.yaml": save(header + after)}, changing(values...))
		})
	}
}

func asJSON(v fleet.Value) fleet.Value {
	v.JSON = true
	return v
}

func TestAValueKeepsItsStyle(t *testing.T) {
	for name, text := range map[string]string{
		"plain":                  "spec:\n  version: v1.33.1\n",
		"double quotes":          "spec:\n  \"version\":   \"v1.33.1\"   # note\n",
		"single quotes":          "spec:\n    version: 'v1.33.1'\n\n\n# end\n",
		"no v":                   "spec:\n  version: 1.33.1\n",
		"flow":                   "spec: {note: 'héllo ✓ 🚀', version: v1.33.1, b: c}\n",
		"on the next line":       "spec:\n  version: # note\n    v1.33.1\n",
		"a tag and an anchor":    "spec:\n  version: &unused !!str v1.33.1\n",
		"a folded scalar":        "spec:\n  version: >-\n    v1.33.1\n  b: c\n",
		"after a line separator": "spec:\n  note: \"a\u2028b\u0085c\"\n  version: v1.33.1\n",
		"beside a merge key":     "x: &x {a: b}\nspec:\n  <<: *x\n  version: v1.33.1\n",
	} {
		t.Run(name, func(t *testing.T) { wantEdit(t, text, upgraded(text), upgrade.Values...) })
	}
}

func TestAValueIsQuotedOnlyWhereItWouldBeMisread(t *testing.T) {
	for _, c := range []struct{ old, new, before, after string }{
		{"1.29", "1.30", "1.29", `"1.30"`},
		{"1.30", "1.31", `"1.30"`, `"1.31"`},
		{"1.31", "1.32", "1.31", "1.32"},
		{"a", "1.31", "a", `"1.31"`},
		{"a", "no", "a", `"no"`},
		{"a", "12:30", "a", `"12:30"`},
		{"a", "0755", "a", `"0755"`},
		{"a", "1e3", "a", `"1e3"`},
		{"a", "2026-01-02", "a", `"2026-01-02"`},
		{"a", "null", "a", `"null"`},
		{"a", "b #c", "a", `"b #c"`},
		{"a", "b\nc: d", "a", `"b\nc: d"`},
		{"a", "*b", "a", `"*b"`},
		{"a", "it's", "'a'", "'it''s'"},
		{"a", "https://example.com/a,b#c", "a", "https://example.com/a,b#c"},
		{"a", kube.Empty, "a", `""`},
		{"a b", "c", "a\n    b", "c"},
		{"true", "false", "true", "false"},
		{"1.33-ubuntu", "v1.34-ubuntu", "1.33-ubuntu", "v1.34-ubuntu"},
		{"", "a", `""`, `"a"`},
		{"", "a", "~", "a"},
	} {
		t.Run(c.new, func(t *testing.T) {
			wantEdit(t, "spec:\n  image: "+c.before+"\n", "spec:\n  image: "+c.after+"\n", value("spec.image", c.old, c.new))
		})
	}
	for _, to := range []string{"b,c", ":b", "b:", "b?"} {
		wantEdit(t, "spec: {image: a}\n", `spec: {image: "`+to+"\"}\n", value("spec.image", "a", to))
	}
}

func TestRemovingAnAddedFieldGivesBackTheFile(t *testing.T) {
	const hold = `spec.groups[name=a].metadata.annotations["example.com/hold"]`
	for name, c := range map[string]struct{ field, without, with string }{
		"maps to create": {hold,
			"spec:\n  groups:\n  - name: a # first\n    variables:\n      b: c\n\n  - name: b\n",
			"spec:\n  groups:\n  - name: a # first\n    metadata:\n      annotations:\n        example.com/hold: \"1.33\"\n    variables:\n      b: c\n\n  - name: b\n"},
		"four spaces": {hold,
			"spec:\n    groups:\n        -   name: a\n",
			"spec:\n    groups:\n        -   name: a\n            metadata:\n                annotations:\n                    example.com/hold: \"1.33\"\n"},
		"other annotations": {hold,
			"spec:\n  groups:\n  - name: a\n    metadata:\n      annotations:\n        b: c\n        # d: e\n",
			"spec:\n  groups:\n  - name: a\n    metadata:\n      annotations:\n        b: c\n        example.com/hold: \"1.33\"\n        # d: e\n"},
		"an empty map": {hold,
			"spec:\n  groups:\n  - name: a\n    metadata: {}\n",
			"spec:\n  groups:\n  - name: a\n    metadata: {annotations: {example.com/hold: \"1.33\"}}\n"},
		"flow": {hold,
			"spec:\n  groups: [{name: a}, {name: b}]\n",
			"spec:\n  groups: [{name: a, metadata: {annotations: {example.com/hold: \"1.33\"}}}, {name: b}]\n"},
		"flow over several lines": {"spec.pin",
			"spec: {\n  a: b, # c\n}\n",
			"spec: {\n  a: b,\n  pin: \"1.33\", # c\n}\n"},
		"only long entries": {"spec.pin",
			"spec:\n  list:\n  - a\n  - [b, {}]\n",
			"spec:\n  list:\n  - a\n  - [b, {}]\n  pin: \"1.33\"\n"},
		"by index": {"spec.groups[1].pin",
			"spec:\n  groups:\n  - a: b\n  - c: d\n",
			"spec:\n  groups:\n  - a: b\n  - c: d\n    pin: \"1.33\"\n"},
	} {
		t.Run(name, func(t *testing.T) {
			wantEdit(t, c.without, c.with, value(c.field, "", "1.33"))
			wantEdit(t, c.with, c.without, value(c.field, "1.33", ""))
		})
	}
}

func TestAFieldIsAddedBelowAKeyWithNoValue(t *testing.T) {
	wantEdit(t, "spec: # none yet\nb: c\n", "spec: # none yet\n  a:\n    b: c\nb: c\n", value("spec.a.b", "", "c"))
	wantEdit(t, "spec: null\n", "spec: {a: \"b,c\"}\n", value("spec.a", "", "b,c"))
	wantEdit(t, "spec:\n  a:\n", "spec:\n  a: b\n", value("spec.a", "", "b"))
}

func TestAFlagIsDropped(t *testing.T) {
	for name, c := range map[string]struct{ field, old, before, after string }{
		"from a map":            {`spec.args["a"]`, "1", "spec:\n  args:\n    # why\n    a: \"1\" # gone\n    b: c\n", "spec:\n  args:\n    # why\n    b: c\n"},
		"from a list":           {"spec.args[name=a]", "1", "spec:\n  args:\n  - name: a\n    # why\n    value: \"1\"\n  - name: b\n", "spec:\n  args:\n    # why\n  - name: b\n"},
		"with its emptied list": {"spec.api.args[name=a]", "1", "spec:\n  api:\n    args:\n    -\n      name: a\n      value: \"1\"\n  b: c\n", "spec:\n  b: c\n"},
		"with its emptied flow": {"spec.args[name=a]", "1", "spec:\n  b: c\n  args: [{name: a, value: \"1\"}]\n", "spec:\n  b: c\n"},
		"that is empty":         {`spec.args["a"]`, kube.Empty, "spec:\n  args: {a: \"\", b: c}\n", "spec:\n  args: {b: c}\n"},
		"that has no value":     {`spec.args["a"]`, kube.Empty, "spec:\n  args:\n    a:\n    b: c\n", "spec:\n  args:\n    b: c\n"},
		"that has only a name":  {"spec.args[name=a]", kube.Empty, "spec:\n  args:\n  - name: b\n  - name: a\n", "spec:\n  args:\n  - name: b\n"},
		"that is a bool":        {`spec.gates["A"]`, "true", "spec:\n  gates:\n    A: true\n    B: true\n", "spec:\n  gates:\n    B: true\n"},
		"that follows a dash":   {"spec.groups[0].pin", "1", "spec:\n  groups:\n  - pin: \"1\"\n    name: a\n", "spec:\n  groups:\n  - name: a\n"},
		"before a comment":      {"spec.groups[0].pin", "1", "spec:\n  groups:\n  - pin: \"1\"\n    # why\n    name: a\n", "spec:\n  groups:\n  -\n    # why\n    name: a\n"},
		"after a comment":       {"spec.a", "1", "spec: {\n  b: c, # why\n  a: \"1\",\n  d: e\n}\n", "spec: {\n  b: c, # why\n  d: e\n}\n"},
	} {
		t.Run(name, func(t *testing.T) { wantEdit(t, c.before, c.after, value(c.field, c.old, "")) })
	}
}

func TestAnImageMayBeANumberOrAListOfTags(t *testing.T) {
	wantEdit(t, "spec:\n  id: 9001\n", "spec:\n  id: 9002\n", asJSON(value("spec.id", "9001", "9002")))
	wantEdit(t, "spec:\n  a: b\n", "spec:\n  a: b\n  id: 9002\n", asJSON(value("spec.id", "", "9002")))
	for _, c := range []struct{ old, new, before, after string }{
		{`["a","b"]`, `["a","1.30"]`, "tags:\n  - a # os\n  - b", "tags:\n  - a # os\n  - \"1.30\""},
		{`["a"]`, `["b","c"]`, "tags: ['a']", "tags: ['b', 'c']"},
		{`["a","b","c"]`, `["a","c"]`, "tags:\n  - a\n  - b\n  - c # kept", "tags:\n  - a\n  - c # kept"},
		{"", `["a","b"]`, "c: d", "c: d\n  tags: [a, b]"},
		{`["a"]`, "", "tags:\n  - a\n  c: d", "c: d"},
	} {
		wantEdit(t, "spec:\n  "+c.before+"\n", "spec:\n  "+c.after+"\n", asJSON(value("spec.tags", c.old, c.new)))
	}
}

func TestTinkerbellsImageChangesInsideItsWorkflow(t *testing.T) {
	const workflow = "spec:\n  templateOverride: |\n    tasks:\n\n      - worker: {{.device_1}}\n        IMG_URL: \"http://example.com/a\"\n        b:\n          IMG_URL: http://example.com/firmware\n  c: d\n"
	wantEdit(t, workflow, with(workflow, "com/a", "com/b"), value("spec.templateOverride.IMG_URL", "http://example.com/a", "http://example.com/b"))
}

func TestAValueThatIsNewAlreadyIsLeftOut(t *testing.T) {
	wantChanged(t, files{"cp.yaml": header + "a: &v 1.34.0\nspec: {version: *v}\n"}, files{}, upgrade, changing(value(`spec.groups[name=a].pin`, "1.33", "")))
}

func TestWhatCannotBeEditedExactlyIsNotEdited(t *testing.T) {
	drop := changing(value("spec.args[name=a]", "1", ""))
	for name, c := range map[string]struct {
		text  string
		edits []fleet.Edit
		code  fault.Code
		cause string
	}{
		"another value":           {"spec:\n  version: v1.32.0\n", nil, fault.Conflict, "spec.version of KubeadmControlPlane prod-cp is v1.32.0 in cp.yaml:7, but the plan changes it from v1.33.1 to v1.34.0"},
		"no value":                {"spec:\n  a: b\n", nil, fault.Conflict, "is unset in cp.yaml:7"},
		"a credential":            {"spec:\n  version: https://me:hunter2@example.com\n", nil, fault.Conflict, "https://…@example.com"},
		"a substitution":          {"spec:\n  version: ${VERSION}\n", nil, fault.Conflict, `put "` + mark + `" on the line that sets the variable`},
		"a map":                   {"spec:\n  version: {password: hunter2}\n", nil, fault.Refused, "cannot edit exactly"},
		"an anchor":               {"spec:\n  version: &v v1.33.1\n  b: *v\n", nil, fault.Refused, "the anchor &v"},
		"an alias":                {"a: &v v1.33.1\nspec:\n  version: *v\n", nil, fault.Refused, "the anchor &v"},
		"an anchor above":         {"spec: &s\n  version: v1.33.1\nb: *s\n", nil, fault.Refused, "the anchor &s"},
		"a merge key":             {"a: &s {version: v1.33.1}\nspec: {<<: [*s]}\n", nil, fault.Refused, "the anchor &s"},
		"a key twice":             {"spec:\n  version: v1.34.0\n  version: v1.33.1\n", nil, fault.Refused, "the key version is there twice"},
		"another type":            {"spec:\n  version: !custom v1.33.1\n", nil, fault.Refused, "cannot edit exactly"},
		"an element twice":        {"spec:\n  args: [{name: a, value: '1'}, {name: a, value: '2'}]\n", []fleet.Edit{drop}, fault.Refused, "[name=a] twice"},
		"a map for a list":        {"spec:\n  args: {a: '1'}\n", []fleet.Edit{drop}, fault.Refused, "API version"},
		"a merged value below":    {"a: &s {pin: b}\nspec: {<<: *s, pin: c}\n", []fleet.Edit{changing(value("spec.pin", "c", ""))}, fault.Refused, "bring the value back"},
		"an addition to an alias": {"a: &s {b: c}\nspec: *s\n", []fleet.Edit{changing(value("spec.pin", "", "c"))}, fault.Refused, "the anchor &s"},
		"a removal from an alias": {"a: &s {b: c, d: e}\nspec: *s\n", []fleet.Edit{changing(value("spec.b", "c", ""))}, fault.Refused, "the anchor &s"},
		"no such element":         {"spec:\n  groups: [{name: b}]\n", []fleet.Edit{changing(value("spec.groups[name=a].pin", "", "c"))}, fault.NotFound, "lacks [name=a].pin: make this change by hand"},
		"a changed neighbour":     {"spec:\n  script: |+\n    a\n\n", []fleet.Edit{changing(value("spec.pin", "", "c"))}, fault.Refused, "cannot edit exactly"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, files{"cp.yaml": header + c.text}, c.code, c.cause, slices.Concat(c.edits, []fleet.Edit{upgrade})...)
		})
	}
}
