package jobs_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"slipway/internal/aws"
	"slipway/internal/eks"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// BenchmarkFiftyEKSUpgrades runs at the pace of production, so it takes some ten minutes.
func BenchmarkFiftyEKSUpgrades(b *testing.B) {
	for b.Loop() {
		w := openFixture(b, func(w *fixture) { w.Log = slog.New(slog.DiscardHandler) })
		flights := make([]eksFixture, 50)
		for i := range flights {
			flights[i] = w.requestEKS(awssim.EKSSpec{Name: fmt.Sprint("prod-", i)})
			flights[i].eks.SetTick(5 * time.Second)
		}
		w.stop()
		w.options.Cloud, w.options.EKSPoll, w.options.Upgrades.Resync = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}}), eks.DefaultPoll, 5*time.Second
		w.options.Clusters.Interval = time.Minute
		began, before := time.Now(), len(w.aws.CallTimes("eks:"))
		w.start()
		var approvals sync.WaitGroup
		for _, f := range flights {
			approvals.Go(func() { f.decide(fleet.Approve) })
		}
		approvals.Wait()
		for changed := w.DB.Changed(); len(testkit.Must(w.DB.ActiveUpgrades(w.ctx()))) > 0; changed = w.DB.Changed() {
			if <-changed; time.Since(began) > time.Hour {
				b.Fatal("the upgrades do not end")
			}
		}
		for _, f := range flights {
			f.requireSuccess(everyUpdate...)
		}

		calls := w.aws.CallTimes("eks:")[before:]
		b.ReportMetric(float64(len(calls))/time.Since(began).Seconds(), "calls/s")
		b.ReportMetric(float64(busiestSecond(calls)), "peak-calls/s")
		b.ReportMetric(float64(len(calls)/len(flights)), "calls/upgrade")
	}
}

func busiestSecond(calls []time.Time) (most int) {
	first := 0
	for last, at := range calls {
		for at.Sub(calls[first]) >= time.Second {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
