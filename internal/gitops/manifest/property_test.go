package manifest_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"slipway/internal/fleet"
	"slipway/internal/gitops/manifest"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

// hole is where a generated file has its value. Each neighbour is the old value, or has the word "secret".
const hole = "\x01"

func oneOf(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

func anyValue(t *rapid.T) string {
	return rapid.OneOf(
		rapid.SampledFrom([]string{"v1.34.0", "1.30", "yes", "~", "0x1f", "1_000", "1:20", ".inf", "a: b", "- a", "${a}", "%{a}", "#", "---", " a ", "https://example.com/a?b=c,d"}),
		rapid.StringMatching(`[a-c0-9 '"\\#:,{}&*!|>$%\n\té🚀.-]{1,8}`),
	).Filter(func(v string) bool { return v != kube.Empty }).Draw(t, "value")
}

func anySaving(t *rapid.T, text string) string {
	return savedAs[oneOf(t, "LF", "CRLF", "a byte-order mark", "no final newline", "CRLF, no final break")](text)
}

func anyComment(t *rapid.T) string { return oneOf(t, "", "", " # é", "   # image: old", "  ") }

// yamlWriter writes mappings in many styles.
type yamlWriter struct {
	*rapid.T
	step string
	keys int
}

func (w *yamlWriter) key() string {
	w.keys++
	return fmt.Sprintf(oneOf(w.T, "k%d", "é%d", `"k %d"`, "'#%d'"), w.keys)
}

func (w *yamlWriter) neighbours(indent string) (lines string) {
	for range rapid.IntRange(0, 2).Draw(w.T, "neighbours") {
		lines += indent + with(oneOf(w.T,
			"KEY: old", "KEY: 'secret '' # 🚀'", "KEY: \"secret \\\"\n>image: old\"", "KEY: secret\n>folded", "KEY:", "KEY: [old, {secret: []}, a: b]", "",
			"KEY: |\n>image: old "+mark+"\n\n> secret\nKEY2: c", "KEY: >-\n>secret", "KEY:\n- old\n- a: secret", "KEY: &a old\nKEY2: *a", "# image: old "+mark,
		), "KEY2", w.key(), "KEY", w.key(), "\n>", "\n"+indent+w.step, "\n", "\n"+indent) + "\n"
	}
	return lines
}

func (w *yamlWriter) block(indent string, path []string, last string) string {
	lines := w.neighbours(indent) + indent + fmt.Sprintf(oneOf(w.T, "%s:", `"%s":`, "%s :"), path[0])
	switch {
	case len(path) == 1:
		lines += oneOf(w.T, " ", "   ", " &unused ") + hole + last + "\n"
	case last == "" && rapid.IntRange(0, 3).Draw(w.T, "flow") == 0:
		lines += " " + w.flow(oneOf(w.T, "", " ", "\n"+indent+w.step), path[1:]) + anyComment(w.T) + "\n"
	default:
		lines += anyComment(w.T) + "\n" + w.block(indent+w.step, path[1:], last)
	}
	return lines + w.neighbours(indent)
}

func (w *yamlWriter) flow(space string, path []string) string {
	value := hole
	if len(path) > 1 {
		value = w.flow(space, path[1:])
	}
	return "{" + space + oneOf(w.T, "", w.key()+": 'secret🚀',"+space) + path[0] + ": " + value + oneOf(w.T, "", ",", ","+space+w.key()+": secret") + space + "}"
}

// anyManifest returns a stream whose one KubeadmControlPlane has a hole at spec.machine.image, in three parts: that document is the second.
func anyManifest(t *rapid.T, afterValue string) (before, document, after string) {
	w := &yamlWriter{T: t, step: oneOf(t, " ", "  ", "    ")}
	return oneOf(t, "", "---\n", "# é\n\n", template+"---\n", "%YAML 1.1\n---\n"), header + w.block("", []string{"spec", "machine", "image"}, afterValue), oneOf(t, "", "---\n", "---\n"+template, "...\n")
}

func edited(t *rapid.T, path, text string, edit fleet.Edit) string {
	result, err := manifest.Apply(files{path: text}.bytes(), "prod", []fleet.Edit{edit})
	if err != nil || len(result.Files) != 1 {
		t.Fatalf("%v, with %d files changed:\n%s", err, len(result.Files), text)
	}
	if strings.Contains(result.Files[0].Diff, "secret") {
		t.Fatalf("the diff shows a neighbour:\n%s", result.Files[0].Diff)
	}
	return string(result.Content[path])
}

// inHole returns what the text has in the hole, and fails if any other byte differs.
func inHole(t *rapid.T, withHole, text string) string {
	head, tail, _ := strings.Cut(withHole, hole)
	rest, sameHead := strings.CutPrefix(text, head)
	spelled, sameTail := strings.CutSuffix(rest, tail)
	if !sameHead || !sameTail {
		t.Fatalf("more than the value changed:\n%q\n%q", withHole, text)
	}
	return spelled
}

// readAsKubernetes uses the parser that Kubernetes does, which is not the one that made the edit.
func readAsKubernetes(t *rapid.T, document string) kube.Document {
	var read kube.Document
	if text, err := yaml.YAMLToJSON([]byte(document)); err != nil || json.Unmarshal(text, &read) != nil {
		t.Fatalf("%v:\n%s", err, document)
	}
	return read
}

func TestAnEditOfYAMLChangesNoByteButItsValue(t *testing.T) {
	testkit.Seed(t, 500)
	rapid.Check(t, func(t *rapid.T) {
		marked, to, quote := oneOf(t, "", "", " "+mark), anyValue(t), oneOf(t, "", "'", `"`)
		before, document, after := anyManifest(t, marked)
		text := before + document + after
		if marked != "" && rapid.Bool().Draw(t, "embedded") {
			text = "é:\n  values.yaml: |\n    " + with(document, "\n", "\n    ") + "\n  secret: old\n"
		}
		text = anySaving(t, text)
		spelled := inHole(t, text, edited(t, "a.yaml", with(text, hole, quote+"old"+quote), changing(value("spec.machine.image", "old", to, "control-plane version"))))
		if got := readAsKubernetes(t, with(document, hole, spelled)).Value("spec.machine.image"); got != to {
			t.Fatalf("%s reads as %#v, not %q", spelled, got, to)
		}
		if !strings.HasPrefix(spelled, quote) && !strings.ContainsAny(to, "\n\t") {
			t.Fatalf("%s has lost its quotes", spelled)
		}
	})
}

func TestAddingAFieldAndRemovingItChangesNoByte(t *testing.T) {
	testkit.Seed(t, 500)
	rapid.Check(t, func(t *rapid.T) {
		before, document, after := anyManifest(t, "")
		text, to := anySaving(t, with(before+document+after, hole, "old")), anyValue(t)
		field := oneOf(t, "metadata", "spec", "spec.machine") + oneOf(t, ".pin", `.annotations["a.b/c"]`, ".a.on.c")
		added := edited(t, "a.yaml", text, changing(value(field, "", to)))
		if before == "" && readAsKubernetes(t, added).Value(field) != to {
			t.Fatalf("%s is not %q in:\n%s", field, to, added)
		}
		if removed := edited(t, "a.yaml", added, changing(value(field, to, ""))); removed != text {
			t.Fatalf("it was\n%q\nand is\n%q", text, removed)
		}
	})
}

func anyHCL(t *rapid.T) string {
	neighbours := func() (lines string) {
		for i := range rapid.IntRange(0, 3).Draw(t, "neighbours") {
			lines += with(oneOf(t,
				`KEY = "old" # é`, `KEY="secret ${var.a} `+mark+`"`, "KEY = <<EOT\nsecret = \"old\" "+mark+"\nEOT", "", "/* secret */", "KEY = [\n1, // secret\n]", `# KEY = "old" `+mark,
			), "KEY", fmt.Sprintf("%s%d%d", oneOf(t, "k", "longer_é"), i, len(lines))) + "\n"
		}
		return lines
	}
	line := oneOf(t, "", "  ", "\t") + oneOf(t, "image = ", "image=", "/* 🚀 */ image   = ") + hole + oneOf(t, " "+mark, "\t//SLIPWAY:prod version") + "\n"
	body := neighbours() + line + with(neighbours(), "k", "j", "longer", "other") + "last = 1\n"
	return fmt.Sprintf(oneOf(t, "%s", "module \"é\" {\n%s}\n", "a = {\nb = {\n%s}\n}\n", "a = merge(var.secret, {\n%s})\n"), body)
}

func TestAnEditOfHCLChangesNoByteButItsValueAndTheAlignment(t *testing.T) {
	testkit.Seed(t, 500)
	format := func(text string) string {
		return string(hclwrite.Format([]byte(strings.TrimPrefix(text, "\ufeff"))))
	}
	rapid.Check(t, func(t *rapid.T) {
		text, to, tidy := anyHCL(t), anyValue(t), rapid.Bool().Draw(t, "formatted")
		if tidy {
			text = with(format(with(text, hole, `"OLD"`)), `"OLD"`, hole)
		} else {
			text = "untidy=1\n" + text
		}
		text = anySaving(t, text)
		after := edited(t, "a.tf", with(text, hole, `"old"`), markedOnly("old", to))
		if tidy {
			if format(after) != strings.TrimPrefix(after, "\ufeff") {
				t.Fatalf("it is no longer formatted:\n%s", after)
			}
			text, after = unaligned(text), unaligned(after)
		}
		spelled := inHole(t, text, after)
		expression, problems := hclsyntax.ParseExpression([]byte(spelled), "", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		if got, problems := expression.Value(nil); problems.HasErrors() || got.AsString() != to {
			t.Fatalf("%s reads as %#v, not %q", spelled, got, to)
		}
	})
}

var alignment = regexp.MustCompile(` +(# é|# slipway|//)`)

func unaligned(text string) string { return alignment.ReplaceAllString(text, " $1") }
