package jobs_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"slipway/cmd/slipway/wiring"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// monitor stands in for the team's monitoring. Unless a test says otherwise, every check passes.
type monitor struct {
	mu      sync.Mutex
	results map[string]fleet.CheckResult // by the cluster's name
	hung    map[string]chan struct{}
	calls   map[string]int
}

var alertsCheck = fleet.TeamCheck{Name: "alerts", Type: fleet.AlertmanagerCheck, Matchers: []string{`cluster="{{cluster}}"`}, Interval: 20 * time.Millisecond}

func newMonitor() *monitor {
	return &monitor{results: map[string]fleet.CheckResult{}, hung: map[string]chan struct{}{}, calls: map[string]int{}}
}

func (m *monitor) watches(w *fixture) {
	w.Rules.Checks, w.options.Upgrades.Resync = []fleet.TeamCheck{alertsCheck}, 50*time.Millisecond
	w.wrap(func(o *wiring.Options) { o.Upgrades.Checker = m })
}

func (m *monitor) Evaluate(ctx context.Context, _ fleet.TeamCheck, values map[string]string) fleet.CheckResult {
	m.mu.Lock()
	m.calls[values["cluster"]]++
	result, set := m.results[values["cluster"]]
	hung := m.hung[values["cluster"]]
	m.mu.Unlock()
	if hung != nil {
		select {
		case <-hung:
		case <-ctx.Done():
		}
	}
	if !set {
		result.Outcome = fleet.CheckPassed
	}
	return result
}

func (m *monitor) set(cluster string, result fleet.CheckResult) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.results[cluster] = result
}

// fire makes exactly these alerts fire for a cluster.
func (m *monitor) fire(cluster string, alerts ...string) {
	result := fleet.CheckResult{Outcome: fleet.CheckPassed}
	for _, alert := range alerts {
		result.Outcome, result.Failures = fleet.CheckFailed, append(result.Failures, fleet.HealthIssue{Key: alert, Message: alert + " is firing"})
	}
	m.set(cluster, result)
}

func (m *monitor) callsFor(cluster string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls[cluster]
}

var noAnswer = fleet.CheckResult{Outcome: fleet.CheckUnknown, Message: "connection refused"}

func (v upgradeFixture) awaitHold(words string) fleet.Upgrade {
	v.t.Helper()
	v.await("a check to hold the upgrade with "+words, func() bool {
		u := v.upgrade()
		return len(u.Progress[u.Current()].Issues) > 0 && u.HeldByCheck() && u.Checks.Issues[0].Message == words
	})
	return v.upgrade()
}

func (v upgradeFixture) awaitSuccess() {
	v.t.Helper()
	v.await("the upgrade to succeed", func() bool { return v.upgrade().State == fleet.Succeeded })
}

func (w *fixture) failedChecks(upgradeID string) fleet.List[fleet.CheckRecord] {
	return testkit.Must(w.DB.CheckResults(w.ctx(), upgradeID, fleet.Query{State: string(fleet.CheckFailed)}))
}

func TestAFailingCheckHoldsEachWriteUntilItPasses(t *testing.T) {
	team := newMonitor()
	v := newFixture(t, team.watches).request("v1beta2", prod(), fleet.Request{})
	v.driver.onApply(func(step fleet.Step, call func() error) error { // each roll sets off an alert
		team.fire("prod", "After "+step.Object.Name)
		return call()
	})
	team.fire("prod", "Before")
	v.decide(fleet.Approve)

	steps := slices.DeleteFunc(v.upgrade().Plan.Steps, func(s fleet.Step) bool { return len(s.Changes) == 0 })
	requireEqual(t, "the steps that write", len(steps), 3)
	alert := "Before"
	for i, step := range steps {
		u := v.awaitHold("the check alerts fails: " + alert + " is firing")
		requireEqual(t, "the state", u.State, fleet.NeedsAttention)
		requireWords(t, u.Status, "Waiting to write to "+step.Object.String(), alert)
		v.restart()
		failures := v.failedChecks(v.id).Total
		v.await("two more results", func() bool { return v.failedChecks(v.id).Total > failures+1 })
		requireEqual(t, "the writes so far", len(v.writes()), i)
		team.fire("prod")
		alert = "After " + step.Object.Name
	}
	v.awaitSuccess()
	requireEqual(t, "whether it has a start", v.upgrade().StartedAt.IsZero(), false)
}

func TestNoAnswerIsNoPassAndItsWaiverHidesNoAlert(t *testing.T) {
	team := newMonitor()
	v := newFixture(t, team.watches).request("v1beta2", prod(), fleet.Request{})
	team.set("prod", noAnswer)
	v.decide(fleet.Approve)
	requireEqual(t, "the state within the grace period", v.awaitHold("the check alerts has no result: connection refused").State, fleet.Running)
	v.skew.Add(int64(61 * time.Second))
	v.awaitState(fleet.NeedsAttention)
	requireEqual(t, "the writes", v.writes(), nil)

	v.driver.onApply(func(_ fleet.Step, call func() error) error { team.fire("prod", "Known"); return call() })
	waive := func(reason string) error {
		_, err := v.upgrades.Decide(v.ctx(), v.id, fleet.Decision{Action: fleet.Waive, By: approver, Reason: reason})
		return err
	}
	testkit.WantError(t, waive(" "), fault.Invalid, "needs a reason")
	testkit.Check(waive("Alertmanager is being moved"))
	v.awaitHold("the check alerts fails: Known is firing")

	v.driver.onApply(func(_ fleet.Step, call func() error) error { team.fire("prod", "Known", "New"); return call() })
	testkit.Check(waive("we know"))
	requireEqual(t, "the issues", len(v.awaitHold("the check alerts fails: New is firing").Checks.Issues), 1)
	requireEqual(t, "the writes", v.writes(), []string{patchControlPlane, patchWorkers})
	testkit.Check(waive("that too"))
	v.awaitSuccess()
}

func TestACheckFollowsBothSetsOfLabelsAndEndsWithItsConfig(t *testing.T) {
	team := newMonitor()
	c := newFixture(t, team.watches, func(w *fixture) {
		w.Rules.Checks[0].Selector, w.Rules.Checks[0].URL = "wave=prod", "https://alerts.example.com/{{labels.team}}"
	}).gather(in("prod", "a"))
	v := upgradeFixture{fixture: c.fixture, management: c.management, cluster: c.simulated["a"]}.submit(fleet.Request{})
	v.set("Cluster", "a", `metadata.labels["wave"]`, "dev")
	v.await("the new label", func() bool { return v.named("a").Labels["wave"] == "dev" })
	v.decide(fleet.Approve)
	v.awaitHold("the check alerts has no result: the cluster has no label team")
	requireEqual(t, "the calls", team.callsFor("a"), 0)

	v.reload(func(r *fleet.Rules) { r.Checks = nil })
	v.awaitSuccess()
}

func TestAHungCheckDelaysNoOtherUpgrade(t *testing.T) {
	team := newMonitor()
	team.hung["slow"] = make(chan struct{})
	c := newFixture(t, team.watches).gather(in("1", "slow"), in("1", "quick"))
	slow := upgradeFixture{fixture: c.fixture, management: c.management, cluster: c.simulated["slow"]}.submit(fleet.Request{})
	quick := upgradeFixture{fixture: c.fixture, management: c.management, cluster: c.simulated["quick"]}.submit(fleet.Request{})
	slow.decide(fleet.Approve)
	if !testkit.Eventually(waitTimeout, func() bool { return team.callsFor("slow") > 0 }) {
		t.Fatal("the check never ran")
	}
	quick.decide(fleet.Approve)
	quick.awaitSuccess()
	c.requireWritten("quick")
	close(team.hung["slow"])
	slow.awaitSuccess()
}

func TestAnUpgradeThatACheckHoldsAtItsStartTakesNoSlot(t *testing.T) {
	team := newMonitor()
	team.set("held", noAnswer)
	c := newFixture(t, team.watches, func(w *fixture) { w.Rules.MaxRunning = 1 }).gather(in("1", "held"), in("1", "other"))
	held, other := c.single("held").submit(fleet.Request{}), c.single("other").submit(fleet.Request{HoldWorkers: true})
	held.decide(fleet.Approve)
	held.awaitHold("the check alerts has no result: connection refused")
	other.decide(fleet.Approve)
	other.awaitState(fleet.AwaitingApproval) // of its workers

	team.fire("held")
	requireWords(t, held.awaitState(fleet.Scheduled).Status, "free slot")
	c.requireWritten("other")
	other.decide(fleet.Approve)
	held.awaitSuccess()
}

func TestNoCheckHoldsAPausedControlPlaneInEtcdsHandOff(t *testing.T) {
	team := newMonitor()
	v := newFixture(t, team.watches).request("v1beta2", prod(managedEtcd), fleet.Request{Options: fleet.Options{EtcdVersion: "3.6.5"}})
	v.driver.onApply(func(_ fleet.Step, call func() error) error { team.fire("prod", "EtcdMemberDown"); return call() })
	v.decide(fleet.Approve)
	u := v.awaitHold("the check alerts fails: EtcdMemberDown is firing")
	requireEqual(t, "the phase that is held", u.Plan.Steps[u.Current()].Phase, fleet.PhaseWorkers)
}

func soaking(labels ...string) []fleet.WaveSpec {
	all := waves(1, labels...)
	all[0].Soak = time.Hour
	return all
}

func (c *rolloutFixture) awaitHalt(words string) {
	c.t.Helper()
	requireWords(c.t, c.awaitRollout(fleet.NeedsAttention, "Halted").Status, words)
}

func TestAnAlertInASoakHaltsWhateverTheToleranceUntilItIsWaived(t *testing.T) {
	team := newMonitor()
	c := newFixture(t, hasCatalog, team.watches).gather(in("1", "canary"), in("2", "prod"))
	c.preview(fleet.RolloutRequest{Waves: soaking("1", "2"), Tolerance: 5}).decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "soaks until")
	team.fire("canary", "Errors")
	c.awaitHalt("Halted by canary: Since its upgrade, the check alerts fails: Errors is firing")
	requireEqual(t, "the last result is of the soak", c.failedChecks(c.member("canary").UpgradeID).Items[0].Soak, true)

	c.skew.Add(int64(2 * time.Hour))
	c.restart()
	c.decide(fleet.Resume)
	c.awaitHalt("Errors is firing")
	waiver := fleet.Decision{Action: fleet.Waive, By: approver, Reason: "a known fault of the app"}
	for words, change := range map[string]func(*fleet.Decision){
		"takes the approver role": func(d *fleet.Decision) { d.By = operator },
		"someone else must waive": func(d *fleet.Decision) { d.By.ID = operator.ID },
		"needs a reason":          func(d *fleet.Decision) { d.Reason = "" },
		"have changed since":      func(d *fleet.Decision) { d.IssuesHash = "0123" },
		"no check holds a":        func(d *fleet.Decision) { d.ClusterID = c.member("prod").ClusterID },
	} {
		d := waiver
		change(&d)
		requireWords(t, fault.MessageOf(c.try(d)), words)
	}
	c.requireWritten("canary")

	testkit.Check(c.try(waiver))
	if left := c.rollout().Waves[0].SoakEnd().Sub(c.Now()); left < 50*time.Minute {
		t.Errorf("the soak has %s left, so it ran on during the halt", left)
	}
	c.skew.Add(int64(time.Hour))
	c.awaitRollout(fleet.Succeeded, "Upgraded 2 clusters")
}

func TestASoakEndsOnlyOnAResultFromAfterIt(t *testing.T) {
	team := newMonitor()
	c := newFixture(t, hasCatalog, team.watches, func(w *fixture) { w.Rules.Checks[0].Interval = 24 * time.Hour }).gather(in("1", "canary"), in("2", "prod"))
	c.launch(soaking("1", "2")).awaitRollout(fleet.Running, "soaks until")
	c.await("the soak's first result", func() bool { return len(c.member("canary").Checks.Latest) > 0 })
	team.set("canary", noAnswer)
	c.skew.Add(int64(2 * time.Hour))
	c.awaitRollout(fleet.Running, "waiting to see canary healthy")
	c.await("no answer", func() bool { return len(c.member("canary").CheckIssues()) > 0 })
	c.skew.Add(int64(61 * time.Second))
	c.awaitHalt("has no result: connection refused")
	c.requireWritten("canary")

	team.fire("canary")
	c.decide(fleet.Retry)
	c.awaitRollout(fleet.Running, "soaks until")
}

func TestACheckThatHoldsAWriteHaltsItsRolloutAndIsWaivedThere(t *testing.T) {
	team := newMonitor()
	team.fire("a", "Errors")
	c := newFixture(t, hasCatalog, team.watches).gather(in("1", "a"), in("1", "b"))
	c.preview(fleet.RolloutRequest{Waves: waves(1, "1"), Tolerance: 5}).decide(fleet.Approve)
	c.awaitHalt("Halted by a: Waiting to write to")
	a := c.upgradeOf("a")
	failures := c.failedChecks(a.id).Total
	c.await("two more results", func() bool { return c.failedChecks(a.id).Total > failures+1 })
	c.requireWritten()

	testkit.Check(c.try(fleet.Decision{Action: fleet.Waive, By: approver, Reason: "it fired before"}))
	c.awaitRollout(fleet.Succeeded, "Upgraded 2 clusters") // the waiver lasts through the soak
}
