package capi

import (
	"context"
	"net/http"
	"path"
	"strings"
	"testing"

	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func withPool(c *capisim.ClusterSpec) {
	c.Workers = append(c.Workers, capisim.Pool{Name: "pool", Replicas: 1, MachinePool: true})
}

func TestAPoolIsJudgedByItsNodesWhateverItsCountsSay(t *testing.T) {
	t.Parallel()
	for text, nodes := range map[string][]fleet.Node{
		"":                                 {{Name: "n", Version: newVersion + "-eks-036c24b", Ready: true}},
		"n is still at v1.33.5":            {{Name: "n", Version: oldVersion, Ready: true}},
		"n has a Node that is not healthy": {{Name: "n", Version: newVersion}},
		"n has no Node":                    nil,
	} {
		o := objects{nodes: nodes}
		o.addPool(newVersion)
		o.pools[0].Spec.Replicas, o.pools[0].Status.Ready, o.pools[0].Status.Nodes = 1, 1, []ref{{Name: "n"}}
		g := o.groups()[0]
		got := o.unsettled(g, 1, fleet.Step{}, noon)
		for _, issue := range g.healthIssues(1, fleet.Step{}, noon) {
			got += issue.Message
		}
		if got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
}

func TestAStoredPlanThatNamesNoPoolsRunsPastThem(t *testing.T) {
	t.Parallel()
	before, after := settled(oldVersion, oldVersion), settled(newVersion, newVersion)
	before.addPool("v1.32.9")
	after.addPool("v1.32.9")
	var nodes []fleet.Node
	for _, m := range after.machines {
		nodes = append(nodes, fleet.Node{Name: m.Meta.Name, Version: newVersion, Ready: true})
	}
	expect(t, before.observeRoll(controlPlaneStep(), noon), fleet.NotStarted, "")
	expect(t, after.verify(fleet.Step{Version: newVersion}, nodes, nil, noon), fleet.Done, "")
	expect(t, after.verify(fleet.Step{Version: newVersion, Pools: []string{"MachinePool pool"}}, nodes, nil, noon), fleet.Drifted, "pool is at v1.32.9")
}

func TestWithOnlyTheRightToListPoolsAClusterIsFoundAndUpgradedWithoutThem(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, withPool)
	s.intercept(func(r *http.Request) int {
		pools := strings.Contains(r.URL.Path, "/machinepools")
		if pools && (r.Method != http.MethodGet || r.URL.Query().Has("watch")) || path.Base(r.URL.Path) == etcdClusters.Resource {
			return http.StatusForbidden
		}
		return 0
	})
	ctx, stop := context.WithTimeout(t.Context(), waitTimeout)
	defer stop()
	var found []fleet.Source
	err := Discoverer{}.WatchClusters(ctx, s.target, func(listing fleet.Listing) error {
		found = listing.Sources
		return context.Canceled
	})
	if len(found) != 1 || found[0].Refusal+found[0].Rolling != "" {
		t.Fatalf("discovery found %+v, and ended with %v", found, err)
	}

	plan := s.plan("")
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "prod-pool stays at v1.33.5: Slipway may not patch it") {
		t.Errorf("got the warnings %q", plan.Warnings)
	}
	s.run(plan.Steps...)
	s.expectWrites(patchControlPlane, patchWorkers)
}
