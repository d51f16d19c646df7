package eks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// stepCache caches EKS's last answer about a step, so that calls to AWS back off however often the runner reconciles.
type stepCache struct {
	mu    sync.Mutex
	ended map[string]update // finished updates by ID; they never change again

	subject  string // identifies the step and update that the fields below belong to
	snapshot *snapshot
	writeErr error // the last write's error, if the write may be retried
	pause    time.Duration
	due      time.Time
}

// stepCache returns the cluster's cache for a step, locked.
func (d *Driver) stepCache(t fleet.Target, step fleet.Step) *stepCache {
	d.mu.Lock()
	if d.stepCaches[t.Cluster.ID] == nil {
		d.stepCaches[t.Cluster.ID] = &stepCache{ended: map[string]update{}}
	}
	m := d.stepCaches[t.Cluster.ID]
	d.mu.Unlock()

	m.mu.Lock()
	if subject := fmt.Sprint(t.Cluster.UpgradeID, step.Phase, step.Title, step.Attempt.Job); subject != m.subject {
		m.subject, m.snapshot, m.writeErr, m.pause, m.due = subject, nil, nil, 0, time.Time{}
	}
	return m
}

func (m *stepCache) backOff(poll time.Duration) {
	m.pause = min(max(2*m.pause, poll), maxPolls*poll)
	m.due = time.Now().Add(m.pause)
}

// slotTimeout limits the wait for a slot, so that a reconcile still has time for its reads.
const slotTimeout = 10 * time.Second

// Observe reports a step's state. It only reads. Only a verdict to wait may be based on a cached answer from EKS.
func (d *Driver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	m := d.stepCache(t, step)
	defer m.mu.Unlock()
	if time.Now().Before(m.due) {
		if seen, err := m.evaluateCached(ctx, d.Clients, t, step); err != nil || waits(step, seen) && m.snapshot != nil {
			return seen, err
		}
	}

	fresh, err := d.read(ctx, t, step, m)
	if errors.Is(err, errNoSlot) {
		seen, err := m.evaluateCached(ctx, d.Clients, t, step)
		if seen.Verdict != fleet.Waiting {
			seen = fleet.Observation{Summary: "Waiting to call EKS: " + errNoSlot.Error(), Machines: seen.Machines, Want: seen.Want}
		}
		return seen, err
	} else if err != nil {
		return fleet.Observation{}, err
	}
	m.snapshot, m.writeErr = &fresh, nil
	client, err := d.Clients.For(t)
	if err != nil {
		return fleet.Observation{}, err
	}
	seen, err := fresh.evaluate(ctx, client, t, step)
	switch {
	case err != nil, waits(step, seen):
		m.backOff(d.poll)
	case step.Phase == fleet.PhaseVerify:
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.stepCaches, t.Cluster.ID)
	}
	return seen, err
}

// waits reports whether the step is waiting. That includes waiting for a person's change, which may take days and allows no write.
func waits(step fleet.Step, seen fleet.Observation) bool {
	return seen.Verdict == fleet.Waiting || seen.Verdict == fleet.NotStarted && step.Tool != ""
}

// read releases its slot with defer, or a few panics would leave none for the region's other clusters.
func (d *Driver) read(ctx context.Context, t fleet.Target, step fleet.Step, m *stepCache) (snapshot, error) {
	a, done, err := d.acquireSlot(ctx, slotTimeout, t.Cluster.Hosted.Scope, t.Cluster.Hosted.Name)
	if err != nil {
		return snapshot{}, err
	}
	defer done()
	r, err := a.read(ctx, step, m.ended)
	if r.job.running() && m.snapshot != nil { // it is only displayed until the update ends
		r.image = m.snapshot.image
	} else if err == nil {
		err = a.readImage(ctx, step, &r)
	}
	return r, err
}

// evaluateCached evaluates the step from the cached snapshot. Without one it returns NotStarted, which its callers never pass on.
func (m *stepCache) evaluateCached(ctx context.Context, clients *kube.Clients, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	if m.snapshot == nil {
		return fleet.Observation{Verdict: fleet.NotStarted}, nil
	}
	client, err := clients.For(t)
	if err != nil {
		return fleet.Observation{}, err
	}
	seen, err := m.snapshot.evaluate(ctx, client.Cached(), t, step)
	if err == nil && seen.Verdict == fleet.NotStarted && step.Tool != "" { // a person is asked only on a fresh read of the cluster
		seen, err = m.snapshot.evaluate(ctx, client, t, step)
	}
	if m.writeErr != nil && seen.Verdict == fleet.NotStarted {
		why := fault.MessageOf(m.writeErr)
		seen.Verdict, seen.Summary = fleet.Waiting, fmt.Sprintf("Waiting to write to %s again: %s", step.Object, why)
		seen.Diagnoses = []fleet.Diagnosis{{Cause: fleet.CauseOf(m.writeErr), Summary: why}}
	}
	return seen, err
}

// evaluate combines what EKS reports with what the cluster itself shows.
func (r *snapshot) evaluate(ctx context.Context, client *kube.Client, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	seen := r.gate(step, t.Cluster.Hosted.Endpoint)
	if why := r.ownerConflict(t.Cluster, step); why != "" && seen.Verdict == fleet.NotStarted {
		return fleet.Drifted.Because("%s", why), nil
	}
	switch {
	case step.Phase == fleet.PhaseWorkers:
		return r.evaluateGroup(ctx, client, step, t.Cluster.MachinesOf(step.Object), seen)
	case seen.Verdict != fleet.Done:
		return seen, nil
	}
	var confirmed fleet.Observation
	var err error
	switch step.Object.Kind {
	case clusterKind:
		confirmed, err = confirmControlPlane(ctx, client, step)
	case addonKind:
		confirmed, err = r.addon.confirm(ctx, client, step)
	default:
		confirmed, err = r.confirmNodes(ctx, client, step)
	}
	confirmed.Job, confirmed.Score = seen.Job, seen.Score+confirmed.Score
	return confirmed, err
}

func confirmControlPlane(ctx context.Context, client *kube.Client, step fleet.Step) (fleet.Observation, error) {
	running, err := client.Version(ctx)
	if !fleet.MatchesTarget(running, step.Version) {
		return fleet.Waiting.Because("Waiting for the control plane: EKS has it at %s, and its API server still answers as %s", step.Version, running), err
	}
	return fleet.Done.Because("The control plane runs %s", running), nil
}

// Peek reports false, since EKS has no watch. Observe itself waits on its last answer from EKS, and on the cached Nodes.
func (*Driver) Peek(context.Context, fleet.Target, fleet.Step) (fleet.Observation, bool) {
	return fleet.Observation{}, false
}

// Watch calls changed when Observe may have news for the step, until ctx ends. EKS has no watch API, so it also fires on a timer.
func (d *Driver) Watch(ctx context.Context, t fleet.Target, step fleet.Step, changed func()) error {
	client, err := d.Clients.For(t)
	if err != nil {
		return err
	}
	var watch sync.WaitGroup
	defer watch.Wait()
	if step.Phase != fleet.PhaseControlPlane {
		watch.Go(func() { client.WatchNetwork(ctx, changed) })
	}
	for ticks := time.Tick(d.poll); ; {
		select {
		case <-ticks:
			changed()
		case <-ctx.Done():
			return nil
		}
	}
}
