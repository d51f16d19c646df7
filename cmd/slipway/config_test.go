package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/config"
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

func configFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "slipway.yaml")
	testkit.Check(os.WriteFile(file, []byte(text), 0o600))
	return file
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
		strings.Repeat("#", config.MaxSize+1):                 "larger than the limit",
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "slipway.yaml")
		testkit.Check(os.WriteFile(file, []byte(text), 0o600))
		// No such port exists, so a config that was let through reaches nothing.
		slipway("serve", "--listen", "127.0.0.1:99999", "--data-dir", dir, "--config", file).fails(t, cause)
	}
	slipway("serve", "--listen", "127.0.0.1:99999", "--config", filepath.Join(t.TempDir(), "missing.yaml")).fails(t, "missing.yaml")
}
