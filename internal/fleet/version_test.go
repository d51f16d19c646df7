package fleet_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func version(t *testing.T, text string) fleet.Version {
	t.Helper()
	v, err := fleet.ParseVersion(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAVersionIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"v1.34.1":             "v1.34.1",
		"1.34.1":              "v1.34.1",
		"V1.34.1":             "v1.34.1",
		"\tv1.34.1 \r\n":      "v1.34.1",
		"v1.28.9-eks-1-28-40": "v1.28.9-eks-1-28-40",
		"v1.34.1+k3s1":        "v1.34.1+k3s1",
	} {
		t.Run(typed, func(t *testing.T) { testkit.WantEqual(t, version(t, typed).String(), want) })
	}
}

func TestAnythingButAFullVersionIsRefusedWithAnExample(t *testing.T) {
	for _, typed := range []string{"", "latest", "v1.34", "1.34.x", "v1.34.1.2", "v1.34.1-", "v1.-34.1", "v1.34.1 v1.35.0", "v1.99999999999999999999.0"} {
		t.Run(typed, func(t *testing.T) {
			_, err := fleet.ParseVersion(typed)
			testkit.WantError(t, err, fault.Invalid, "as in v1.34.1")
		})
	}
}

func TestTheSameReleaseMayBeSpelledTwoWays(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"v1.28.9-eks-1-28-40", "v1.28.9-eks-036c24b", true},
		{"1.34.1", "v1.34.1+k3s1", true},
		{"v1.34.1", "v1.34.10", false},
		{"", "", false},
		{"v0.0.0", "unknown", false},
	} {
		if got := fleet.SameRelease(c.a, c.b); got != c.same {
			t.Errorf("SameRelease(%q, %q) = %t", c.a, c.b, got)
		}
	}
}

func TestAHopGoesUpByAtMostOneMinor(t *testing.T) {
	for _, c := range []struct{ name, from, to, refusal string }{
		{"the same version", "v1.33.5", "v1.33.5", ""},
		{"a later patch", "v1.33.9", "v1.33.10", ""},
		{"the next minor at a lower patch", "v1.33.5", "v1.34.0", ""},
		{"a minor with one more digit", "v1.9.0", "v1.10.0", ""},
		{"another suffix", "v1.33.5-eks-9", "v1.33.5-eks-10", ""},
		{"a release after its candidate", "v1.34.0-rc.1", "v1.34.0", ""},
		{"a candidate of the next minor", "v1.33.5", "v1.34.0-rc.1", ""},
		{"another distribution", "v1.33.5-eks-9", "v1.33.5+k3s1", ""},
		{"a prerelease of the same version", "v1.34.1", "v1.34.1-alpha.0", "downgrade"},
		{"a beta after a candidate", "v1.34.0-rc.0", "v1.34.0-beta.2", "downgrade"},
		{"an earlier build", "v1.28.9-eks-1-28-40", "v1.28.9-eks-1-28-9", "downgrade"},
		{"an earlier patch", "v1.33.10", "v1.33.9", "prod-cp is at v1.33.10, so v1.33.9 would be a downgrade"},
		{"an earlier minor at a higher patch", "v1.33.5", "v1.32.9", "downgrade"},
		{"an earlier major", "v2.0.0", "v1.1.0", "downgrade"},
		{"two minors", "v1.33.5", "v1.35.0", "would skip a minor version: upgrade to v1.34 first"},
		{"the next major", "v1.33.5", "v2.0.0", "upgrade to v1.34 first"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := fleet.CheckHop("prod-cp", version(t, c.from), version(t, c.to))
			if c.refusal != "" {
				testkit.WantError(t, err, fault.Invalid, c.refusal)
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestTheOldestVersionGoesByNumbers(t *testing.T) {
	testkit.WantEqual(t, fleet.Oldest("", "v1.34.1", "v1.33.10", "v1.33.9", "latest"), "v1.33.9")
	testkit.WantEqual(t, fleet.Oldest(), "")
}
