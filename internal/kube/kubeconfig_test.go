package kube

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// asKubectlWrites is a laptop's kubeconfig. Only its context "prod" is usable.
const asKubectlWrites = `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: Q0E=
    server: https://127.0.0.1:1
  name: prod
- cluster:
    certificate-authority: /nonexistent/ca.crt
    server: not a URL
  name: dev
contexts:
- context:
    cluster: prod
    namespace: default
    user: prod
  name: prod
- context:
    cluster: dev
    user: dev
  name: dev
- context:
    cluster: prod
    user: dev
  name: sso
current-context: prod
kind: Config
preferences: {}
users:
- name: prod
  user:
    token: hunter2
- name: dev
  user:
    exec:
      command: /nonexistent/login
`

// laptop returns asKubectlWrites with a real certificate, and that certificate.
func laptop(t *testing.T) (text, ca string) {
	t.Helper()
	ca, _ = keyPair(t, serve(t, http.NotFound))
	return strings.Replace(asKubectlWrites, "Q0E=", ca, 1), ca
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestOnlyTheAllowedFieldsOfTheChosenContextAreKept(t *testing.T) {
	text, ca := laptop(t)
	// This is the form in which the first release stored a kubeconfig, where a wrapped line kept its space.
	stored := `{"contexts":[{"name":"slipway","context":{"cluster":"slipway","user":"slipway"}}],` +
		`"clusters":[{"name":"slipway","cluster":{"server":"https://127.0.0.1:1","certificate-authority-data":"` + ca[:70] + " " + ca[70:] + `"}}],` +
		`"users":[{"name":"slipway","user":{"token":"hunter2"}}]}`
	want := `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: ` + ca + `
    server: https://127.0.0.1:1
  name: slipway
contexts:
- context:
    cluster: slipway
    user: slipway
  name: slipway
current-context: ""
kind: Config
users:
- name: slipway
  user:
    token: hunter2
`
	text = strings.Replace(text, "    server: https", "    disable-compression: true\n    extensions: [{name: a, extension: {b: c}}]\n    server: https", 1)
	for _, given := range []string{text, stored, want} {
		wantEqual(t, reduced(t, fleet.Kubeconfig(given), ""), want)
	}
}

func TestANamedContextWinsOverTheCurrentOne(t *testing.T) {
	text, _ := laptop(t)
	elsewhere := fleet.Kubeconfig(strings.Replace(text, "current-context: prod", "current-context: sso", 1))
	wantRefused(t, elsewhere, fault.Invalid, `context "sso"`, "exec plugin")
	wantEqual(t, reduced(t, elsewhere, " prod "), reduced(t, fleet.Kubeconfig(text), ""))

	_, err := Inspector{}.Reduce(elsewhere, "staging")
	wantError(t, err, fault.Invalid, `no context named "staging", only dev, prod and sso`)
}

func TestALoneContextNeedsNoCurrentContext(t *testing.T) {
	lone := kubeconfigWith(someServer, someToken)
	want := reduced(t, lone, "prod")
	wantEqual(t, reduced(t, lone, ""), want)
	wantEqual(t, reduced(t, append(lone, "current-context: deleted\n"...), ""), want)
}

func TestContextsAreListedWhetherOrNotTheyAreUsable(t *testing.T) {
	names, current, err := Inspector{}.Contexts(fleet.Kubeconfig(asKubectlWrites))
	must(t, err)
	wantEqual(t, names, []string{"dev", "prod", "sso"})
	wantEqual(t, current, "prod")
}

func TestAKubeconfigGivesTheSameClientHoweverItWasSaved(t *testing.T) {
	text, ca := laptop(t)
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	want := clientFrom(t, fleet.Kubeconfig(text)).config

	for name, saved := range map[string]string{
		"with CRLF":                 edit("\n", "\r\n"),
		"with a byte order mark":    "\ufeff" + text,
		"by PowerShell":             asUTF16("\ufeff"+edit("\n", "\r\n"), binary.LittleEndian),
		"as big-endian UTF-16":      asUTF16("\ufeff"+text, binary.BigEndian),
		"as JSON":                   string(asJSON),
		"as JSON with a mark":       "\ufeff" + string(asJSON),
		"with trailing spaces":      edit("\n", "  \n"),
		"indented, between blanks":  "\n\n  " + edit("\n", "\n  ") + "\n",
		"with markers and comments": "---\n# production\n" + text + "...\n",
		"with spaces inside quotes": edit(canary, `" hunter2\n"`, "https://127.0.0.1:1", `" https://127.0.0.1:1/ "`, "user: prod", `user: "prod "`),
		"with no scheme":            edit("https://", ""),
		"with a wrapped line":       edit(ca, ca[:70]+"\n      "+ca[70:]),
		"with an alias":             edit("  name: prod\n- cluster", "  name: &name prod\n- cluster", "cluster: prod", "cluster: *name"),
		"with empty refused fields": edit(someToken, someToken+"\n    exec: null\n    tokenFile: ''"),
	} {
		t.Run(name, func(t *testing.T) {
			got := clientFrom(t, fleet.Kubeconfig(reduced(t, fleet.Kubeconfig(saved), ""))).config
			wantEqual(t, []string{got.Host, got.BearerToken, string(got.CAData)}, []string{want.Host, want.BearerToken, string(want.CAData)})
		})
	}
}

func TestABrokenKubeconfigIsRefusedWithItsCauseAndNeverQuoted(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(asKubectlWrites, from, to, 1) }
	for _, c := range []struct{ name, text, cause string }{
		{"blank", " \r\n", "is empty"},
		{"only a token", canary, "not a kubeconfig"},
		{"base64", base64.StdEncoding.EncodeToString([]byte(asKubectlWrites)), "decode it first"},
		{"another manifest", "kind: Secret\ndata: {value: hunter2}", "not a kubeconfig"},
		{"no context", "users: []", "has no context"},
		{"a tab", edit("    token", "\ttoken"), "not valid YAML: line 31"},
		{"a Markdown fence", "```yaml\n" + asKubectlWrites + "```", "not valid YAML: found character"},
		{"an open quote", edit(canary, `"`+canary), "not valid YAML: line"},
		{"UTF-16 without a mark", asUTF16(asKubectlWrites, binary.LittleEndian), "save it as UTF-8"},
		{"Latin-1", "# Zo\xeb's\n" + asKubectlWrites, "save it as UTF-8"},
		{"a token that reads as an alias", edit(canary, "*"+canary), "quote a value that starts with a symbol"},
		{"a token with a wrong tag", edit(canary, `!!int "yaml: line 1: hunter2"`), "not a kubeconfig"},
		{"a token in a list", edit(canary, "["+canary+"]"), "users.user.token must be text"},
		{"a token for a user", edit("user:\n    token: ", "user: "), "users.user must be a set of fields"},
		{"a token for a plugin", edit("token: ", "exec: "), "exec must be a set of fields"},
		{"a quoted flag", edit("certificate-authority-data: Q0E=", `insecure-skip-tls-verify: "true"`), "insecure-skip-tls-verify must be true or false"},
		{"no current context", edit("current-context: prod", ""), "3 contexts and no current-context: choose one of dev, prod and sso"},
		{"a missing cluster", edit("cluster: prod", "cluster: gone"), `no cluster named "gone", only dev and prod`},
		{"a nameless user", edit("- name: prod\n  user", "- user"), `no user named "prod", only dev and one without a name`},
		{"no users", edit("users:", "people:"), `no user named "prod"`},
		{"two users of one name", edit("- name: dev", "- name: prod"), "no name twice"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRefused(t, fleet.Kubeconfig(c.text), fault.Invalid, c.cause) })
	}
}

func TestAKubeconfigOverTheLimitIsRefused(t *testing.T) {
	text := append(kubeconfigWith(someServer, someToken), '#')
	wantRefused(t, append(text, slices.Repeat([]byte{' '}, fleet.MaxKubeconfig+1-len(text))...), fault.TooLarge, "limit of 4 MiB")
}

func TestYAMLThatWouldExplodeIsRefusedCheaply(t *testing.T) {
	var doubling strings.Builder
	doubling.WriteString("a0: &a0 [x, x]\n")
	for i := range 60 {
		fmt.Fprintf(&doubling, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, cause string }{
		{"aliases of aliases", doubling.String(), "aliases"},
		{"many aliases of a long text", "a: &a " + strings.Repeat("x", 50_000) + "\nb: [" + strings.Repeat("*a,", 2000) + "]", "aliases"},
		{"an alias inside itself", "a: &a [*a, *a]", "aliases"},
		{"deep brackets", "a: " + strings.Repeat("[", 1<<20), "max depth"},
		{"deep dashes", "a:\n" + strings.Repeat("- ", 1<<19), "max depth"},
	} {
		t.Run(c.name, func(t *testing.T) {
			// Memory is the measure, since time depends on what else the machine is doing.
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := Connect(fleet.Target{Kubeconfig: append(kubeconfigWith(someServer, someToken), c.text...)})
			runtime.ReadMemStats(&after)
			wantError(t, err, fault.Invalid, c.cause)
			if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 64 {
				t.Errorf("the refusal took %d MiB", used)
			}
		})
	}
}
