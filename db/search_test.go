package db

import (
	"testing"

	"slipway/internal/fleet"
)

func TestASearchWantsEveryWordInAnyOrderAndALabelWhole(t *testing.T) {
	s := newStore(t)
	for name, labels := range map[string]map[string]string{
		"shop-eu": {"env": "prod", "team": "retail"}, "shop-us": {"env": "production"}, "bank-eu": {"old-env": "prod", "example.com/env": "prod"}, "lab": {"env": "prod.old"},
	} {
		c := imported(name)
		c.Labels = labels
		s.addClusters(c)
	}
	for search, want := range map[string][]string{
		"eu shop": {"shop-eu"}, " SHOP \t eu ": {"shop-eu"}, "eu nothing": nil, "production": {"shop-us"},
		"env=prod": {"shop-eu"}, "ENV=Prod": {"shop-eu"}, "env=pro": nil, "team=retail,env=prod": {"shop-eu"}, "env=prod us": nil,
		"env=": {"lab", "shop-eu", "shop-us"}, "example.com/env=prod": {"bank-eu"},
	} {
		found, err := s.Clusters(t.Context(), fleet.Query{Search: search})
		check(t, err)
		var names []string
		for _, c := range found.Items {
			names = append(names, c.Name)
		}
		expect(t, search, names, want)
	}
}

func TestALabelIsFoundInsideASentence(t *testing.T) {
	for text, want := range map[string]bool{
		"added as approver for env=prod.": true, "viewer for team=shop,env=prod; was admin": true, `set "env=prod"`: true,
		"viewer for env=production": false, "viewer for env!=prod": false,
	} {
		expect(t, text, hasLabel(text, "env=prod"), want)
	}
}
