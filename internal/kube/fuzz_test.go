package kube

import (
	"encoding/base64"
	"strings"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func FuzzAReducedKubeconfigStaysAsItIsAndNamesNoFile(f *testing.F) {
	const server = "server: https://127.0.0.1:1"
	for _, seed := range []fleet.Kubeconfig{
		kubeconfigWith(server, "token: a"),
		kubeconfigWith(server+", insecure-skip-tls-verify: true, proxy-url: socks5://127.0.0.1:1", "username: a, password: b"),
		kubeconfigWith(server, "tokenFile: /nonexistent"),
		kubeconfigWith(server, `token: "a\x7f\x85"`),
		kubeconfigWith(server, `username: a, password: "a\x7f\x85\uffff"`),
		fleet.Kubeconfig(asKubectlWrites),
		fleet.Kubeconfig("a: &a [*a]"),
	} {
		f.Add([]byte(seed), "")
	}
	f.Fuzz(func(t *testing.T, text []byte, context string) {
		once, err := Inspector{}.Reduce(text, context)
		if err != nil {
			if fault.CodeOf(err) != fault.Invalid || !testkit.IsOneLine(err.Error()) {
				t.Fatalf("the error is not clear: %s, %q", fault.CodeOf(err), err)
			}
			return
		}
		wantEqual(t, reduced(t, once, ""), string(once))
		for _, field := range []string{"tokenFile", "client-key", "client-certificate", "certificate-authority", "auth-provider"} {
			if strings.Contains(string(once), "\n    "+field+":") {
				t.Errorf("it keeps %s: %s", field, string(once))
			}
		}
	})
}

func FuzzNoMistakeBesideATokenHasItQuoted(f *testing.F) {
	for _, seed := range [][2]string{{"", " x"}, {"[", "]"}, {"*", ""}, {"!!int ", ""}, {`"`, ""}, {"{", ": a}"}, {"a\n    ", ": b"}, {"|", ""}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "name") || strings.Contains(before+after, "exec") { // which makes it a name or a program
			return
		}
		const head = "contexts: [{name: a, context: {cluster: c, user: u}}]\nclusters: [{name: c, cluster: {server: 127.0.0.1}}]\nusers:\n- name: u\n  user:\n    token: "
		if _, err := (Inspector{}).Reduce(fleet.Kubeconfig(head+before+"hunter2"+after), ""); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the token is in %q", err)
		}
	})
}

func FuzzATokensEndCanBeStored(f *testing.F) {
	for _, seed := range []string{`{"exp":1800000000}`, `{"exp":1e300}`, `{"exp":-1}`, `{"exp":"soon"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, claims []byte) {
		_, err := tokenExpires("a." + base64.RawURLEncoding.EncodeToString(claims) + ".c").MarshalJSON()
		must(t, err)
	})
}

func FuzzAFragmentToCommitHoldsTheChangeAndNothingElse(f *testing.F) {
	f.Add("workers", "v1.34.1", "template")
	f.Add("a.b", "1.30", "a\nreplicas: 0\n#")
	f.Add("a\u009b\x00", "1:20", "")
	f.Add("on", "yes: no", "a\u2028b")
	f.Fuzz(func(t *testing.T, name, value, original string) {
		// A path cannot hold the first two, a value is one line, and what comes through JSON is UTF-8.
		if strings.ContainsAny(name, `]"`) || value == "" || strings.Contains(name+value, "\n") || !utf8.ValidString(name+" "+value) {
			return
		}
		path := "spec.groups" + Named(name) + ".labels" + Key("example.com/"+name)
		text, err := Fragment(fleet.Step{CopyOf: fleet.Ref{Name: original}, Changes: []fleet.Change{{Field: path, New: value}}})
		must(t, err)
		var read Document
		must(t, yaml.Unmarshal([]byte(text), &read))
		wantEqual(t, read.Get(path), value)
		wantEqual(t, len(read), len([]string{"apiVersion", "kind", "metadata", "spec"}))
	})
}
