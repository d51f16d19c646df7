package db

import (
	"errors"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func TestEveryFieldOfAClusterComesBack(t *testing.T) {
	mgmt, labels := imported("mgmt"), map[string]string{"team": "a"}
	want := fleet.Cluster{
		ID: "id", Name: "Prød", Labels: labels, Kind: fleet.CAPI, State: fleet.Unreachable, Version: "v1.33.5-eks-1",
		ManagementID: mgmt.ID, ManagementName: "mgmt", Problem: "down", Outage: fleet.Outage{Since: epoch, Failures: 3, Why: "down", Announced: true},
		Source: fleet.Source{Namespace: "ns", Name: "prod", UID: "uid", Labels: labels, Version: "v1.33.5", Refusal: "paused", Groups: []fleet.Group{{
			Kind: "K", Name: "cp", ControlPlane: true, Version: "v1.33.5", Replicas: 3, Ready: 2, Rolling: true, TemplateKind: "T", Template: "t", TakesImage: true,
		}}},
		Report:    fleet.Report{Identity: "i", Endpoint: "https://127.0.0.1", Insecure: true, Version: "v1.33.4", ClusterAPI: "v1beta2", Nodes: 6, NodesReady: 5},
		CreatedAt: epoch, CheckedAt: epoch.Add(time.Hour), SeenAt: epoch.Add(time.Minute),
	}

	added := newStore(t)
	added.addClusters(mgmt, want)
	expect(t, "as added", added.cluster("id"), want)

	saved := newStore(t)
	saved.addClusters(mgmt, fleet.Cluster{ID: "id", Name: "Prød", Kind: fleet.CAPI, ManagementID: mgmt.ID, CreatedAt: epoch})
	expect(t, "seen before any check", saved.cluster("id").SeenAt.IsZero(), true)
	saved.update(func(tx Tx) error { return tx.SaveCluster(t.Context(), want) })
	expect(t, "as saved", saved.cluster("id"), want)
}

func TestAClustersStateFollowsItsCheckAndItsUpgrade(t *testing.T) {
	s, c := newStore(t), imported("prod")
	save := func(tx Tx) error { return tx.SaveCluster(t.Context(), c) }
	s.addClusters(c)
	expect(t, "before any check", s.cluster(c.ID).State, fleet.Importing)

	c.RecordProbe(c.Report, epoch)
	s.update(save)
	u := requested(c)
	check(t, s.addUpgrade(u))
	expect(t, "before the approval", s.cluster(c.ID).State, fleet.Stable)
	expect(t, "its upgrade", s.cluster(c.ID).UpgradeID, u.ID)

	check(t, s.decide(u, fleet.Approve))
	expect(t, "after the approval", s.cluster(c.ID).State, fleet.Upgrading)

	c.RecordProbeFailure(errors.New("down"), 0, epoch)
	s.update(save)
	expect(t, "in an outage", s.cluster(c.ID).State, fleet.Unreachable)

	check(t, s.decide(u, fleet.Cancel))
	expect(t, "its upgrade after the end", s.cluster(c.ID).UpgradeID, "")
}

func TestTheSchemaStoresNoClusterTwice(t *testing.T) {
	s, mgmt := newStore(t), imported("Größe")
	prod := discovered("prod", mgmt)
	s.addClusters(mgmt, prod)

	sameIdentity, sameObject := imported("a"), discovered("b", mgmt)
	sameIdentity.Report, sameObject.Source = mgmt.Report, prod.Source
	for _, c := range []fleet.Cluster{imported("GRÖSSE"), sameIdentity, sameObject} {
		expectError(t, s.Update(t.Context(), func(tx Tx) error { return tx.AddCluster(t.Context(), c) }), fault.Conflict, "already has")
	}

	itself := discovered("self-managed", mgmt)
	itself.Report = mgmt.Report
	s.addClusters(itself)
}

func TestDeletingAClusterTakesAllButItsHistory(t *testing.T) {
	ctx, s, mgmt := t.Context(), newStore(t), imported("mgmt")
	prod := discovered("prod", mgmt)
	s.addClusters(mgmt, prod, imported("other"))
	u := requested(prod)
	check(t, errors.Join(s.addUpgrade(u), s.decide(u, fleet.Cancel)))
	s.update(func(tx Tx) error {
		return errors.Join(
			tx.SetCredential(ctx, fleet.Credential{ClusterID: mgmt.ID, Encrypted: []byte{0, 1}}),
			tx.SetNodes(ctx, prod.ID, []fleet.Node{{Name: "n"}}))
	})

	s.update(func(tx Tx) error {
		return tx.DeleteCluster(ctx, mgmt.ID, mgmt.Event(epoch, "ada", "cluster.remove", ""))
	})

	for table, want := range map[string]int{"clusters": 1, "credentials": 0, "nodes": 0, "upgrades": 1, "events": 3} {
		expect(t, table, s.count(table), want)
	}
}

func TestNodesAreReplacedAsAWhole(t *testing.T) {
	s, c := newStore(t), imported("prod")
	s.addClusters(c)
	for _, want := range [][]fleet.Node{{{Name: "a", ControlPlane: true, Version: "v1", Ready: true, Cordoned: true}, {Name: "b"}}, {{Name: "c"}}, nil} {
		s.update(func(tx Tx) error { return tx.SetNodes(t.Context(), c.ID, want) })
		got, err := s.Nodes(t.Context(), c.ID)
		check(t, err)
		expect(t, "nodes", got, want)
	}
	_, err := s.Nodes(t.Context(), "unknown")
	expectError(t, err, fault.NotFound, "no such cluster")
}

func TestVersionsAreCountedAndOrderedByTheirNumbers(t *testing.T) {
	s := newStore(t)
	for _, version := range []string{"v1.9.0", "", "v1.33.10", "v1.33.9", "v1.9.0"} {
		c := imported(fleet.NewID())
		c.Version = version
		s.addClusters(c)
	}
	got, err := s.Versions(t.Context())
	check(t, err)
	expect(t, "versions", got, []fleet.VersionCount{
		{Version: "v1.33.10", Clusters: 1}, {Version: "v1.33.9", Clusters: 1}, {Version: "v1.9.0", Clusters: 2}, {Clusters: 1},
	})
}
