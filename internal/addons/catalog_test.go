package addons

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func entries(text string) (list []Entry) {
	testkit.Check(yaml.Unmarshal([]byte(text), &list))
	return list
}

func requireOrdered(t *testing.T, a fleet.Addon) {
	t.Helper()
	for i, r := range a.Releases {
		if r.First.Compare(r.Last) > 0 || i > 0 && a.Releases[i-1].Last.Compare(r.First) >= 0 {
			t.Errorf("the releases of %s overlap or are out of order at %s: %v", a.Name, r.First, a.Releases)
		}
	}
}

func TestTheDataIsWellFormedAndTheManualListsEachSource(t *testing.T) {
	strict := yaml.NewDecoder(bytes.NewReader(data))
	strict.KnownFields(true)
	testkit.Check(strict.Decode(new(struct{ Addons []Entry })))

	manual := string(testkit.Must(os.ReadFile("../../docs/reference/addons.md")))
	var names []string
	for _, a := range testkit.Must(Load(nil)) {
		names = append(names, a.Name)
		if !strings.HasPrefix(a.Source, "https://") || a.AsOf.IsZero() || a.NewestMinor == 0 || len(a.Releases) == 0 {
			t.Errorf("%s lacks a source, a date, a newest minor or releases", a.Name)
		}
		if row := fmt.Sprintf("| [%s](%s) | %s | 1.%d |", a.Name, a.Source, a.AsOf.Format(time.DateOnly), a.NewestMinor); !strings.Contains(manual, row) {
			t.Errorf("the manual lacks %s", row)
		}
		requireOrdered(t, a)
		for _, r := range a.Releases {
			if max(r.Supported.Newest, r.Tested.Newest) > a.NewestMinor {
				t.Errorf("%s %s goes past the newest minor of its source", a.Name, r.Name())
			}
		}
	}
	testkit.WantEqual(t, names, strings.Fields(`argo-cd aws-load-balancer-controller calico cert-manager cilium cluster-autoscaler
		external-dns flux ingress-nginx istio karpenter keda kyverno metrics-server`))
}

func TestTheConfigAddsReplacesExtendsAndDisables(t *testing.T) {
	before := testkit.Must(Load(nil)).Digest()
	all := testkit.Must(Load(entries(`
- {name: own, images: [registry.example.com:5000/platform/own], releases: [{version: 1.10, supported: 1.30-1.40}]}
- {name: Istio, images: [mesh/pilot], releases: [{version: 1.18, supported: 1.30+}]}
- {name: karpenter, extend: true, images: [scaler], releases: [{version: 1.8-1.10, supported: 1.26-1.30}, {version: 1.15, supported: 1.30-1.37}]}
- {name: keda, disabled: true}
- {name: autopilot, images: [kyverno/kyverno, acme/cilium]}`)))
	for _, c := range []struct {
		image string
		minor int
		want  string
	}{
		{"elsewhere.example.com/platform/own:1.10.2", 40, "own supported"},
		{"platform/own:1.1.0", 40, "own unknown"},
		{"mesh/pilot:1.18.0", 38, "istio supported"},
		{"mesh/pilot:1.29.0", 34, "istio unknown"},
		{"istio/pilot:1.18.0", 34, ""},
		{"scaler:1.7.9", 34, "karpenter supported"},
		{"karpenter/controller:1.8.0", 34, "karpenter unsupported"},
		{"karpenter/controller:1.10.9", 34, "karpenter unsupported"},
		{"karpenter/controller:1.11.0", 35, "karpenter supported"},
		{"karpenter/controller:1.15.0", 37, "karpenter supported"},
		{"karpenter/controller:1.15.0", 38, "karpenter unknown"},
		{"karpenter/controller:1.14.0", 37, "karpenter unknown"},
		{"kedacore/keda:2.17.0", 34, ""},
		{"kyverno/kyverno:v1.17.0", 34, "autopilot unknown"},
		{"acme/cilium:v1.19.3", 34, "autopilot unknown"},
	} {
		got, image := "", parseReference(c.image)
		if a, found := identify(all, image, ""); found {
			got = a.Name + " " + string(a.On(versionOf(a, image.tag), c.minor))
		}
		if got != c.want {
			t.Errorf("%s on 1.%d is %q, want %q", c.image, c.minor, got, c.want)
		}
	}
	requireOrdered(t, all.Find("karpenter"))
	if all.Digest() == before || testkit.Must(Load(nil)).Digest() != before {
		t.Error("the digest must differ, and the built-in catalog must stay as it was")
	}
}

func TestAnImageOfTheConfigIsTakenFromTheBuiltInAddon(t *testing.T) {
	all := testkit.Must(Load(entries(`[{name: pilot, images: [release/pilot]}]`)))
	a, _ := identify(all, parseReference("acme/release/pilot:1.18.0"), "")
	testkit.WantEqual(t, a.Name, "pilot")
}

func TestRangesAsPeopleTypeThemReadTheSame(t *testing.T) {
	want := []fleet.AddonRelease{{
		First: fleet.Version{Major: 1, Minor: 10}, Last: fleet.Version{Major: 1, Minor: 20, Patch: fleet.AnyPatch}, Supported: fleet.MinorRange{Oldest: 20, Newest: 30},
	}}
	for _, form := range []string{"%s-%s", " v%s - V%s ", "%s–%s", "%s → %s", "%s to %s", "%s.x-%s.X"} {
		got := testkit.Must(addReleases(nil, []Release{{Version: fmt.Sprintf(form, "1.10", "1.20"), Supported: fmt.Sprintf(form, "1.20", "1.30")}}))
		testkit.WantEqual(t, got, want)
	}
}

func TestABadEntryIsRefusedWithItsPlace(t *testing.T) {
	own := func(keys string) string { return "{name: own, images: [own], " + keys + "}" }
	rows := func(rows string) string { return own("releases: [" + rows + "]") }
	for text, want := range map[string]string{
		"{images: [own]}":                       "addons[0].name: it must be",
		"{name: <b>, images: [own]}":            "addons[0].name: it must be",
		"{name: own}":                           "addons[0].images: at least one",
		"{name: certmanager, extend: true}":     "addons[0].name: no built-in add-on is named certmanager",
		"{name: certmanager, disabled: true}":   "addons[0].name: no built-in",
		"{name: istio, images: [mesh/pilot]}":   "addons[0].extend: set it to true",
		"{name: own, images: [a, 'own:1.2']}":   "addons[0].images[1]: it must be an image with no tag",
		"{name: own, images: ['own@sha256:a']}": "addons[0].images[0]",
		"{name: own, images: ['']}":             "addons[0].images[0]",
		own("") + ", {name: OWN, images: [b]}":  "addons[1].name: own is also in addons[0]",
		own("") + ", {name: b, images: [own]}":  "addons[1].images: own is also in addons[0]",
		own("asOf: 01/02/2026"):                 "addons[0].asOf: it must be a date",
		own("newestMinor: 35"):                  "addons[0].newestMinor: it must be a minor",
		own("retired: false"):                   "addons[0].retired: it must be a sentence",
		own("source: 'https://a:hush@wiki/x'"):  "addons[0].source: it has a URL with a credential",

		rows("{supported: 1.30}"):                      "addons[0].releases[0].version: it must be",
		rows("{version: 1.4-1.2, supported: 1.30}"):    "addons[0].releases[0].version",
		rows("{version: 1.2.0-rc.1, supported: 1.30}"): "addons[0].releases[0].version",
		rows("{version: 1.2}"):                         "addons[0].releases[0].supported: give it or tested",
		rows("{version: 1.2, supported: 1.34-1.30}"):   "addons[0].releases[0].supported: it must be minors",
		rows("{version: 1.2, tested: 1.30.2}"):         "addons[0].releases[0].tested",
		rows("{version: 1.2, tested: 1.30, tag: x}"):   "addons[0].releases[0].tag",

		rows("{version: 1.2, tested: 1.30}, {version: v1.2, tested: 1.31}"):        "addons[0].releases[1].version: it overlaps releases[0]",
		rows("{version: 1.2-1.4, tested: 1.30}, {version: 1.4-1.6, tested: 1.31}"): "addons[0].releases[1].version: it overlaps releases[0]",
		"{name: flux, extend: true, releases: [{version: 2.10, tested: 1.36}]}":    "addons[0].releases[0].tag: either every release",

		strings.Repeat("{}, ", maxEntries+1):                                "addons: it has 201 entries, and the limit is 200",
		rows(strings.Repeat("{}, ", maxReleases+1)):                         "addons[0].releases: it has 201 entries",
		"{name: own, images: [" + strings.Repeat("a, ", maxImages+1) + "]}": "addons[0].images: it has 21 entries",
		own("retired: " + strings.Repeat("é", maxText+1)):                   "addons[0].retired: it is longer than the limit of 300",
	} {
		if _, err := Load(entries("[" + text + "]")); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}
