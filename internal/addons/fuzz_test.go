package addons

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func FuzzAReleaseIsRefusedInOneLineOrWinsOverTheBuiltInOnes(f *testing.F) {
	for _, seed := range [][2]string{{"1.0.3", "1.30+"}, {"0.36.2-1.3", "v1.30 – v1.34"}, {"0.0-9999.9999", "1.1"}, {"1.0.9999", "1.30"}, {"\n", "-"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, version, supported string) {
		row := Release{Version: version, Supported: supported}
		all, err := Load([]Entry{{Name: "karpenter", Extend: true, Releases: []Release{row}}})
		if err != nil {
			if !testkit.IsOneLine(err.Error()) {
				t.Errorf("the error is not one line: %q", err)
			}
			return
		}
		a, want := all.Find("karpenter"), testkit.Must(row.read())
		requireOrdered(t, a)
		for _, end := range []fleet.Version{want.First, want.Last} {
			got, _ := a.Release(end.String())
			testkit.WantEqual(t, got, want)
		}
	})
}

func FuzzAnImageGivesAPlainVersionOrNone(f *testing.F) {
	for _, seed := range []string{"mirror:5000/istio/pilot:1.18.2-distroless@sha256:ab", "kustomize-controller:v1.4.0", "cilium:01.019", ":/@"} {
		f.Add(seed)
	}
	catalog := testkit.Must(Load(nil))
	f.Fuzz(func(t *testing.T, text string) {
		image := parseReference(text)
		a, _ := identify(catalog, image, "")
		version := versionOf(a, image.tag)
		if v, _, err := fleet.ParseTarget(version); version != "" && (err != nil || v.Suffix != "") {
			t.Errorf("%q has the version %q", text, version)
		}
	})
}
