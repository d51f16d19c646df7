package config

import (
	"os"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func live(t *testing.T, text string) *Live {
	path, getenv := configFile(t, text), func(string) string { return hookURL }
	return NewLive(path, getenv, testkit.Must(Read(path, getenv)))
}

func reload(t *testing.T, l *Live, text string, want fleet.ConfigChange) {
	t.Helper()
	change, apply, err := l.Parse(text)
	testkit.Check(err)
	testkit.WantEqual(t, change, want)
	apply()
}

func TestAChangeNamesItsKeysAndIgnoresHowTheyAreWritten(t *testing.T) {
	const releases = "releases: [{version: 1.40, endOfSupport: 2028-10-28}]\n"
	l := live(t, rulesConfig+releases)
	reload(t, l, "\ufeff# edited\n"+releases+"checks: []\n"+strings.NewReplacer(
		"\n", "\r\n", "name: nights, selector: env=prod", `selector: "env=prod", name: nights`).Replace(rulesConfig), fleet.ConfigChange{})

	edited := strings.NewReplacer("v1.34.2", "v1.34.3", "maxRunningUpgrades: 20\n", "", "slipway.example", "other.example").Replace(rulesConfig) + checksConfig
	reload(t, l, edited, fleet.ConfigChange{
		Added: []string{"checks"}, Changed: []string{"catalog"}, Removed: []string{"maxRunningUpgrades"}, NeedsRestart: []string{"externalUrl", "releases"},
	})
	if got := l.Current(); len(got.Rules.Checks) != 3 || got.Rules.MaxRunning != fleet.DefaultMaxRunning || got.ExternalURL != "https://slipway.example.com" {
		t.Errorf("in force: %+v", got)
	}
	reload(t, l, strings.Replace(edited, "other.example", "slipway.example", 1)+releases, fleet.ConfigChange{})
}

func TestAnEmptyFileRemovesNothing(t *testing.T) {
	l := live(t, checksConfig)
	for _, text := range []string{"", "\ufeff\r\n", "# The config of Slipway\n---\n"} {
		if _, _, err := l.Parse(text); err == nil || !strings.Contains(err.Error(), "it has no keys") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	reload(t, l, "{}", fleet.ConfigChange{Removed: []string{"checks"}})
	reload(t, live(t, ""), "# nothing yet", fleet.ConfigChange{})
}

func TestANewCertificateInACAFileChangesTheChecks(t *testing.T) {
	caFile, renewed := configFile(t, certificate()), certificate()
	text := "checks: [{name: shop, type: http, url: 'https://example.com', caFile: '" + caFile + "'}]"
	l := live(t, text)
	testkit.Check(os.WriteFile(caFile, []byte("\ufeff"+renewed), 0o600))
	reload(t, l, text, fleet.ConfigChange{Changed: []string{"checks"}})
	testkit.WantEqual(t, l.Current().Rules.Checks[0].CA, renewed)
}

func TestARefusalQuotesNoURL(t *testing.T) {
	if _, _, err := live(t, "").Parse("maxRunningUpgrades: " + hookURL); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyARegularFileIsReadAgain(t *testing.T) {
	if NewLive("", nil, Config{}) != nil || NewLive(os.DevNull, nil, Config{}) != nil {
		t.Error("it would be polled")
	}
	l := live(t, "")
	testkit.Check(os.Remove(l.Path()))
	testkit.Check(os.Symlink(os.DevNull, l.Path()))
	if _, err := l.Read(); err == nil {
		t.Error("a device was read")
	}
}
