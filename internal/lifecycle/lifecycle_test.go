package lifecycle

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/eksa"
	"slipway/internal/fault"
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

func TestTheDataFilesHaveNoUnknownKey(t *testing.T) {
	for _, file := range [][]byte{builtIn, builtInFlags} {
		decoder := yaml.NewDecoder(bytes.NewReader(file))
		decoder.KnownFields(true)
		if err := decoder.Decode(&File{}); err != nil {
			t.Error(err)
		}
	}
}

func TestFlagsAndClusterAPIAreKnownForEveryBuiltInReleaseSince130(t *testing.T) {
	l := testkit.Must(Load(File{}))
	newest, _, _ := fleet.ParseTarget(l.Releases[len(l.Releases)-1].Series)
	if _, unknown := l.RemovedFlags(minor(28), minor(newest.Minor+1)); !slices.Equal(unknown, []string{"v1.29", minor(newest.Minor + 1).Series()}) {
		t.Errorf("the flags of %v are unknown", unknown)
	}
	if last := l.ClusterAPI[len(l.ClusterAPI)-1]; !last.Supports(newest) {
		t.Errorf("no Cluster API supports %s", newest.Series())
	}
}

func TestAPatchOfClusterAPIWidensOnlyItsOwnRelease(t *testing.T) {
	l := testkit.Must(load(`clusterApiReleases: [{version: v1.12.5, oldest: 1.30, newest: 1.90}]`))
	for installed, want := range map[string]int{"v1.12.0": 34, "v1.12.4": 35, "v1.12.7": 90, "v1.12.20": 36, "v1.13.0-rc.1": 35, "v1.90.0": 0} {
		if r, found := l.ClusterAPIRange(testkit.Must(fleet.ParseVersion(installed))); r.Newest.Minor != want || found != (want > 0) {
			t.Errorf("%s supports up to %s, want 1.%d", installed, r.Newest.Series(), want)
		}
	}
}

func TestTheConfigAddsAndReplacesFlagsByComponent(t *testing.T) {
	l := testkit.Must(load(`removedFlags: [{removedIn: 1.90, component: " Kubelet", flags: [--cloud-config], featureGates: [Widgets]}]`))
	want := []fleet.RemovedFlag{{In: minor(90), Component: fleet.Kubelet, Name: "cloud-config"}, {In: minor(90), Component: fleet.Kubelet, Name: "Widgets", Gate: true}}
	if got, unknown := l.RemovedFlags(minor(89), minor(90)); !slices.Equal(got, want) || unknown != nil {
		t.Errorf("got %v and %v, want %v", got, unknown, want)
	}
	before, _ := l.RemovedFlags(minor(29), minor(89))
	before = slices.DeleteFunc(before, func(f fleet.RemovedFlag) bool { return f.Name != "cloud-config" })
	if len(before) != 1 || before[0].Component != fleet.APIServer {
		t.Errorf("got %v", before)
	}
}

func TestAnEKSAnywhereClusterGoesByItsOwnCalendar(t *testing.T) {
	l := testkit.Must(load(`eksAnywhereReleases: [{version: 1.90, endOfStandardSupport: 2045-03-04}]`))
	driver := eksa.NewDriver()
	driver.Lifecycle = l
	for _, c := range []struct {
		version, day string
		state        fleet.SupportState
		warning      string
	}{
		{"v1.34.1-eks-036c24b", "2026-10-01", fleet.Supported, ""},
		{"v1.34.1-eks-036c24b", "2026-11-01", fleet.SupportEnding, "standard support for Kubernetes v1.34 ends on 2026-12-31"},
		{"v1.34.1", "2027-01-01", fleet.SupportExtended, "extended support, which needs a license and ends on 2027-12-31"},
		{"v1.34.1-eks-036c24b", "2028-01-01", fleet.SupportEnded, "EKS Anywhere's support for Kubernetes v1.34 ended on 2027-12-31"},
		{"v1.90.1-eks-036c24b", "2046-01-01", fleet.SupportEnded, "ended on 2045-03-04"},
		{"v1.89.1-eks-036c24b", "2046-01-01", fleet.SupportUnknown, ""},
	} {
		cluster, now := fleet.Cluster{Kind: eksa.Kind, Version: c.version, Drivers: fleet.Drivers{driver}}, testkit.Must(time.Parse(time.DateOnly, c.day))
		var warning string
		for _, f := range l.Findings(cluster, now) {
			warning += f.Message
		}
		if state := l.SupportOf(cluster, now).State; state != c.state || !strings.HasSuffix(warning, c.warning) || c.warning == "" && warning != "" {
			t.Errorf("%s on %s is %s, with the warning %q", c.version, c.day, state, warning)
		}
	}
}

func TestTheConfigAddsAndReplacesReleases(t *testing.T) {
	l := testkit.Must(load(`releases: [{version: 1.30, endOfSupport: 2030-01-02}, {version: v1.90, endOfSupport: "2045-03-04"}]`))
	for version, want := range map[string]string{"v1.30.1": "2030-01-02", "v1.90.0": "2045-03-04", "v1.31.0": "2025-11-11"} {
		if got := l.SupportOf(fleet.Cluster{Version: version}, time.Time{}).End.Format(time.DateOnly); got != want {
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
		`releases: [{version: 1.34.1, endOfSupport: 2030-01-02}]`:                                           `entry 1 of releases: version is "1.34.1", and must be a minor`,
		`releases: [{version: 1.34, endOfSupport: 2030-01-02}, {}]`:                                         `entry 2 of releases: version is ""`,
		`releases: [{version: 1.34, endOfSupport: 2030-02-30}]`:                                             `endOfSupport is "2030-02-30"`,
		`removedApis: [{removedIn: soon, apiVersion: a/v1, resources: [b]}]`:                                `entry 1 of removedApis: removedIn is "soon"`,
		`removedApis: [{removedIn: 1.40, apiVersion: batch, resources: [b]}]`:                               `apiVersion is "batch"`,
		`removedApis: [{removedIn: 1.40, apiVersion: a/v1}]`:                                                `resources must name`,
		`removedApis: [{removedIn: 1.40, apiVersion: a/v1, resources: [CronJob]}]`:                          `"CronJob" must be plural`,
		`removedApis: [{removedIn: 1.40, apiVersion: a/v1, resources: [b], successor: a}]`:                  `successor is "a"`,
		`removedApis: [{removedIn: 1.40, apiVersion: v1, resources: [b], successor: "v1"}]`:                 `its own successor`,
		`removedFlags: [{removedIn: 1.40, component: kubelet}]`:                                             `entry 1 of removedFlags: flags or featureGates must name`,
		`removedFlags: [{removedIn: 1.40, flags: [a]}]`:                                                     `component is "", and must be one of`,
		`removedFlags: [{removedIn: 1.40, component: kubelet, flags: [a=b]}]`:                               `"a=b" must be a name without a value`,
		`removedFlags: [{removedIn: 1.40, featureGates: [A=true]}]`:                                         `"A=true" must be a name without a value`,
		`clusterApiReleases: [{version: new, oldest: 1.30, newest: 1.40}]`:                                  `version is "new"`,
		`clusterApiReleases: [{version: v1.20.0, oldest: 1.41, newest: 1.40}]`:                              `after newest`,
		`eksAnywhereReleases: [{version: 1.40, endOfStandardSupport: 2030-01-02, endOfExtendedSupport: x}]`: `endOfExtendedSupport is "x"`,
	} {
		if _, err := load(config); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
}
