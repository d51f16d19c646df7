package db

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
)

func (s store) readiness(r Reader, q fleet.Query) []*fleet.ClusterReadiness {
	s.t.Helper()
	found, err := r.FleetReadiness(s.t.Context(), q)
	check(s.t, err)
	return found
}

// A trigger that misses a column would leave a wrong verdict, or a cluster in the wrong team's view.
func TestTheCachedReadinessIsAlwaysWhatAFreshReadGives(t *testing.T) {
	s, random, ctx := newStore(t), rand.New(rand.NewPCG(1, 2)), t.Context()
	version := func() string { return fmt.Sprintf("v1.3%d.0", random.IntN(5)) }
	maybe := func(text string) string { return []string{"", text}[random.IntN(2)] }
	edits := []func(*fleet.Cluster){
		func(c *fleet.Cluster) { c.Labels = map[string]string{"team": maybe("shop")} },
		func(c *fleet.Cluster) { c.Kind = []fleet.Kind{fleet.CAPI, fleet.External}[random.IntN(2)] },
		func(c *fleet.Cluster) { c.Version = version() },
		func(c *fleet.Cluster) { c.Problem = maybe("down") },
		func(c *fleet.Cluster) { c.MissingSince = []time.Time{{}, epoch}[random.IntN(2)] },
		func(c *fleet.Cluster) { c.Source.Refusal = maybe("unsupported") },
		func(c *fleet.Cluster) { c.Source.Paused = !c.Source.Paused },
		func(c *fleet.Cluster) { c.Source.Rolling = maybe("workers") },
		func(c *fleet.Cluster) { c.Report.NodesProblem = maybe("denied") },
		func(c *fleet.Cluster) { c.Report.Version = version() },
		func(c *fleet.Cluster) { c.Report.OldestKubelet = version() },
		func(c *fleet.Cluster) { c.Report.ClusterAPI = maybe("v1beta2") },
	}
	var ids []string
	for step := range 400 {
		if len(ids) < 3 {
			c := imported(fmt.Sprint("c", step))
			c.Version = version()
			s.addClusters(c)
			ids = append(ids, c.ID)
		}
		c := s.cluster(ids[random.IntN(len(ids))])
		switch n := random.IntN(len(edits) + 8); {
		case n < len(edits):
			edits[n](&c)
			s.update(func(tx Tx) error { return tx.SaveCluster(ctx, c) })
		case n == len(edits) && c.UpgradeID == "":
			s.update(func(tx Tx) error { return tx.DeleteCluster(ctx, c.ID, c.Event(epoch, "olga", "cluster.remove", "")) })
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == c.ID })
		case n == len(edits)+1:
			scan := fleet.AddonScan{At: epoch.Add(time.Duration(step) * time.Second)}
			s.update(func(tx Tx) error { return tx.SetAddons(ctx, c.ID, fleet.AddonScan{}, scan) })
		case n == len(edits)+2:
			s.update(func(tx Tx) error {
				return tx.ChangeReadiness(ctx, c.ID, func(c *fleet.ClusterReadiness) { c.Ask(36+step%3, epoch) })
			})
		case n == len(edits)+3: // a transaction that reads its own change, and then fails
			c.Version = version()
			_ = s.Update(ctx, func(tx Tx) error {
				return errors.Join(tx.SaveCluster(ctx, c), failure(tx.FleetReadiness(ctx, fleet.Query{})), errors.New("rolled back"))
			})
		case c.UpgradeID == "":
			check(t, s.addUpgrade(requested(c)))
		default:
			change := []string{`state = 'failed', ended_at = 1`, `state = 'running', started_at = 1`}[random.IntN(2)]
			check(t, s.sql(fmt.Sprintf(`UPDATE upgrades SET %s WHERE id = '%s'`, change, c.UpgradeID)))
		}
		if cached, fresh := s.readiness(s.Reader, fleet.Query{}), s.readiness(Reader{query: s.query}, fleet.Query{}); !reflect.DeepEqual(cached, fresh) {
			t.Fatalf("after step %d the cache is stale", step)
		}
	}
}

func TestAProbeThatFindsNothingNewDecodesNothingAgain(t *testing.T) {
	s, c := newStore(t), imported("a")
	s.addClusters(c)
	before := s.readiness(s.Reader, fleet.Query{})[0]
	c.CheckedAt, c.SeenAt, c.Report.NodesReady = epoch, epoch, 3
	s.update(func(tx Tx) error { return tx.SaveCluster(t.Context(), c) })
	expect(t, "the same value", s.readiness(s.Reader, fleet.Query{})[0] == before, true)
}

func TestALimitedReaderGetsOnlyItsOwnReadinessAndLeavesTheCacheWhole(t *testing.T) {
	s, shop, data := newStore(t), imported("Shop-1"), imported("data-1")
	shop.Labels, data.Labels = map[string]string{"team": "shop"}, map[string]string{"team": "data"}
	s.addClusters(shop, data)
	names := func(r Reader, q fleet.Query) []string {
		return display.Strings(s.readiness(r, q), func(c *fleet.ClusterReadiness) string { return c.Name })
	}
	limited := s.Within(selector.Union{"team=shop"})
	expect(t, "its clusters", names(limited, fleet.Query{}), []string{"Shop-1"})
	for _, q := range []fleet.Query{{Selector: "team=data"}, {Search: "data"}, {ClusterID: data.ID}} {
		expect(t, "another team's", len(names(limited, q)), 0)
		expect(t, "for the whole fleet", names(s.Reader, q), []string{"data-1"})
	}
	expect(t, "with no role", len(names(s.Within(nil), fleet.Query{})), 0)
	expect(t, "all", names(s.Reader, fleet.Query{}), []string{"data-1", "Shop-1"})
	expectError(t, failure(limited.ClusterReadiness(t.Context(), data.ID)), fault.NotFound, "no such cluster")
}

func TestASlowScanDoesNotReplaceALaterOne(t *testing.T) {
	s, c := newStore(t), imported("a")
	s.addClusters(c)
	at := func(seconds int) fleet.AddonScan {
		return fleet.AddonScan{At: epoch.Add(time.Duration(seconds) * time.Second)}
	}
	stores := func(previous, scan fleet.AddonScan) bool {
		s.update(func(tx Tx) error { return tx.SetAddons(t.Context(), c.ID, previous, scan) })
		return s.readiness(s.Reader, fleet.Query{})[0].Addons.At.Equal(scan.At)
	}
	expect(t, "the first", stores(fleet.AddonScan{}, at(2)), true)
	expect(t, "one that began earlier", stores(fleet.AddonScan{}, at(1)), false)
	expect(t, "one after the clock was set back", stores(at(2), at(0)), true)
}
