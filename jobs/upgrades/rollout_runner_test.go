package upgrades

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
)

var (
	approver = account.User{ID: "1", Name: "ben", Role: account.Approver}
	operator = account.User{ID: "2", Name: "cy", Role: account.Operator}
)

// healthyFleet stands in for the clusters and their driver. Every cluster can be planned, and nothing is wrong with it.
type healthyFleet struct{ Driver }

func (healthyFleet) Target(_ context.Context, c fleet.Cluster) (fleet.Target, error) {
	return fleet.Target{Cluster: c}, nil
}
func (healthyFleet) CheckReachable(context.Context, fleet.Cluster) error { return nil }
func (healthyFleet) Addons(context.Context, fleet.Cluster) (fleet.AddonScan, error) {
	return fleet.AddonScan{}, nil
}
func (healthyFleet) HealthIssues(context.Context, string) ([]fleet.HealthIssue, error) {
	return nil, nil
}
func (healthyFleet) Reprobe(string) {}

func (healthyFleet) Plan(_ context.Context, _ fleet.Target, r fleet.Request) (fleet.Plan, error) {
	return fleet.Plan{To: r.Version.String(), Steps: []fleet.Step{{Phase: fleet.PhaseControlPlane, Version: r.Version.String()}}}, nil
}

func (healthyFleet) Preflight(context.Context, fleet.Target, fleet.Plan, []fleet.Removal) ([]fleet.Result, error) {
	return nil, nil
}

// fixture is an approved rollout of the clusters a and b, one at a time. Nothing runs in the background.
type fixture struct {
	*Rollouts
	ctx context.Context
	id  string
}

func newFixture(t *testing.T) fixture {
	ctx := t.Context()
	env := jobs.Env{DB: testkit.Must(db.Open(ctx, filepath.Join(t.TempDir(), "db"))), Log: slog.New(slog.DiscardHandler), Now: time.Now}
	env.Rules = func() fleet.Rules {
		return fleet.Rules{Catalog: fleet.Catalog{{Version: testkit.Must(fleet.ParseVersion("v1.34.1"))}}}
	}
	upgrades, rollouts := New(env, Options{Clusters: healthyFleet{}, Drivers: map[fleet.Kind]Driver{fleet.CAPI: healthyFleet{}}})
	t.Cleanup(func() {
		_, _ = upgrades.Run(ctx), rollouts.Run(ctx) // ctx has ended, so they only shut down
		testkit.Check(env.DB.Close())
	})
	ids := []string{"a", "b"}
	for _, id := range ids {
		c := fleet.Cluster{ID: id, Name: id, Kind: fleet.CAPI, Version: "v1.33.5", Source: fleet.Source{UID: id}, Report: fleet.Report{Identity: id}}
		testkit.Check(env.DB.Update(ctx, func(tx db.Tx) error { return tx.AddCluster(ctx, c) }))
	}
	request := fleet.RolloutRequest{Version: "1.34", Waves: []fleet.WaveSpec{{ClusterIDs: ids, Concurrency: 1}}}
	f := fixture{rollouts, ctx, testkit.Must(rollouts.Request(ctx, operator, request)).ID}
	testkit.Check(f.Reconcile(ctx, f.id))
	testkit.Must(f.Decide(ctx, f.id, fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: f.rollout().PlanHash}))
	return f
}

func (f fixture) rollout() *fleet.Rollout { return new(testkit.Must(f.DB.Rollout(f.ctx, f.id))) }

func TestAClusterDoesNotStartIfItLostItsSlotWhileItWasPlanned(t *testing.T) {
	for name, meanwhile := range map[string]func(fixture){
		"another has failed": func(f fixture) {
			testkit.Must(f.upgrades.Decide(f.ctx, f.rollout().Member("a").UpgradeID, fleet.Decision{Action: fleet.Cancel, By: approver}))
		},
		"another has started": func(f fixture) { testkit.Check(f.Reconcile(f.ctx, f.id)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			stale := f.rollout()
			meanwhile(f)
			testkit.Check(f.start(f.ctx, stale, stale.Member("b")))
			testkit.WantEqual(t, f.rollout().Member("b").Upgrade.State, fleet.Scheduled)
		})
	}
}

func TestWhatReplacesAnUpgradeWithAnApprovalOfItsOwnNeedsOneToo(t *testing.T) {
	f := newFixture(t)
	r := f.rollout()
	a := r.Member("a")
	plan := testkit.Must(f.DB.Upgrade(f.ctx, a.UpgradeID)).Plan
	fresh := fleet.NewUpgrade(testkit.Must(f.DB.Cluster(f.ctx, "a")), plan, fleet.Scheduling{}, operator, f.Now())
	a.Upgrade.CoveredByRollout = false
	testkit.Check(f.DB.Update(f.ctx, func(tx db.Tx) error { return f.replace(f.ctx, tx, r, a, &fresh) }))
	testkit.WantEqual(t, fresh.State, fleet.AwaitingApproval)
}

func (healthyFleet) Info() fleet.KindInfo { return fleet.KindInfo{Kind: fleet.CAPI} }
