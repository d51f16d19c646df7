package jobs_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/db"
	"slipway/internal/eksa"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
	"slipway/jobs/upgrades"
)

var seeds = flag.Int("seeds", 2*len(subjects), "how many seeds TestSimulation runs")

// TestSimulation runs one upgrade with random faults for each seed, and checks the promises after every step.
// The seed decides when the runner reconciles, so a run is repeatable, and covers any timing that a watch could cause.
// Discovery runs in the background meanwhile, over watches that break.
func TestSimulation(t *testing.T) {
	t.Parallel()
	count := *seeds
	if testing.Short() {
		count = len(subjects) // one for each
	}
	// A test keeps its parallel subtests in memory until it ends, and thousands of fixtures would not fit.
	var running errgroup.Group
	running.SetLimit(runtime.GOMAXPROCS(0))
	for seed := range count {
		running.Go(func() error { simulate(t, seed); return nil })
	}
	testkit.Check(running.Wait())
}

// pinnedSeeds maps each seed that once found a bug to its subject, so that adding subjects does not change it.
var pinnedSeeds = map[int]int{6137: 5, 441: 3, 1913: 1, 9466: 2}

// In this seed, EKS fails an update twice, loses the answer to the third, and then lists only the first two.
func TestTheSimulationOfAnOldListAfterTwoRetries(t *testing.T) {
	t.Parallel()
	simulate(t, 6137)
}

// In these seeds, the only write of a repair is to mark a Machine, which an old list lacks.
func TestTheSimulationOfAnOldListWithoutTheStuckMachine(t *testing.T) {
	t.Parallel()
	simulate(t, 1913)
	simulate(t, 9466)
}

// In this seed, a cancel leaves the control plane paused, with a status that is wrong and that nothing corrects.
func TestTheSimulationOfAFrozenStatus(t *testing.T) {
	t.Parallel()
	simulate(t, 441)
}

func simulate(t *testing.T, seed int) {
	t.Run(strconv.Itoa(seed), func(t *testing.T) {
		s := newSimulation(t, seed, problemsOf(seed), inLockstep)
		s.run()
		if t.Log(strings.Join(s.history, "\n")); s.broken != "" {
			t.Errorf("%s\nTo see it again: go test ./jobs -run 'TestSimulation$/^%d$' -seeds %d", s.broken, seed, seed+1)
		}
	})
}

// TestTheRunnerByItselfGetsThroughBrokenWatches lets the watches and the resync trigger each reconcile.
func TestTheRunnerByItselfGetsThroughBrokenWatches(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 0, clusterProblems{}, func(w *fixture) { w.options.Upgrades.Resync = 50 * time.Millisecond })
	s.proxy.set(faultRates{salt: 1})
	ended := testkit.Eventually(waitTimeout, func() bool {
		s.actAsUser()
		s.subject.step()
		return s.check() || s.upgrade.State == fleet.Succeeded
	})
	if s.stop(); !ended || s.broken != "" {
		t.Fatalf("the upgrade is %s: %s\n%s", s.upgrade.State, s.upgrade.Status, s.broken)
	}
	if !s.proxy.injected("a dropped event") {
		t.Error("the watches lost no event")
	}
}

func TestTheSimulationMeetsEveryFault(t *testing.T) {
	t.Parallel()
	unmet := []string{"an old read", "a throttled call", "a lost reply", "a dropped event", "a delayed event", "a repeated event", "an expired watch"}
	for seed := 0; len(unmet) > 0 && seed < 2*len(subjects); seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			s := newSimulation(t, seed, clusterProblems{}, inLockstep)
			s.run()
			unmet = slices.DeleteFunc(unmet, s.proxy.injected)
		})
	}
	requireEqual(t, "the faults that no seed met", unmet, []string{})
}

// weakGateDriver has a deliberately weak gate: it trusts a control plane that counts its one machine as up to date.
type weakGateDriver struct {
	upgrades.Driver
	upgradeFixture upgradeFixture
}

func (d weakGateDriver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	seen, err := d.Driver.Observe(ctx, t, step)
	if seen.Verdict == fleet.Waiting && step.Phase == fleet.PhaseControlPlane && d.upgradeFixture.field(kindControlPlane, "prod-cp", "status.upToDateReplicas") == "1" {
		seen.Verdict = fleet.Done
	}
	return seen, err
}

func TestTheSimulationCatchesAWeakenedGate(t *testing.T) {
	t.Parallel()
	var broken string
	for seed := 0; broken == "" && seed < 5*len(subjects); seed += len(subjects) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			s := newSimulation(t, seed, clusterProblems{}, inLockstep)
			s.drivers[fleet.CAPI] = weakGateDriver{s.drivers[fleet.CAPI], s.subject.(*capiSubject).upgradeFixture}
			s.run()
			broken = s.broken
		})
	}
	requireWords(t, broken, "promise 4", "control-plane")
}

// A run has this many random steps with faults, and then at most this many without.
const faultySteps, cleanSteps = 120, 400

type simulation struct {
	*fixture
	random  *rand.Rand
	proxy   *faultyProxy
	subject subject
	upgrade fleet.Upgrade // as of the last check
	spare   int           // the writes allowed beyond the plan's own: those of earlier plans, and repeats of reverted ones
	history []string

	waitTimeout  time.Duration // how long to wait for discovery
	missedEvents bool          // discovery's watches have had faults
	mayWaive     bool          // a worker has died since the first write

	mu     sync.Mutex
	broken string // the first promise that was broken
}

func newSimulation(t *testing.T, seed int, problems clusterProblems, pace func(*fixture)) *simulation {
	kind := subjects[seed%len(subjects)]
	if i, pinned := pinnedSeeds[seed]; pinned {
		kind = subjects[i]
	}
	s := &simulation{fixture: openFixture(t, silent, pace), random: rand.New(rand.NewPCG(uint64(seed), 0)), waitTimeout: waitTimeout}
	s.note(fmt.Sprintf("%s, with %+v", kind.name, problems))
	s.proxy = newFaultyProxy(uint64(seed), s.checkWrite)
	s.sandbox.Intercept(s.proxy.intercept) // first, so that discovery's watches run over it
	s.subject = kind.make(s.fixture, problems)
	if s.driver.blind { // otherwise the watches keep real caches
		for _, kind := range []fleet.Kind{fleet.CAPI, eksa.Kind} {
			s.drivers[kind] = newLyingCache(s.drivers[kind], seed)
		}
	}
	s.DB.AroundCommit(s.checkCommit)
	// A probe that is still running would get faults that depend on timing.
	idle := func() bool { return s.clusters.Load().Depth == 0 }
	s.require(testkit.Eventually(waitTimeout, idle), "the first checks never end")
	s.proxy.forget()
	return s
}

func (s *simulation) run() {
	for step := 0; !s.check() && !s.over(); step++ {
		switch {
		case s.injectDueProblem():
		case step < faultySteps && !s.upgrade.State.Final():
			s.stepWithFaults()
		case step < faultySteps+cleanSteps:
			s.proxy.set(faultRates{})
			s.subject.unblock()
			if s.resolveAsUser() {
				step = faultySteps / 2 // the second plan gets faults too
			}
			s.actAsUser()
			s.subject.step()
			s.reconcile()
		default:
			s.require(false, "promise 10: the upgrade never ends, even without faults")
		}
	}
}

// over is also true once the controllers have finished what was cancelled.
func (s *simulation) over() bool {
	return s.upgrade.State == fleet.Succeeded || s.upgrade.State.Final() && !s.subject.behind(fleet.PhaseControlPlane) && !s.subject.behind(fleet.PhaseWorkers)
}

func (s *simulation) stepWithFaults() {
	s.missedEvents = true
	s.proxy.set(faultRates{s.random.Uint32(), []int{0, 0, 30, 100}[s.random.IntN(4)], []int{0, 0, 0, 10}[s.random.IntN(4)], 50})
	switch roll := s.random.IntN(100); {
	case roll < 35:
		s.note("the controllers take a step")
		s.subject.step()
	case roll < 50 || s.upgrade.ID == "":
		s.actAsUser()
	case roll < 88:
		s.reconcile()
	case roll < 95:
		what, undoing := s.subject.editOutside(s.random, s.upgrade)
		if s.note("someone " + what); undoing {
			s.spare++
			s.proxy.forget()
		}
	case roll < 97:
		jump := []time.Duration{-48 * time.Hour, -time.Minute, time.Hour, 25 * time.Hour}[s.random.IntN(4)]
		s.note("the clock jumps by " + jump.String())
		s.skew.Add(int64(jump))
	case roll < 99:
		s.decide(fleet.Pause)
	default:
		_, err := s.subject.request()
		s.require(err != nil, "promise 2: a cluster has two active upgrades")
	}
}

func (s *simulation) reconcile() {
	if s.upgrade.ID != "" {
		err := s.upgrades.Reconcile(s.ctx(), s.upgrade.ID)
		u := testkit.Must(s.DB.Upgrade(s.ctx(), s.upgrade.ID))
		s.note(fmt.Sprintf("Slipway reconciles with %+v, and is %s: %s", s.proxy.now(), u.State, u.Status))
		s.require(fault.CodeOf(err) != fault.Internal, "a fault of the network is taken for Slipway's own: %v", err)
	}
}

// actAsUser takes the action that the upgrade waits for.
func (s *simulation) actAsUser() {
	switch u := s.upgrade; {
	case u.ID == "":
		u, err := s.subject.request()
		s.note(fmt.Sprint("someone requests the upgrade: ", err))
		if s.upgrade = u; err != nil { // a probe may have hit a fault, and no other is scheduled here
			testkit.Check(s.clusters.Reconcile(s.ctx(), s.named("prod").ID))
		}
	case u.Allows(fleet.Approve):
		s.decide(fleet.Approve)
	case u.Allows(fleet.Resume):
		s.decide(fleet.Resume)
	case u.Allows(fleet.Waive) && s.mayWaive:
		s.decide(fleet.Waive)
	case u.Allows(fleet.Retry):
		s.decide(fleet.Retry)
	}
}

func (s *simulation) decide(action fleet.Action) {
	_, err := s.upgrades.Decide(s.ctx(), s.upgrade.ID, fleet.Decision{Action: action, By: approver, PlanHash: s.upgrade.Plan.Hash(), Reason: "a random choice"})
	s.note(fmt.Sprintf("someone chooses to %s: %v", action, err))
}

func (s *simulation) note(line string) { s.history = append(s.history, line) }

func (s *simulation) require(holds bool, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !holds && s.broken == "" {
		s.broken = fmt.Sprintf(format, args...)
	}
}

// check compares the stored upgrade with the simulated cluster, and reports whether any promise is broken.
func (s *simulation) check() (broken bool) {
	if s.upgrade.ID != "" {
		s.upgrade = testkit.Must(s.DB.Upgrade(s.ctx(), s.upgrade.ID))
		for _, phase := range s.upgrade.Phases() {
			s.require(phase.State != fleet.StepDone || !s.subject.behind(phase.Name), "promise 4: the phase %s is done, and has something old left", phase.Name)
		}
		// Once that worker is gone, only a stale read can show it, and waiting is then correct.
		if capi, ok := s.subject.(*capiSubject); ok && slices.Contains(capi.cluster.Nodes("a"), capi.dead) {
			issues := s.upgrade.Progress[s.upgrade.Current()].Issues
			s.require(!strings.Contains(fmt.Sprint(issues), capi.dead), "promise 10: a worker that was dead before holds a step: %v", issues)
		}
		writes := slices.DeleteFunc(slices.Clone(s.upgrade.Plan.Steps), func(step fleet.Step) bool { return len(step.Changes) == 0 })
		s.require(s.subject.effects() <= len(writes)+s.spare, "promise 3: %d writes took effect, where the plan has %d", s.subject.effects(), len(writes))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken != ""
}

// refreshesInsights matches the only write that needs no approval or intent. It changes nothing in the cluster, and EKS records it.
func refreshesInsights(r sandbox.Request) bool {
	return strings.HasPrefix(r.Name, "eks:StartInsightsRefresh")
}

func (s *simulation) checkWrite(r sandbox.Request) {
	if refreshesInsights(r) {
		return
	}
	started := testkit.Must(s.DB.StartedUpgrades(context.Background()))
	if len(started) == 0 {
		s.require(false, "promise 1: %s, with no upgrade under way", r.Name)
		return
	}
	u := started[0]
	valid := func(a fleet.Approval) bool {
		return a.PlanHash == u.Plan.Hash() && (s.Now().Before(a.ExpiresAt) || u.InEtcdHandOff())
	}
	s.require(u.NeedsReconcile() && u.State != fleet.Paused && slices.ContainsFunc(u.Approvals, valid), "promise 1: %s while %s, approved by %+v", r.Name, u.State, u.Approvals)
	s.require(u.Progress[u.Current()].Write == fleet.WriteIntended, "promise 3: %s has no stored intent", r.Name)
	s.require(u.Plan.Steps[u.Current()].Phase != fleet.PhaseWorkers || !s.subject.behind(fleet.PhaseControlPlane), "promise 5: %s passes the control plane", r.Name)
}

func (s *simulation) checkCommit(pending db.Reader, commit func() error) error {
	state := func(r db.Reader) (states []fleet.UpgradeState) {
		for _, u := range testkit.Must(r.Upgrades(context.Background(), fleet.Query{})).Items {
			states = append(states, u.State)
		}
		return states
	}
	if from, to := state(s.DB.Reader), state(pending); !slices.Equal(from, to) {
		s.require(len(auditTrail(pending)) > len(auditTrail(s.DB.Reader)), "promise 6: it goes from %s to %s with no audit row", from, to)
	}
	return commit()
}

// inLockstep makes the runner reconcile only when the test says so, and never back off from EKS.
func inLockstep(w *fixture) {
	w.manual["upgrade"], w.driver.blind, w.options.EKSPoll = true, true, time.Nanosecond
}
