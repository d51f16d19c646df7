package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"slipway/internal/addons"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// installed reads an add-on as in "istio 1.18.2", which may be followed by the distribution that moves it.
func installed(text string) fleet.InstalledAddon {
	words := append(strings.Fields(text), "", "")
	return fleet.InstalledAddon{Name: words[0], Version: words[1], MovedBy: words[2], Kind: "Deployment", Workload: "ops/" + words[0]}
}

func checkAddons(scan fleet.AddonScan, from, to int) []fleet.Result {
	return testkit.Must(addons.Load(nil)).Check(scan.After(fleet.AddonScan{}), from, to)
}

func scanWith(all ...string) (scan fleet.AddonScan) {
	for _, text := range all {
		scan.Addons = append(scan.Addons, installed(text))
	}
	return scan
}

func TestAnAddonIsHeldToWhatItsProjectStates(t *testing.T) {
	const retired = "warning: ingress-nginx is retired"
	for _, c := range []struct {
		name, addon string
		from, to    int
		want        []string // the start of each result
	}{
		{"an old cert-manager blocks", "cert-manager 1.12.3", 34, 35, []string{"blocker: cert-manager 1.12 does not support v1.35: it supports v1.22 to v1.32 (move to 1.19)"}},
		{"an old Istio blocks", "istio 1.18.2", 34, 35, []string{"blocker: istio 1.18 does not support v1.35: it supports v1.24 to v1.27 (move to 1.29)"}},
		{"the last minor of a range passes", "istio 1.29.0", 34, 35, []string{"pass: v1.35 is within the stated range of 1 add-on"}},
		{"an open range passes", "metrics-server 0.6.4", 35, 36, []string{"pass"}},
		{"a tag with no patch is its series", "istio 1.18", 34, 35, []string{"blocker"}},
		{"a release that is too new blocks", "istio 1.30.1", 30, 31, []string{"blocker: istio 1.30 does not support v1.31: it supports v1.32 to v1.36 (move to 1.28)"}},
		{"supported but untested warns", "cert-manager 1.17.2", 32, 33, []string{"warning: cert-manager 1.17 is not tested on v1.33, only on v1.29 to v1.32 (move to 1.18)"}},
		{"a project that only tests never blocks", "argo-cd 2.6.0", 34, 35, []string{"warning: argo-cd 2.6 is not tested on v1.35, only on v1.22 to v1.24 (move to 3.3)"}},
		{"no release has both minors", "cluster-autoscaler 1.33.1", 33, 34, []string{"warning: cluster-autoscaler 1.33 is not tested on v1.34, only on v1.33 (move to 1.34 together with the control plane"}},
		{"one release spans several hops", "istio 1.24.0", 31, 35, []string{"blocker: istio 1.24 does not support v1.35: it supports v1.28 to v1.31 (move to 1.29)"}},
		{"no release spans the hops", "istio 1.18.2", 27, 35, []string{"blocker: istio 1.18 does not support v1.35: it supports v1.24 to v1.27 (move it in steps with the cluster, and reach 1.29 before v1.35)"}},
		{"within one minor nothing blocks", "istio 1.18.2", 34, 34, []string{"warning: istio 1.18 does not support v1.34"}},
		{"a patch range beats its series", "karpenter 1.0.4", 30, 31, []string{"blocker: karpenter 1.0.4 does not support v1.31: it supports v1.25 to v1.30 (move to 1.0.5)"}},
		{"a later patch has its series' range", "karpenter 1.0.5", 30, 31, []string{"pass"}},
		{"the fix skips early patches that do not fit", "cilium 1.18.2", 34, 35, []string{"warning: cilium 1.18 is not tested on v1.35, only on v1.30 to v1.33 (move to 1.19.2)"}},
		{"an unknown version is no pass", "istio", 34, 35, []string{"could-not-check: The version of istio is unknown"}},
		{"an unknown release is no pass", "istio 1.99.0", 34, 35, []string{"could-not-check: Slipway does not know which minors istio 1.99.0 supports"}},
		{"a patch that the source skips is no pass", "ingress-nginx 1.9.2", 27, 28, []string{"could-not-check", retired}},
		{"an open range ends with its source", "metrics-server 0.9.0", 36, 37, []string{"could-not-check: Slipway's source for metrics-server 0.9 does not cover v1.37"}},
		{"a range that ends with its source does not block", "cert-manager 1.21.0", 36, 37, []string{"could-not-check"}},
		{"a range that ended before its source stays ended", "cert-manager 1.12.3", 36, 37, []string{"blocker: cert-manager 1.12 does not support v1.37: it supports v1.22 to v1.32 (look for a release for v1.37"}},
		{"the fix never names a minor that the source lacks", "external-dns 0.17.0", 36, 37, []string{"blocker: external-dns 0.17 does not support v1.37: it supports v1.19 to v1.32 (look for"}},
		{"a retired project warns", "ingress-nginx 1.15.1", 34, 35, []string{retired}},
		{"a retired project with no release left", "ingress-nginx 1.14.0", 35, 36, []string{"blocker: ingress-nginx 1.14 does not support v1.36: it supports v1.30 to v1.34 (replace it)", retired}},
		{"a bundled build warns", "ingress-nginx 1.12.4 RKE2", 32, 33, []string{"warning: ingress-nginx 1.12 is unsupported on v1.33, but RKE2 upgrades it with the cluster", retired}},
		{"a bundled build of an unknown release is no pass", "metrics-server 0.99.0 k3s", 32, 33, []string{"could-not-check"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, r := range checkAddons(scanWith(c.addon), c.from, c.to) {
				got = append(got, fmt.Sprintf("%s: %s (%s)", r.Outcome, r.Message, r.Fix))
			}
			if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func outcomesOf(results []fleet.Result) (outcomes []fleet.Outcome) {
	for _, r := range results {
		outcomes = append(outcomes, r.Outcome)
	}
	return outcomes
}

func TestABundledBuildDoesNotExcuseAnotherOfTheSameVersion(t *testing.T) {
	results := checkAddons(scanWith("external-dns 0.17.0 EKS", "external-dns 0.17.0"), 32, 33)
	testkit.WantEqual(t, outcomesOf(results), []fleet.Outcome{fleet.Blocker, fleet.Warn})
}

func TestAGapInTheScanIsNoPass(t *testing.T) {
	testkit.WantEqual(t, outcomesOf(checkAddons(fleet.AddonScan{}, 34, 35)), []fleet.Outcome{fleet.Pass})
	testkit.WantEqual(t, outcomesOf(checkAddons(fleet.AddonScan{Gaps: []fleet.ScanGap{{Kind: "Deployment"}}}, 34, 35)), []fleet.Outcome{fleet.Unchecked})
}

func TestAnOverrideOfAnAddonCoversItsPatchesAndNoOtherSeries(t *testing.T) {
	key := func(addon string) string { return checkAddons(scanWith(addon), 34, 35)[0].Keys[0] }
	if key("istio 1.18.2") != key("istio 1.18.7") || key("istio 1.18.2") == key("istio 1.19.0") {
		t.Error("the key must follow the series")
	}
}

func TestAnOldReleaseIsNoBetterOffThanTheNewestOnAMinorThatNoSourceCovers(t *testing.T) {
	tested := func(minor, oldest, newest int) fleet.AddonRelease {
		first := fleet.Version{Major: 2, Minor: minor}
		return fleet.AddonRelease{First: first, Last: fleet.Version{Major: 2, Minor: minor, Patch: fleet.AnyPatch}, Tested: fleet.MinorRange{Oldest: oldest, Newest: newest}}
	}
	a := fleet.Addon{NewestMinor: 36, Releases: []fleet.AddonRelease{tested(6, 22, 24), tested(9, 33, 36)}}
	testkit.WantEqual(t, []fleet.Compatibility{a.On("2.6.0", 36), a.On("2.6.0", 37), a.On("2.9.0", 37)}, []fleet.Compatibility{fleet.AddonUntested, fleet.AddonUnknown, fleet.AddonUnknown})
}
