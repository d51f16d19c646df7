package jobs

import (
	"context"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

// explosive panics at each look at one server.
type explosive struct {
	Inspector
	endpoint string
}

func (e explosive) Inspect(ctx context.Context, text fleet.Kubeconfig) (fleet.Report, []fleet.Node, error) {
	if e.Destination(text).Endpoint == e.endpoint {
		panic("bad data")
	}
	return e.Inspector.Inspect(ctx, text)
}

// mined knows its scopes, and panics at each survey of one.
type mined struct{ Network }

func (mined) Survey(context.Context, fleet.Scope, string) ([]vpc.VPC, error) { panic("bad data") }

func TestPanicsInChecksAndSurveysStopNoUpgrade(t *testing.T) {
	w := newWorld(t, silent)
	bad := w.sandbox.AddStandalone("bad", oldVersion, 1)
	w.imported(bad)
	v := w.requestSmall()

	w.stop()
	w.options.Inspector = explosive{w.options.Inspector, bad.Endpoint()}
	w.network = mined{w.network}
	w.start()
	w.vpcs.Use()
	w.await("a survey to be tried again", func() bool { return w.vpcs.queue.retries.Load() > 0 })
	testkit.Must(w.clusters.Refresh(w.ctx(), w.named("bad").ID))
	requireWords(t, w.awaitCluster("bad", fleet.Unreachable).Problem, "internal error")
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}
