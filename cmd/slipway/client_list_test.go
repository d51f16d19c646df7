package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

func TestTheClientFiltersListsAndReadsARemovedClustersHistory(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "dev", "prod", "production")
	var names []string
	for _, c := range decoded[api.List[api.Cluster]](t, m.admin.do("cluster list --minor 1.33 -l", "env in (dev,prod)")).Items {
		names = append(names, c.Name)
	}
	if !slices.Equal(names, []string{"dev", "prod"}) {
		t.Errorf("the selector picks %v", names)
	}
	m.admin.do("upgrade request prod 1.34.1").succeeds(t)
	for words, want := range map[string]int{
		"cluster list --minor 1.32": 0, "cluster list --search env=prod": 1, "upgrade list -l env=prod --minor 1.34": 1, "upgrade list -l env=dev": 0,
		"rollout list -l env=dev --minor 1.34": 0, "audit list --action cluster.import --action upgrade.request": 2,
	} {
		if got := decoded[api.List[struct{}]](t, m.admin.do(words)).Total; got != want {
			t.Errorf("%s finds %d, want %d", words, got, want)
		}
	}
	m.admin.do("cluster list -l env=dev -l env=prod").fails(t, "selector is given more than once")

	m.admin.do("cluster import lab --kubeconfig", fileWith(t.TempDir(), "config", string(m.simulation.AddStandalone("lab", "v1.33.5", 1).Kubeconfig()))).succeeds(t)
	m.admin.do("cluster remove lab --yes").succeeds(t)
	wantTexts(t, m.admin.do("audit list --cluster lab").succeeds(t), "cluster.remove lab", "cluster.import lab")
	m.admin.do("audit list --cluster", " ").fails(t, "--cluster is empty")

	file := filepath.Join(t.TempDir(), "trail.jsonl")
	m.admin.do("audit export --format jsonl --cluster lab --action cluster.remove", file).succeeds(t)
	m.admin.do("audit export", file).fails(t, "exists")
	var row api.Event
	if err := json.Unmarshal(testkit.Must(os.ReadFile(file)), &row); err != nil || row.Action != "cluster.remove" {
		t.Errorf("the export holds %+v: %v", row, err)
	}
}
