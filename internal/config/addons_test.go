package config

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

const addonsConfig = `addons:
  - {name: own, images: [platform/own], asOf: 2026-12-01, newestMinor: 1.40, releases: [{version: 1.10, supported: 1.30}]}
  - {name: istio, extend: true, releases: [{version: 1.26, supported: 1.29-1.35}]}
  - {name: keda, disabled: true}
`

func TestUnquotedVersionsOfAnAddonKeepTheirZeros(t *testing.T) {
	c := testkit.Must(configured(t, addonsConfig))
	own := c.Rules.Addons.Find("own")
	testkit.WantEqual(t, fmt.Sprintln(own.NewestMinor, own.Releases[0].Name(), own.Releases[0].Supported), "40 1.10 v1.30\n")
	testkit.WantEqual(t, addonSummary(c.Rules.Addons), "14 known; istio changed; own added (platform/own); keda disabled")
}

func TestAddonsReloadAndABadEntryChangesNothing(t *testing.T) {
	l := live(t, "{}")
	builtIn := l.Current().Rules.Addons.Digest()
	testkit.WantEqual(t, testkit.Must(Read("", nil)).Rules.Addons.Digest(), builtIn)

	reload(t, l, addonsConfig, fleet.ConfigChange{Added: []string{"addons"}})
	added := l.Current().Rules.Addons.Digest()
	for typo, want := range map[string]string{"suported: 1.30": `addons[0].releases[0]: line 2: unknown key "suported"`, "supported: 30": "addons[0].releases[0].supported: it must be"} {
		if _, _, err := l.Parse(strings.Replace(addonsConfig, "supported: 1.30", typo, 1)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v", typo, err)
		}
	}
	reload(t, l, strings.Replace(addonsConfig, "1.30", "1.3", 1), fleet.ConfigChange{Changed: []string{"addons"}})
	if changed := l.Current().Rules.Addons.Digest(); added == builtIn || changed == added {
		t.Errorf("the digests are %s, %s and %s", builtIn, added, changed)
	}
	reload(t, l, "{}", fleet.ConfigChange{Removed: []string{"addons"}})
	testkit.WantEqual(t, l.Current().Rules.Addons.Digest(), builtIn)
}
