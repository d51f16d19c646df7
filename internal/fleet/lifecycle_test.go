package fleet_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestSupportIsWarnedOfFromNinetyDaysBeforeItsEnd(t *testing.T) {
	const notice = 90 * 24 * time.Hour
	l := fleet.Lifecycle{Releases: []fleet.Release{{Series: "v1.33", End: noon}}}
	for _, c := range []struct {
		version string
		before  time.Duration
		state   fleet.SupportState
		warning string
	}{
		{"v1.33.5", notice + 1, fleet.Supported, ""},
		{"v1.33.5", notice, fleet.SupportEnding, "upstream support for Kubernetes v1.33 ends on 2026-03-02"},
		{"v1.33.5+k3s1", 1, fleet.SupportEnding, "upstream support for Kubernetes v1.33 ends on 2026-03-02"},
		{"v1.33.5", 0, fleet.SupportEnded, "upstream support for Kubernetes v1.33 ended on 2026-03-02"},
		{"v1.33.5-eks-113cf36", 0, fleet.SupportUnknown, ""},
		{"v1.34.1", 0, fleet.SupportUnknown, ""},
		{"", 0, fleet.SupportUnknown, ""},
	} {
		now, warning := noon.Add(-c.before), ""
		for _, f := range l.Findings(fleet.Cluster{Version: c.version, Drivers: drivers}, now) {
			warning += strings.TrimPrefix(f.Message, "Health Check: ")
		}
		if state := l.SupportOf(fleet.Cluster{Version: c.version, Drivers: drivers}, now).State; state != c.state || warning != c.warning {
			t.Errorf("%q, %s before the end, is %s with the warning %q", c.version, c.before, state, warning)
		}
	}
}

func TestAnUpgradeRemovesOnlyTheAPIsOfTheMinorsThatItEnters(t *testing.T) {
	in := func(minor int) fleet.Version { return fleet.Version{Major: 1, Minor: minor} }
	l := fleet.Lifecycle{Removals: []fleet.Removal{{In: in(31)}, {In: in(32)}, {In: in(33)}}}
	testkit.WantEqual(t, l.Removed(in(31), in(32)), []fleet.Removal{{In: in(32)}})
}
