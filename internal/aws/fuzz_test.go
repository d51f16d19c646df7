package aws

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"slipway/internal/testkit"
)

func FuzzASecretIsNeverQuoted(f *testing.F) {
	for _, seed := range [][2]string{{"", ""}, {`{"a":"`, `","b":1}`}, {`{"`, `":1}`}, {`{"a":"clusters: `, `"}`}, {"\xff\xfe", ""}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if _, err := unwrap([]byte(before + "hunter2" + after)); err != nil && (!testkit.IsOneLine(err.Error()) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("got %q", err)
		}
	})
}

func FuzzAKubeconfigComesOutOfEitherFormOfSecretUnchanged(f *testing.F) {
	f.Add("kubeconfig", "users: []")
	f.Add("clusters", `a: "b\n"`)
	f.Add("kind", "")
	f.Fuzz(func(t *testing.T, key, rest string) {
		text := "clusters: []\nkind: Config\n" + rest
		if !utf8.ValidString(text) {
			return
		}
		for _, contents := range [][]byte{[]byte(text), testkit.Must(json.Marshal(map[string]string{key: text}))} {
			if got, err := unwrap(contents); err != nil || string(got) != text {
				t.Errorf("%q gives %q, %v", contents, string(got), err)
			}
		}
	})
}
