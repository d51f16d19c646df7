package lifecycle

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func load(config string) (fleet.Lifecycle, error) {
	var extra File
	testkit.Check(yaml.Unmarshal([]byte(config), &extra))
	return Load(extra)
}

func minor(n int) fleet.Version { return fleet.Version{Major: 1, Minor: n} }

func TestTheBuiltInReleasesHaveNoGapAndEndInOrder(t *testing.T) {
	releases := testkit.Must(Load(File{})).Releases
	for i, r := range releases {
		if r.Series != minor(25+i).Series() || i > 0 && !r.End.After(releases[i-1].End) {
			t.Errorf("release %d is %v", i, r)
		}
	}
}

func TestTheDataFileHasNoUnknownKey(t *testing.T) {
	decoder := yaml.NewDecoder(bytes.NewReader(builtIn))
	decoder.KnownFields(true)
	if err := decoder.Decode(&File{}); err != nil {
		t.Error(err)
	}
}

func TestTheConfigAddsAndReplacesReleases(t *testing.T) {
	l := testkit.Must(load(`releases: [{version: 1.30, endOfSupport: 2030-01-02}, {version: v1.90, endOfSupport: "2045-03-04"}]`))
	for version, want := range map[string]string{"v1.30.1": "2030-01-02", "v1.90.0": "2045-03-04", "v1.31.0": "2025-11-11"} {
		if got := l.Support(version, time.Time{}).End.Format(time.DateOnly); got != want {
			t.Errorf("%s ends on %s, want %s", version, got, want)
		}
	}
}

func TestTheConfigAddsAndReplacesRemovalsByResource(t *testing.T) {
	const flow = "flowcontrol.apiserver.k8s.io"
	l := testkit.Must(load(`removedApis:
- {removedIn: 1.90, apiVersion: ` + flow + `/v1beta3, resources: [flowschemas]}
- {removedIn: v1.32, apiVersion: v1, resources: [widgets], successor: example.com/v2}`))
	want := []fleet.Removal{
		{In: minor(32), Group: flow, Version: "v1beta3", Resource: "prioritylevelconfigurations", Successor: flow + "/v1"},
		{In: minor(32), Version: "v1", Resource: "widgets", Successor: "example.com/v2"},
	}
	if got := l.Removed(minor(31), minor(32)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := l.Removed(minor(89), minor(90)); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestABadEntryIsNamed(t *testing.T) {
	for config, want := range map[string]string{
		`releases: [{version: 1.34.1, endOfSupport: 2030-01-02}]`:                           `entry 1 of releases: version is "1.34.1", and must be a minor`,
		`releases: [{version: 1.34, endOfSupport: 2030-01-02}, {}]`:                         `entry 2 of releases: version is ""`,
		`releases: [{version: 1.34, endOfSupport: 2030-02-30}]`:                             `endOfSupport is "2030-02-30"`,
		`removedApis: [{removedIn: soon, apiVersion: a/v1, resources: [b]}]`:                `entry 1 of removedApis: removedIn is "soon"`,
		`removedApis: [{removedIn: 1.40, apiVersion: batch, resources: [b]}]`:               `apiVersion is "batch"`,
		`removedApis: [{removedIn: 1.40, apiVersion: a/v1}]`:                                `resources must name`,
		`removedApis: [{removedIn: 1.40, apiVersion: a/v1, resources: [CronJob]}]`:          `"CronJob" must be plural`,
		`removedApis: [{removedIn: 1.40, apiVersion: a/v1, resources: [b], successor: a}]`:  `successor is "a"`,
		`removedApis: [{removedIn: 1.40, apiVersion: v1, resources: [b], successor: "v1"}]`: `its own successor`,
	} {
		if _, err := load(config); fleet.CodeOf(err) != fleet.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
}
