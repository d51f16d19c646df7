package jobs_test

import (
	"context"
	"testing"

	"slipway/cmd/slipway/wiring"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
	"slipway/jobs/vpcs"
)

// panickingInspector panics whenever it inspects one particular server.
type panickingInspector struct {
	clusters.Inspector
	endpoint string
}

func (e panickingInspector) Inspect(ctx context.Context, t fleet.Target) (fleet.Report, []fleet.Node, error) {
	if testkit.Must(kube.ParseReduced(t.Kubeconfig)).Cluster.Server == e.endpoint {
		panic("bad data")
	}
	return e.Inspector.Inspect(ctx, t)
}

// panickingNetwork lists its scopes, and panics whenever it surveys one.
type panickingNetwork struct{ vpcs.Network }

func (panickingNetwork) Survey(context.Context, fleet.Scope, string) ([]vpc.VPC, error) {
	panic("bad data")
}

func TestPanicsInChecksAndSurveysStopNoUpgrade(t *testing.T) {
	w := newFixture(t, silent)
	bad := w.sandbox.AddStandalone("bad", oldVersion, 1)
	w.imported(bad)
	v := w.requestSmall()

	w.stop()
	w.wrap(func(o *wiring.Options) {
		o.Clusters.Inspector, o.VPCs.Network = panickingInspector{o.Clusters.Inspector, bad.Endpoint()}, panickingNetwork{o.VPCs.Network}
	})
	w.start()
	w.vpcs.EnableInventory()
	w.await("a survey to be tried again", func() bool { return w.vpcs.Load().Retries > 0 })
	testkit.Must(w.clusters.Refresh(w.ctx(), w.named("bad").ID))
	requireWords(t, w.awaitCluster("bad", fleet.Unreachable).Problem, "internal error")
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}
