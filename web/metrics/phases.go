package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"slipway/internal/fleet"
	"slipway/jobs"
)

var phaseNames = []fleet.PhaseName{fleet.PhaseEtcd, fleet.PhaseEarlyAddons, fleet.PhaseControlPlane, fleet.PhaseCNI, fleet.PhaseAddons, fleet.PhaseWorkers, fleet.PhaseVerify}

// overlap is how far each scrape reads back, since an upgrade's end time is set before its transaction commits.
const overlap = time.Minute

// phases records phase durations as upgrades end, so that a scrape decodes only recently ended upgrades.
type phases struct {
	durations *prometheus.HistogramVec

	mu      sync.Mutex
	since   time.Time
	counted map[string]bool // the upgrades that the last scrape read
}

func newPhases(now time.Time) *phases {
	p := &phases{since: now, durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "slipway_phase_duration_seconds",
		Help:    "How long finished phases took. They count when their upgrade ends.",
		Buckets: []float64{10, 60, 300, 600, 1200, 1800, 3600, 7200, 14400, 43200},
	}, []string{"phase"})}
	for _, name := range phaseNames {
		p.durations.WithLabelValues(string(name))
	}
	return p
}

func (p *phases) collect(ctx context.Context, env jobs.Env, out chan<- prometheus.Metric) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := env.Now().Add(-overlap)
	ended, err := env.DB.UpgradesEndedSince(ctx, p.since)
	if err != nil {
		return err
	}
	read := map[string]bool{}
	for _, u := range ended {
		if read[u.ID] = true; !p.counted[u.ID] {
			p.observe(u)
		}
	}
	if p.counted = read; next.After(p.since) {
		p.since = next
	}
	p.durations.Collect(out)
	return nil
}

func (p *phases) observe(u fleet.Upgrade) {
	for _, phase := range u.Phases() {
		if phase.State == fleet.StepDone && !phase.StartedAt.IsZero() && !phase.EndedAt.Before(phase.StartedAt) {
			p.durations.WithLabelValues(string(phase.Name)).Observe(phase.EndedAt.Sub(phase.StartedAt).Seconds())
		}
	}
}
