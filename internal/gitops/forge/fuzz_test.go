package forge_test

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/testkit"
)

func FuzzACleanAddressStaysAsItIs(f *testing.F) {
	for _, typed := range []string{"https://GitHub.com/a/b.git/", "http://[::1]:80/a/b/c", "git@example.com:a/b", "https://example.com/a/b.git.git", "https://example.com/a%2Fb"} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, kind := range fleet.Forges {
			testkit.WantIdempotent(t, func(text string) (string, error) { return forge.ParseURL(kind, text) }, typed)
		}
	})
}
