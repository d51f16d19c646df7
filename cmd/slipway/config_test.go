package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/lifecycle"
	"slipway/internal/testkit"
)

const cleanConfig = `aws:
  owner: platform
  regions: [eu-west-1]
  interval: 30s
  accounts:
    - name: prod
      roleArn: arn:aws:iam::222222222222:role/slipway
      externalId: 0123
      regions: [us-east-1]
utilities: [ingress]
`

func TestAConfigAsPeopleSaveItReadsTheSame(t *testing.T) {
	want := config{Utilities: []string{"ingress"}, AWS: &awsConfig{
		Owner: "platform", Regions: []string{"eu-west-1"}, Interval: 30 * time.Second,
		Accounts: []accountConfig{{Name: "prod", RoleARN: "arn:aws:iam::222222222222:role/slipway", ExternalID: "0123", Regions: []string{"us-east-1"}}},
	}}
	for _, text := range []string{
		cleanConfig,
		"\ufeff" + strings.ReplaceAll(cleanConfig, "\n", " \r\n"),
		"---\n" + cleanConfig + "---\n",
		strings.NewReplacer("eu-west-1", `" EU-West-1"`, "prod", "Prod", "ingress", "Ingress").Replace(cleanConfig),
	} {
		got, err := parseConfig(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestTheConfigExtendsWhatIsKnownOfReleases(t *testing.T) {
	got := testkit.Must(parseConfig(strings.NewReader(`
releases: [{version: 1.40, endOfSupport: 2028-10-28}]
removedApis: [{removedIn: 1.40, apiVersion: example.com/v1beta1, resources: [widgets], successor: example.com/v1}]`)))
	want := lifecycle.File{
		Releases:    []lifecycle.Release{{Version: "1.40", EndOfSupport: "2028-10-28"}},
		RemovedAPIs: []lifecycle.RemovedAPI{{RemovedIn: "1.40", APIVersion: "example.com/v1beta1", Resources: []string{"widgets"}, Successor: "example.com/v1"}},
	}
	if diff := cmp.Diff(want, got.File); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnEmptyListInTheConfigIsNotTheDefault(t *testing.T) {
	none := testkit.Must(parseConfig(strings.NewReader("utilities: []\naws: {regions: []}")))
	unset := testkit.Must(parseConfig(strings.NewReader("# nothing yet")))
	if none.Utilities == nil || none.AWS.Regions == nil || unset.Utilities != nil || unset.AWS != nil {
		t.Errorf("got %+v and %+v", none, unset)
	}
}

func TestABadConfigStopsTheServerAndNamesTheCause(t *testing.T) {
	t.Parallel()
	change := func(from, to string) string { return strings.Replace(cleanConfig, from, to, 1) }
	for text, cause := range map[string]string{
		change("roleArn", "role"):                             `line 7: unknown key "role"`,
		change("[eu-west-1]", "eu-west-1"):                    "line 3: expected a list",
		change("30s", "30"):                                   "line 4: expected a duration",
		change("interval: 30s", "extendedSupportRate: .nan"):  "aws.extendedSupportRate must be between",
		change("interval: 30s", "extendedSupportRate: $0.50"): "expected a number such as 0.5",
		change("30s", "-1s"):                                  "aws.interval must be at least 1s",
		change("eu-west-1", "europe"):                         `aws.regions: "europe" is not an AWS region`,
		change("[eu-west-1]", "[eu-west-1, EU-west-1]"):       "eu-west-1 is listed twice",
		change("  owner", "\towner"):                          "not tabs",
		change("prod", "Default"):                             "the name default is taken",
		change("name: prod", `name: ""`):                      "account 1 of aws.accounts: name is required",
		change(":role/", ":user/"):                            "roleArn must be",
		change("platform", "None"):                            "aws.owner",
		change("ingress", "a/b"):                              `the utility "a/b"`,
		cleanConfig + "---\naws: {}":                          "more than one YAML document",
		"releases: [{version: 1.40, endOfSupport: soon}]":     "entry 1 of releases: endOfSupport",
		"removedApis: [{removedIn: 1.40}]":                    "entry 1 of removedApis: apiVersion",
		"releases: [{end: 2030-01-01}]":                       `unknown key "end"`,
		"aws: [":                                              "line 1",
		strings.Repeat("#", maxConfig+1):                      "larger than the limit",
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "slipway.yaml")
		testkit.Check(os.WriteFile(file, []byte(text), 0o600))
		// No such port exists, so a config that was let through reaches nothing.
		slipway("serve", "--listen", "127.0.0.1:99999", "--data-dir", dir, "--config", file).fails(t, cause)
	}
	slipway("serve", "--listen", "127.0.0.1:99999", "--config", filepath.Join(t.TempDir(), "missing.yaml")).fails(t, "missing.yaml")
}
