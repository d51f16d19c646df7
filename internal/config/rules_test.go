package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/addons"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/testkit"
)

// Nothing dials these: the tests here only read a config.
const (
	hookURL    = "https://127.0.0.1:1/services/T0/hush"
	hookSecret = "whsec_hushhushhushhushhushhushhushhush"
)

const rulesConfig = `externalUrl: https://slipway.example.com
maxRunningUpgrades: 20
catalog:
  - {version: v1.34.1, selector: region=eu, images: {aws: ami-1, vsphere: ubuntu}}
  - {version: v1.34.1}
  - {version: v1.34.2}
windows:
  - {name: nights, selector: env=prod, timeZone: Europe/Berlin, days: [sat, sun], start: "22:00", end: "04:00"}
  - {name: all day, timeZone: UTC, days: [wed], start: "00:00", end: "24:00"}
freezes:
  - {name: year end, timeZone: America/New_York, from: 2026-12-20, until: 2027-01-04}
approvalPolicies:
  - {selector: "env=prod,tier=1", approvals: 2, selfApproval: false, expiresAfter: 48h}
notifications:
  - {name: oncall, type: slack, urlFromEnv: SLACK_URL, events: [halted, failed]}
  - {name: audit, type: webhook, url: ` + hookURL + `, secret: ` + hookSecret + `}
`

func configFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "slipway.yaml")
	testkit.Check(os.WriteFile(file, []byte(text), 0o600))
	return file
}

// configured reads a config where each variable named *_URL or *_SECRET is set.
func configured(t *testing.T, text string) (Config, error) {
	return Read(configFile(t, text), func(name string) string {
		return map[string]string{"URL": hookURL + "\n", "SECRET": hookSecret}[name[strings.LastIndex(name, "_")+1:]]
	})
}

func TestRulesAsPeopleTypeThemReadTheSame(t *testing.T) {
	version := func(patch int) fleet.Version { return fleet.Version{Major: 1, Minor: 34, Patch: patch} }
	want := fleet.Rules{
		MaxRunning: 20,
		Addons:     testkit.Must(addons.Load(nil)),
		Catalog: fleet.Catalog{
			{Version: version(1), Selector: "region=eu", Images: map[string]string{"aws": "ami-1", "vsphere": "ubuntu"}}, {Version: version(1)}, {Version: version(2)},
		},
		Calendar: fleet.Calendar{
			Windows: []fleet.Window{
				{Name: "nights", Selector: "env=prod", Zone: testkit.Must(time.LoadLocation("Europe/Berlin")), Days: []time.Weekday{0, 6}, Start: 22 * time.Hour, End: 4 * time.Hour},
				{Name: "all day", Zone: time.UTC, Days: []time.Weekday{3}, End: 24 * time.Hour},
			},
			Freezes: []fleet.Freeze{{Name: "year end", From: time.Date(2026, 12, 20, 5, 0, 0, 0, time.UTC), Until: time.Date(2027, 1, 5, 5, 0, 0, 0, time.UTC)}},
		},
		Policies: []fleet.PolicyRule{{Selector: "env=prod,tier=1", Policy: fleet.Policy{Approvals: 2, NoSelf: true, Lifetime: 48 * time.Hour}}},
	}
	receivers := []notice.Receiver{
		{Name: "oncall", Kind: notice.Slack, EventTypes: []notice.EventType{notice.OnHalted, notice.OnFailed}}, {Name: "audit", Kind: notice.Webhook, EventTypes: notice.EventTypes},
	}
	for _, changes := range [][]string{
		{},
		{"\n", " \r\n", "v1.34", "1.34", `"22:00"`, "22:00", `"04:00"`, "4:00", "48h", "2d", "false", "no"},
		{"Europe/Berlin", `" europe/berlin "`, "America/New_York", "AMERICA/NEW YORK", "UTC", "utc", "[sat, sun]", "[Sunday, SAT, sat]", "aws:", "AWS:", "slack", "Slack", "halted", `" Halted"`},
		{`"env=prod,tier=1"`, "{tier: 1, env: prod}", "region=eu", `" region = eu "`, "year end", "year\u00a0 end"},
		{"2026-12-20", "2026-12-20T06:00:00+01:00", "2027-01-04", "2027-01-05 00:00"},
	} {
		s, err := configured(t, strings.NewReplacer(changes...).Replace(rulesConfig))
		if err != nil {
			t.Fatalf("%q: %v", changes, err)
		}
		diff := cmp.Diff(want, s.Rules, cmp.Transformer("name", (*time.Location).String))
		if diff += cmp.Diff(receivers, []notice.Receiver{s.Endpoints[0].Receiver, s.Endpoints[1].Receiver}); diff != "" {
			t.Errorf("%q (-want +got):\n%s", changes, diff)
		}
		if printed := fmt.Sprintf("%+v", s); strings.Contains(printed, "hush") {
			t.Errorf("a credential can be printed: %s", printed)
		}
	}
}

func TestWithoutAConfigTheCapHasItsDefault(t *testing.T) {
	if s, err := Read("", nil); err != nil || s.Rules.MaxRunning != fleet.DefaultMaxRunning {
		t.Errorf("got %+v and %v", s.Rules, err)
	}
}

func TestAFreezeKeepsItsLastDayWhereTheClocksSkipMidnight(t *testing.T) {
	s := testkit.Must(configured(t, "freezes: [{name: a, timeZone: America/Santiago, from: 2024-09-07, until: 2024-09-07}]"))
	if f := s.Rules.Calendar.Freezes[0]; f.Until.Sub(f.From) != 24*time.Hour {
		t.Errorf("it lasts from %s until %s", f.From, f.Until)
	}
}

func TestABadRuleNamesItsKeyOnOneLineAndRepeatsNoCredential(t *testing.T) {
	for _, c := range [][3]string{
		{"https://slipway", "slipway", "externalUrl: it must be"},
		{"https://slipway", "https://me:hush@slipway", "externalUrl: it must be"},
		{"Upgrades: 20", "Upgrades: 0", "maxRunningUpgrades: it must be a whole number from 1"},
		{"v1.34.2", "1.34", `catalog[2].version: "1.34" is not a full`},
		{"v1.34.2", "v1.34.1, selector: env=dev", "catalog[2]: it is never reached, since catalog[1]"},
		{"{version: v1.34.1}", "{version: v1.34.1, selector: {region: eu, env: dev}}", "catalog[1]: it is never reached, since catalog[0]"},
		{"aws:", "oci:", `catalog[0].images: "oci" is not a provider`},
		{"vsphere:", "AWS:", "catalog[0].images: aws is listed twice"},
		{"ami-1", `""`, "catalog[0].images.aws: the image is empty"},
		{"ami-1", `'a"b'`, "catalog[0].images.aws: the image"},
		{"region=eu", `"region=eu,region=us"`, "catalog[0].selector: no cluster can match"},
		{"region=eu", "!canary ", "catalog[0].selector: put a selector that starts with ! in quotes"},
		{"region=eu", "[a, b]", "catalog[0].selector: it must be text"},
		{"region=eu", `{region: "eu,us"}`, "catalog[0].selector: the label"},
		{"region=eu", "region in eu", "catalog[0].selector: the selector"},
		{"UTC", "Mars/Olympus", `windows[1].timeZone: "Mars/Olympus" is not a known time zone`},
		{"UTC", "Local", "windows[1].timeZone: \"Local\" would change"},
		{"timeZone: UTC, ", "", "windows[1].timeZone: a time zone is required"},
		{"timeZone: UTC", "timezone: UTC", `windows[1]: line 9: unknown key "timezone"`},
		{"[wed]", "[]", "windows[1].days: the window never opens"},
		{"[wed]", "[mon-fri]", `windows[1].days: "mon-fri" is not a day`},
		{"[wed]", "wed", "windows[1].days: line 9: expected a list"},
		{"04:00", "22:00", "windows[0].end: the window never opens"},
		{"04:00", "24:30", "windows[0].end: \"24:30\" is not a time"},
		{"22:00", "24:00", "windows[0].start: 24:00 can only be an end"},
		{"all day", "Nights", "windows[1].name: Nights is also the name of windows[0]"},
		{"name: year end, ", "", "freezes[0].name: a name is required"},
		{"New_York", "Gotham", "freezes[0].timeZone"},
		{"2027-01-04", "2026-12-19", "freezes[0].until: the freeze must end after it begins"},
		{"2026-12-20", "01/02/2026", "freezes[0].from: \"01/02/2026\" is not a date"},
		{"approvals: 2", "approvals: 1.5", "approvalPolicies[0].approvals: it must be a whole number"},
		{"false", "never", "approvalPolicies[0].selfApproval: line 13: expected true or false"},
		{"48h", "48", "approvalPolicies[0].expiresAfter: it must be a duration"},
		{"48h", "-1h", "approvalPolicies[0].expiresAfter"},
		{"approvalPolicies:\n", "approvalPolicies:\n" + strings.Repeat("  - {}\n", maxRules), "approvalPolicies: it has 201 entries"},
		{"halted", "test", `notifications[0].events: "test" is not a kind of event`},
		{"[halted, failed]", "[]", "notifications[0].events: the list is empty"},
		{"type: slack, ", "", "notifications[0].type: a type is required"},
		{"type: slack", "type: " + hookURL, "notifications[0].type"},
		{"type: slack", "type: " + hookSecret, "notifications[0].type"},
		{"type: webhook", "type: slack", "notifications[1].secret: only the type webhook"},
		{"name: audit", "name: oncall", "notifications[1].name: oncall is also"},
		{"name: audit", "name: " + hookURL, "notifications[1].name"},
		{"SLACK_URL", "MISSING", "notifications[0].urlFromEnv: the environment variable MISSING is not set"},
		{"SLACK_URL", "hush", "notifications[0].urlFromEnv"},
		{"SLACK_URL", "SLACK_URL, url: " + hookURL, "notifications[0].url: give exactly one"},
		{"https://127.0.0.1", "http://hush.invalid", "notifications[1].url: it must start with https://"},
		{":1/", ":hush/", "notifications[1].url: it must be a whole URL"},
		{":1/", ":99999/", "notifications[1].url: its port"},
		{", secret: " + hookSecret, "", "notifications[1].secret: give exactly one"},
		{hookSecret, "hush", "notifications[1].secret: it must be whsec_"},
		{"secret: whsec_", "secret:", `notifications[1]: line 16: unknown key "secret:"`},
		{"notifications:\n", "notifications:\n  - hush\n", "notifications[0]: line 15: expected a set of keys"},
	} {
		_, err := configured(t, strings.Replace(rulesConfig, c[0], c[1], 1))
		if got := fmt.Sprint(err); !strings.Contains(got, c[2]) || strings.Contains(got, "hush") || strings.Contains(got, "\n") {
			t.Errorf("with %.40q: got %q, want %q", c[1], got, c[2])
		}
	}
}
