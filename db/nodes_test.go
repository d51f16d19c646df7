package db

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestTheListAndTheSampleOfNodesFollowEachCheck(t *testing.T) {
	s, ctx, c := newStore(t), t.Context(), imported("prod")
	s.addClusters(c)
	for _, step := range []struct {
		nodes  []fleet.Node
		sample []string
	}{
		{[]fleet.Node{{Name: "a", Version: "v1"}, {Name: "b", Version: "v1", Ready: true, Address: "10.0.0.2"}, {Name: "c", Version: "v2"}}, []string{"a", "c"}},
		{[]fleet.Node{{Name: "b", Version: "v1", Ready: true, Address: "10.0.0.2"}, {Name: "c", Version: "v1"}, {Name: "d", Version: "v1", Pool: "gpu"}}, []string{"b", "d"}},
		{nil, []string{}},
	} {
		s.update(func(tx Tx) error { return tx.SetNodes(ctx, c.ID, step.nodes) })
		expect(t, "the list", testkit.Must(s.NodeList(ctx, fleet.Query{ClusterID: c.ID})).Items, step.nodes)
		expect(t, "the sample", display.Strings(testkit.Must(s.SampleNodes(ctx, c.ID)), func(n fleet.Node) string { return n.Name }), step.sample)
		expect(t, "the sample for another team", testkit.Must(s.Within(selector.Union{"team=other"}).SampleNodes(ctx, c.ID)), nil)
	}
}

func TestTheNodesThatEachReleaseStoredAreListed(t *testing.T) {
	listed := 0
	for _, dump := range testkit.Must(filepath.Glob("testdata/releases/*.sql")) {
		s, ctx := openStore(t, load(t, string(testkit.Must(os.ReadFile(dump))))), t.Context()
		for _, id := range testkit.Must(s.ClusterIDs(ctx)) {
			stored := slices.SortedFunc(slices.Values(testkit.Must(s.Nodes(ctx, id))), func(a, b fleet.Node) int { return cmp.Compare(a.Name, b.Name) })
			expect(t, dump, testkit.Must(s.NodeList(ctx, fleet.Query{ClusterID: id, Sort: "name"})).Items, stored)
			expect(t, "it has a sample", len(testkit.Must(s.SampleNodes(ctx, id))) > 0, len(stored) > 0)
			listed += len(stored)
		}
	}
	expect(t, "some dump has Nodes", listed > 0, true)
}
