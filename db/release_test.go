package db

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/fleet"
)

// Each file in testdata/releases is a dump of what a release stored. None is ever edited.
func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	dumps, err := filepath.Glob("testdata/releases/*.sql")
	check(t, err)
	if len(dumps) == 0 {
		t.Fatal("there are no dumps")
	}
	for _, dump := range dumps {
		t.Run(filepath.Base(dump), func(t *testing.T) {
			text, err := os.ReadFile(dump)
			check(t, err)
			rows := func(table string) int {
				return strings.Count(strings.ReplaceAll(string(text), `"`, ""), "\nINSERT INTO "+table+" ")
			}
			s := openStore(t, load(t, string(text)))
			expect(t, "what is lost", s.lostSince(load(t, string(text))), nil)
			clusters, err := s.Clusters(t.Context(), fleet.Query{})
			check(t, err)
			expect(t, "clusters", len(clusters.Items), rows("clusters"))
			upgrades, err := s.Upgrades(t.Context(), fleet.Query{})
			check(t, err)
			expect(t, "upgrades", len(upgrades.Items), rows("upgrades"))
			for _, u := range upgrades.Items {
				for _, approval := range u.Approvals {
					expect(t, "the hash of an approved plan", u.Plan.Hash(), approval.PlanHash)
				}
			}
		})
	}
}
