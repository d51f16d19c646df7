package fleet_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestATargetIsAFullVersionOrAMinorAlone(t *testing.T) {
	for text, want := range map[string]string{"1.34": "v1.34", "v1.30": "v1.30", "1.34.0": "v1.34.0", "1.34.1+k3s1": "v1.34.1+k3s1", "1.34.1-rc": "v1.34.1-rc"} {
		v, anyPatch, err := fleet.ParseTarget(" " + text + "\n")
		got := v.String()
		if anyPatch {
			got = v.Series()
		}
		if err != nil || got != want {
			t.Errorf("%q: got %s, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "1", "1.34.", "1.34+", "1.34.x"} {
		_, _, err := fleet.ParseTarget(text)
		testkit.WantError(t, err, fault.Invalid, "not a full Kubernetes version")
	}
}

func TestASpecReachesItsOwnVersionAndItsMinor(t *testing.T) {
	for target, want := range map[string]bool{"v1.34.1-eks-1-34-9": true, "v1.34": true, "v1.34.1": false, "v1.3": false} {
		testkit.WantEqual(t, fleet.MatchesTarget("v1.34.1-eks-1-34-9", target), want)
	}
}

func TestOptionsAreReadAsPeopleTypeThem(t *testing.T) {
	got, err := parseOptions(fleet.Options{Order: []string{" b", "", "a\n"}, EtcdVersion: " v3.5.21 ", EtcdReleaseURL: " https://etcd.invalid/a.tgz "})
	testkit.WantEqual(t, err, nil)
	testkit.WantEqual(t, got, fleet.Options{Order: []string{"b", "a"}, EtcdVersion: "3.5.21", EtcdReleaseURL: "https://etcd.invalid/a.tgz"})
}

func TestTemplatesAreReadAsPeopleTypeThem(t *testing.T) {
	group := " GPU"
	got, err := parseOptions(fleet.Options{ControlPlaneTemplate: " Mine\r\n", WorkerTemplates: map[string]string{group: "gpu.1 ", "blank": " "}})
	testkit.WantEqual(t, err, nil)
	testkit.WantEqual(t, got, fleet.Options{ControlPlaneTemplate: "mine", WorkerTemplates: map[string]string{"gpu": "gpu.1"}})
}

func TestOptionsThatCannotBeUsedAreRefusedWithTheCause(t *testing.T) {
	for cause, typed := range map[string]fleet.Options{
		"more groups than the limit":      {Order: make([]string, 1001)},
		"not a full version of etcd":      {EtcdVersion: "3.5"},
		"with no kind or namespace":       {WorkerTemplates: map[string]string{"a": "default/mine"}},
		"needs the version that it holds": {EtcdReleaseURL: "https://etcd.invalid"},
		"must be one line":                {EtcdVersion: "3.5.21", EtcdReleaseURL: "a\nb"},
	} {
		_, err := parseOptions(typed)
		testkit.WantError(t, err, fault.Invalid, cause)
	}
}
