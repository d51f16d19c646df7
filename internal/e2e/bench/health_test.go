//go:build e2e

package bench

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"slipway/internal/sandbox/apiserver"
)

func measureHealthPass(b *testing.B, f *fleet) {
	s := f.serveAtRest(b)
	var calm, troubled timings
	for range 3 {
		troubled = append(troubled, healthPass(s, f, apiserver.Hang))
		calm = append(calm, healthPass(s, f, apiserver.Healthy))
	}
	slowdown := ratio(troubled.median(), calm.median())
	record(row{
		work:     fmt.Sprintf("Health pass over %d, 10%% hanging", len(f.clusters)),
		measured: fmt.Sprintf("%.1f s, %.2fx", troubled.median().Seconds(), slowdown),
		baseline: fmt.Sprintf("%.1f s with none", calm.median().Seconds()),
		target:   "at most 1.5x", held: slowdown <= 1.5,
	})
}

// healthPass gives every tenth cluster a fault, has all checked, and returns how long it took until the last of the others had answered.
func healthPass(s server, f *fleet, fault apiserver.Fault) (took time.Duration) {
	for i := 0; i < len(f.clusters); i += 10 {
		f.clusters[i].SetFault(fault)
	}
	clusters, began := s.clusters("kind=capi"), time.Now()
	for _, c := range clusters {
		s.refresh(c)
	}
	s.awaitRest()
	for i, c := range s.clusters("kind=capi") {
		problem := cmp.Or(c.Problem, c.Failing.Why) // it is unreachable only once its checks have failed for a while
		if hangs := i%10 == 0 && fault == apiserver.Hang; hangs != (problem != "") {
			s.b.Fatalf("%s is %s: %s", c.Name, c.State, problem)
		} else if i%10 != 0 {
			took = max(took, c.LastSeenAt.Sub(began))
		}
	}
	return took
}
