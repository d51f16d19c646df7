package config

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

const groupsConfig = `catalog:
  - version: v1.34.1
    released: 2027-01-12
    groups:
      - {name: gpu, arch: amd64, images: {aws: ami-1}}
      - {arch: arm64, images: {aws: ami-2}}
      - {name: gpu, launchTemplateVersion: 7}
`

func TestACatalogsGroupsAsPeopleTypeThemReadTheSame(t *testing.T) {
	want := fleet.Catalog{{Version: fleet.Version{Major: 1, Minor: 34, Patch: 1}, Released: time.Date(2027, 1, 12, 0, 0, 0, 0, time.UTC), Groups: []fleet.CatalogGroup{
		{Name: "gpu", Arch: "amd64", Images: map[string]string{"aws": "ami-1"}}, {Arch: "arm64", Images: map[string]string{"aws": "ami-2"}}, {Name: "gpu", TemplateVersion: "7"},
	}}}
	for _, changes := range [][]string{{}, {"amd64", "X86_64", "arm64", `" aarch64"`, ": 7", `: " 07"`, "gpu", `"gpu "`, "aws", "AWS", "01-12", "01-12T01:00:00+01:00"}} {
		testkit.WantEqual(t, testkit.Must(configured(t, strings.NewReplacer(changes...).Replace(groupsConfig))).Rules.Catalog, want)
	}
}

func TestABadCatalogGroupIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"2027-01-12", "12.1.2027", `catalog[0].released: "12.1.2027" is not a date`},
		{"arch: arm64, ", "", "catalog[0].groups[1].name: give a name, an arch or both"},
		{"arm64", "graviton", `"graviton" is not a known architecture`},
		{", launchTemplateVersion: 7", "", "give images, a launchTemplateVersion or both"},
		{": 7", ": $Latest", "can change between two waves"},
		{": 7", ": 0", "a whole number from 1"},
		{": 7", ": 1.5", "a whole number from 1"},
		{"aws: ami-2", "amazon: ami-2", "catalog[0].groups[1].images"},
		{"arch: arm64", "name: GPU, arch: amd64", "groups[1]: it is never reached, since groups[0]"},
	} {
		wantRefused(t, strings.Replace(groupsConfig, c[0], c[1], 1), c[2])
	}
}

func TestTheMinorsThatACatalogSkipsAreNamed(t *testing.T) {
	catalog := testkit.Must(configured(t, "catalog: [{version: v1.36.0}, {version: v1.30.1}, {version: v1.32.1}, {version: v1.32.2}, {version: v1.37.0}]")).Rules.Catalog
	testkit.WantEqual(t, missingMinors(catalog), []string{"v1.31", "v1.33 to v1.35"})
}
