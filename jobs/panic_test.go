package jobs

import (
	"context"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// explosive panics at each look at one server.
type explosive struct {
	Inspector
	endpoint string
}

func (e explosive) Inspect(ctx context.Context, text fleet.Kubeconfig) (fleet.Report, []fleet.Node, error) {
	if endpoint, _ := e.Destination(text); endpoint == e.endpoint {
		panic("bad data")
	}
	return e.Inspector.Inspect(ctx, text)
}

func TestPanicsInChecksAndSurveysStopNoUpgrade(t *testing.T) {
	w := newWorld(t, silent)
	bad := w.sandbox.AddStandalone("bad", oldVersion, 1)
	w.imported(bad)
	v := w.requestSmall()

	w.stop()
	w.options.Inspector = explosive{w.options.Inspector, bad.Endpoint()}
	w.network = struct{ Network }{} // each of its methods panics
	w.start()
	testkit.Must(w.clusters.Refresh(w.ctx(), w.named("bad").ID))
	requireWords(t, w.awaitCluster("bad", fleet.Unreachable).Problem, "internal error")
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}
