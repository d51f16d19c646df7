package db

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"slipway/internal/fleet"
)

func TestWarningsKeepTheirOrderInAListAndOnTheirCluster(t *testing.T) {
	s, names := newStore(t), []string{"B", "a-1", "a"}
	findings := []fleet.Finding{{Check: fleet.CheckNodes, Subject: "2"}, {Check: fleet.CheckEtcd}, {Check: fleet.CheckNodes, Subject: "1"}}
	var c fleet.Cluster
	for _, name := range names {
		c = imported(name)
		s.addClusters(c)
		s.update(func(tx Tx) error { return tx.SetFindings(t.Context(), c, findings, epoch) })
	}
	describe := func(warnings []fleet.Warning) string {
		var all []string
		for _, w := range warnings {
			all = append(all, fmt.Sprintf("%s:%s%s", w.ClusterName, w.Check, w.Subject))
		}
		return strings.Join(all, " ")
	}
	expect(t, "a cluster's own", describe(s.cluster(c.ID).Warnings), "a:etcd a:nodes1 a:nodes2")

	for q, want := range map[fleet.Query]string{
		{Sort: "check"}:   "a:etcd a-1:etcd B:etcd a:nodes1 a:nodes2 a-1:nodes1 a-1:nodes2 B:nodes1 B:nodes2",
		{Sort: "cluster"}: "a:etcd a:nodes1 a:nodes2 a-1:etcd a-1:nodes1 a-1:nodes2 B:etcd B:nodes1 B:nodes2",
		{Search: "b NOD"}: "B:nodes1 B:nodes2",
	} {
		var got []fleet.Warning
		for q.Limit = 2; ; {
			page, err := s.Warnings(t.Context(), q, epoch)
			check(t, err)
			if got, q.Cursor = append(got, page.Items...), page.Next; q.Cursor == "" {
				break
			}
		}
		expect(t, q.Sort+q.Search, describe(got), want)
	}
}

func TestAnEarlierReleasesSnoozeOfAReadThatFailsStillHolds(t *testing.T) {
	dump, err := os.ReadFile("testdata/releases/schema-8.sql")
	check(t, err)
	s := openStore(t, load(t, string(dump)+`UPDATE warnings SET snoozed_until = 1 WHERE id = 't736263euw3ntpxx6qwyhm6wxq';`))
	w, err := s.Warning(t.Context(), "t736263euw3ntpxx6qwyhm6wxq")
	check(t, err)
	expect(t, "its subject", w.Subject, "bifrost (unread)")
	expect(t, "the rows with that", s.texts(`SELECT id FROM warnings WHERE subject = 'bifrost (unread)'`), []string{w.ID})
}
