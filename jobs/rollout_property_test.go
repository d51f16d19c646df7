package jobs_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"slipway/cmd/slipway/wiring"
	"slipway/db"
	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
	"slipway/jobs/clusters"
	"slipway/jobs/upgrades"
)

const (
	modelCap      = 2
	modelSoak     = 3 * time.Hour
	modelLifetime = 30 * time.Hour
)

// history runs the real services on SQLite, step by step, over a fake fleet that checks each write against its own model.
type history struct {
	jobs.Env
	*rapid.T
	key       *auth.Key
	services  handlers.Services
	upgrades  *upgrades.Service
	rollouts  *upgrades.Rollouts
	id        string
	now       time.Time
	fakeFleet *fakeFleet

	waves     []fleet.WaveSpec
	waveOf    map[string]int
	approvals map[fleet.Stage]map[string]time.Time // those of a single upgrade are under its cluster's ID
	exempt    time.Time
	stopped   bool
	paused    bool
	skipped   map[string]bool // or left out
	patchModel
}

// fakeFleet has clusters with two parts, each of which is at a minor.
type fakeFleet struct {
	clusters.Inspector
	clusters.Discoverer
	clusters.Authenticator
	judge       func(cluster string)
	judgePatch  func(c fleet.Cluster, from, to string)
	now         func() time.Time
	unplannable map[string]bool

	mu       sync.Mutex
	minors   map[string]int // by the cluster's ID and the part
	broken   map[string]bool
	rolling  map[string]bool // from a hop's first write to its verification
	finished map[string]time.Time

	images, previewed map[string]string // previewed is the image that the main rollout first planned with, until it writes
	patching          map[string]bool
	outcomes          map[string]fleet.CheckOutcome // of the check, where it does not pass
	evaluated         map[string]modelEvaluation
	passedAt          map[string]time.Time
}

func (*fakeFleet) Info() fleet.KindInfo { return fleet.KindInfo{Kind: fleet.CAPI} }

func (*fakeFleet) Describe(fleet.Cluster, []fleet.Node) fleet.Inventory { return fleet.Inventory{} }

func (t *fakeFleet) Plan(_ context.Context, target fleet.Target, r fleet.Request) (fleet.Plan, error) {
	if t.unplannable[target.Cluster.ID] {
		return fleet.Plan{}, fault.Errorf(fault.Conflict, "it is paused")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	id := target.Cluster.ID
	if r.Patch || len(r.Revert) > 0 {
		return t.planImage(id, r)
	}
	if _, seen := t.previewed[id]; !seen && t.minors[id+string(fleet.PhaseControlPlane)] == 0 {
		t.previewed[id] = t.images[id]
	}
	plan := fleet.Plan{To: r.Version.String(), Warnings: []string{"it has " + t.images[id]}}
	for _, phase := range []fleet.PhaseName{fleet.PhaseControlPlane, fleet.PhaseWorkers, fleet.PhaseVerify} {
		plan.Steps = append(plan.Steps, fleet.Step{Phase: phase, Version: plan.To, Object: fleet.Ref{Name: target.Cluster.ID + string(phase)}})
	}
	return plan, nil
}

func (t *fakeFleet) Observe(_ context.Context, target fleet.Target, step fleet.Step) (fleet.Observation, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch id := target.Cluster.ID; {
	case t.broken[id]:
		return fleet.Observation{Verdict: fleet.Drifted}, nil
	case step.Phase == fleet.PhaseVerify:
		delete(t.rolling, id)
		delete(t.patching, id)
	case len(step.Changes) > 0:
		if t.images[id] != step.Changes[0].New {
			return fleet.Observation{Verdict: fleet.NotStarted}, nil
		}
	case t.minors[step.Object.Name] != parsed(step.Version).Minor:
		return fleet.Observation{Verdict: fleet.NotStarted}, nil
	}
	return fleet.Observation{Verdict: fleet.Done}, nil
}

func (t *fakeFleet) Apply(_ context.Context, target fleet.Target, step fleet.Step) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id := target.Cluster.ID; len(step.Changes) > 0 {
		t.judgePatch(target.Cluster, t.images[id], step.Changes[0].New)
		t.images[id], t.patching[id] = step.Changes[0].New, true
		return "", nil
	}
	t.rolling[target.Cluster.ID], t.minors[step.Object.Name] = true, parsed(step.Version).Minor
	t.judge(target.Cluster.ID)
	return "", nil
}

func (*fakeFleet) Preflight(context.Context, fleet.Target, fleet.Plan, []fleet.Removal) ([]fleet.Result, error) {
	return nil, nil
}

func (*fakeFleet) Peek(context.Context, fleet.Target, fleet.Step) (fleet.Observation, bool) {
	return fleet.Observation{}, false
}

func (*fakeFleet) Watch(ctx context.Context, _ fleet.Target, _ fleet.Step, _ func()) error {
	<-ctx.Done()
	return nil
}

func (*fakeFleet) SignIn(_ context.Context, c fleet.Cluster, _ fleet.Kubeconfig) (fleet.Target, error) {
	return fleet.Target{Cluster: c}, nil
}

func (*fakeFleet) Forget(fleet.ClientKey) {}

func (*fakeFleet) Inspect(context.Context, fleet.Target) (fleet.Report, []fleet.Node, error) {
	return fleet.Report{}, nil, nil
}

func (*fakeFleet) CNI(context.Context, fleet.Target, []fleet.Node, bool) fleet.Observation {
	return fleet.Observation{Verdict: fleet.Done}
}

func (*fakeFleet) Kubeconfig(context.Context, fleet.Target) (fleet.Kubeconfig, error) {
	return nil, nil
}

// restart forgets all that is not in the database.
func (h *history) restart() {
	h.stop()
	h.services = wiring.Wire(h.Env, wiring.Options{
		Clusters: clusters.Options{Key: h.key},
		Upgrades: upgrades.Options{StallAfter: fleet.MaxDelay},
		Wrap: func(o *wiring.Options) {
			o.Clusters.Inspector, o.Clusters.Discoverer, o.Clusters.Authenticator, o.Upgrades.Drivers[fleet.CAPI] = h.fakeFleet, h.fakeFleet, h.fakeFleet, h.fakeFleet
			o.Clusters.Addons = emptyScan{}
			o.Upgrades.Checker = h.fakeFleet
			o.Clusters.Recognizers = nil // the fake fleet has no AWS
		},
	})
	h.upgrades, h.rollouts = h.services.Upgrades, h.services.Rollouts
}

func (h *history) stop() {
	if h.upgrades != nil {
		shutDown(h.services)
	}
}

// begin stores a fleet in which the cluster c0 is also the one that manages them all, and requests a rollout.
func (h *history) begin() {
	h.waves = make([]fleet.WaveSpec, rapid.IntRange(1, 3).Draw(h.T, "waves"))
	testkit.Check(h.DB.Update(h.Context(), func(tx db.Tx) error {
		testkit.Check(tx.AddCluster(h.Context(), fleet.Cluster{ID: "m", Name: "m", Report: fleet.Report{Identity: "c0"}}))
		testkit.Check(tx.SetCredential(h.Context(), fleet.Credential{ClusterID: "m", Encrypted: h.key.Encrypt(nil, "m")}))
		for i := range h.waves {
			h.waves[i] = fleet.WaveSpec{Concurrency: rapid.SampledFrom([]int{1, modelCap + 1}).Draw(h.T, "concurrency"), Soak: modelSoak, Approval: rapid.Bool().Draw(h.T, "approval")}
			faulty := i < len(h.waves)-1 && rapid.Bool().Draw(h.T, "no cluster can go")
			for range rapid.SampledFrom([]int{1, 3, 4, 5}).Draw(h.T, "clusters") {
				id := fmt.Sprint("c", len(h.waveOf))
				h.fakeFleet.unplannable[id], h.skipped[id] = faulty, faulty
				h.waveOf[id], h.waves[i].ClusterIDs = i, append(h.waves[i].ClusterIDs, id)
				testkit.Check(tx.AddCluster(h.Context(), fleet.Cluster{
					ID: id, Name: id, Kind: fleet.CAPI, ManagementID: "m", Source: fleet.Source{UID: id, Groups: []fleet.Group{{TemplateKind: "AWSMachineTemplate"}}}, Report: fleet.Report{Identity: id},
					Version: rapid.SampledFrom([]string{"v1.32.9", oldVersion}).Draw(h.T, "version"),
				}))
			}
		}
		return nil
	}))
	h.id = testkit.Must(h.rollouts.Request(h.Context(), operator, fleet.RolloutRequest{Version: "1.34", Waves: h.waves})).ID
}

func (h *history) judge(cluster string) {
	defer h.judgeChecks(cluster, false)
	h.judgeOvertaking(cluster)
	wave, atOnce, inWave := h.waveOf[cluster], 0, 0
	proven := wave == 0
	for other, its := range h.waveOf {
		proven = proven || its == wave-1 && !h.skipped[other]
		switch ended, done := h.fakeFleet.finished[other]; {
		case h.skipped[other]:
		case its < wave && (!done || h.now.Sub(ended) < modelSoak):
			h.Errorf("%s is written before %s has finished and soaked", cluster, other)
		case h.fakeFleet.rolling[other] && other != cluster && (other == "c0" || cluster == "c0"):
			h.Errorf("%s is written while %s rolls, and one manages the other", cluster, other)
		case h.fakeFleet.rolling[other]:
			atOnce++
			inWave += map[bool]int{true: 1}[its == wave]
		}
	}
	valid := 0
	for _, by := range []string{approver.Name, admin.Name} {
		if h.now.Sub(h.approvals[fleet.StagePlan][by]) < modelLifetime || h.now.Sub(h.approvals[fleet.Stage(cluster)][by]) < modelLifetime {
			valid++
		}
	}
	switch hour := h.now.Hour(); {
	case atOnce > modelCap || inWave > h.waves[wave].Concurrency:
		h.Errorf("%s is one of %d at once, and of %d in its wave", cluster, atOnce, inWave)
	case hour >= 10 && hour < 20 && !h.now.Before(h.exempt):
		h.Errorf("%s is written outside its window, at %s", cluster, h.now)
	case valid < 2 || (h.waves[wave].Approval || !proven) && len(h.approvals[fleet.Stage(fmt.Sprint("wave-", wave+1))]) < 2:
		h.Errorf("%s is written with the approvals %v, at %s", cluster, h.approvals, h.now)
	case h.stopped || h.paused || h.skipped[cluster]:
		h.Errorf("%s is written though a person has said no", cluster)
	}
}

// reconcile reconciles the rollout once. While a cluster has failed, that must start nothing.
func (h *history) reconcile() {
	started := func(r fleet.Rollout) (ids []string) {
		for _, m := range r.Members {
			if m.Upgrade.Started {
				ids = append(ids, m.UpgradeID)
			}
		}
		return ids
	}
	h.now = h.now.Add(time.Millisecond)
	before := h.rollout()
	testkit.Check(h.rollouts.Reconcile(h.Context(), h.id))
	if before.Counts[fleet.MemberTroubled] > 0 && !slices.Equal(started(before), started(h.rollout())) {
		h.Errorf("an upgrade has started while another is in trouble")
	}
	after := h.rollout()
	for _, m := range after.Members {
		if strings.Contains(m.LeftOut, "already has an active upgrade") { // a patch was requested before the preview
			h.skipped[m.ClusterID] = true
		}
	}
	for _, m := range before.Watched() {
		if last := h.fakeFleet.evaluated[m.ClusterID]; last == (modelEvaluation{fleet.CheckFailed, h.now}) && !h.waived[m.ClusterID] {
			if h.seen["failed soak"]++; after.State != fleet.NeedsAttention {
				h.Errorf("the check of %s has failed in its soak, and the rollout is %s", m.ClusterID, after.State)
			}
		}
	}
	for _, r := range h.sideRollouts() {
		testkit.Check(h.rollouts.Reconcile(h.Context(), r.ID))
	}
}

func (h *history) rollout() fleet.Rollout { return testkit.Must(h.DB.Rollout(h.Context(), h.id)) }

// run reconciles some of the upgrades.
func (h *history) run(picks func() bool) {
	testkit.Check(h.upgrades.StartScheduled(h.Context()))
	for _, u := range testkit.Must(h.DB.ActiveUpgrades(h.Context())) {
		if picks() {
			for range 2 { // preflight and the checks each take one
				testkit.Check(h.upgrades.Reconcile(h.Context(), u.ID))
			}
		}
	}
	for _, m := range h.rollout().Members {
		if strings.Contains(m.Skipped, "changed it before its soak") {
			h.skipped[m.ClusterID] = true
			delete(h.fakeFleet.finished, m.ClusterID)
		}
		if _, known := h.fakeFleet.finished[m.ClusterID]; !known && m.State() == fleet.MemberDone {
			h.fakeFleet.finished[m.ClusterID] = h.now
		}
	}
}

// act tries a decision, and tells the model if it was taken.
func (h *history) act(action fleet.Action, by account.User, cluster string) {
	r := h.rollout()
	stage := cmp.Or(r.Stage(h.now), fleet.StagePlan)
	if _, err := h.rollouts.Decide(h.Context(), h.id, fleet.Decision{Action: action, By: by, PlanHash: r.PlanHash, ClusterID: cluster, Reason: "why not"}); err != nil {
		if fault.CodeOf(err) == fault.Internal {
			h.Fatal(err)
		}
		return
	}
	switch action {
	case fleet.Approve:
		h.noteApproval(stage, by)
	case fleet.Pause, fleet.Resume:
		h.paused = action == fleet.Pause
	case fleet.Skip:
		h.skipped[cluster] = true
	case fleet.OverrideWindow:
		h.exempt = h.now.Add(24 * time.Hour)
	}
}

func (h *history) noteApproval(stage fleet.Stage, by account.User) {
	if h.approvals[stage] == nil {
		h.approvals[stage] = map[string]time.Time{}
	}
	h.approvals[stage][by.Name] = h.now
}

// approveAll has one person approve the rollout, and each upgrade whose approval has run out under way.
func (h *history) approveAll(by account.User) {
	h.act(fleet.Approve, by, "")
	h.decideSideRollouts(fleet.Approve, by)
	for _, u := range testkit.Must(h.DB.ActiveUpgrades(h.Context())) {
		if _, err := h.upgrades.Decide(h.Context(), u.ID, fleet.Decision{Action: fleet.Approve, By: by, PlanHash: u.Plan.Hash()}); err != nil {
			continue
		}
		if h.noteApproval(fleet.Stage(u.ID), by); u.RolloutID == h.id {
			h.noteApproval(fleet.Stage(u.ClusterID), by)
		}
	}
}

var moves = []string{"work", "work", "work", "approve", "patch", "work", "approve", "alert", "revert", "time", "restart", "act", "waive", "break", "switch"}

func (h *history) step() {
	cluster := fmt.Sprint("c", rapid.IntRange(0, len(h.waveOf)-1).Draw(h.T, "cluster"))
	person := rapid.SampledFrom([]account.User{approver, admin}).Draw(h.T, "person")
	switch rapid.SampledFrom(moves).Draw(h.T, "move") {
	case "work":
		h.reconcile()
		for range 3 {
			h.run(func() bool { return rapid.IntRange(0, 3).Draw(h.T, "look") < 3 })
		}
	case "approve":
		h.approveAll(person)
	case "time":
		h.now = h.now.Add(time.Duration(rapid.IntRange(1, 12).Draw(h.T, "hours")) * time.Hour)
	case "restart":
		h.restart()
	case "act":
		h.act(rapid.SampledFrom([]fleet.Action{fleet.Resume, fleet.Retry, fleet.Pause, fleet.Skip, fleet.OverrideWindow}).Draw(h.T, "action"), person, cluster)
	case "break":
		h.fakeFleet.broken = map[string]bool{cluster: true}
	case "alert":
		h.alert(cluster)
	case "waive":
		h.waive(person)
	case "patch":
		h.patch(cluster)
	case "revert":
		h.revert()
	case "switch":
		if h.stopped = !h.stopped && person.ID == admin.ID; h.stopped {
			testkit.Must(h.upgrades.PauseAll(h.Context(), admin, "why not"))
		} else {
			testkit.Check(h.upgrades.ResumeAll(h.Context(), admin))
		}
	}
}

// finish takes every obstacle away, the alerts last, and expects every rollout and upgrade to end well.
func (h *history) finish() {
	h.fakeFleet.broken, h.stopped = nil, false
	testkit.Check(h.upgrades.ResumeAll(h.Context(), admin))
	for round := 0; len(testkit.Must(h.DB.ActiveRollouts(h.Context())))+len(testkit.Must(h.DB.ActiveUpgrades(h.Context()))) > 0; round++ {
		if round > 400 {
			for _, m := range h.rollout().Members {
				h.Logf("%s: %+v", m.ClusterID, m.Upgrade)
			}
			h.Fatalf("the rollouts do not end: %s, %+v", h.rollout().Status, h.sideRollouts())
		}
		if round == 0 || round >= 30 {
			h.fakeFleet.outcomes = nil
		} else {
			h.disturb()
		}
		h.unstickSideRollouts()
		h.act(fleet.Retry, admin, "")
		h.act(fleet.Resume, admin, "")
		h.approveAll(approver)
		h.approveAll(admin)
		for range 4 {
			h.reconcile()
			h.run(func() bool { return true })
		}
		h.now = h.now.Add(2 * time.Hour)
	}
	for cluster := range h.waveOf {
		if _, done := h.fakeFleet.finished[cluster]; !done && !h.skipped[cluster] {
			r := h.rollout()
			h.Errorf("the rollout has ended without %s: %s", cluster, r.Member(cluster).Detail())
		}
	}
	if r := h.rollout(); (r.State == fleet.Succeeded) != (len(h.fakeFleet.finished) > 0) {
		h.Errorf("the rollout is %s, with %d clusters upgraded", r.State, len(h.fakeFleet.finished))
	}
}

func TestOrderCapsWindowsAndApprovalsHoldThroughRestarts(t *testing.T) {
	testkit.Seed(t, 15)
	rules := fleet.Rules{
		MaxRunning: modelCap,
		Checks:     []fleet.TeamCheck{{Name: "alerts", URL: "{{cluster}}", Interval: time.Minute}},
		Policies:   []fleet.PolicyRule{{Policy: fleet.Policy{Approvals: 2, Lifetime: modelLifetime}}},
		Calendar: fleet.Calendar{Windows: []fleet.Window{
			{Zone: time.UTC, Days: []time.Weekday{0, 1, 2, 3, 4, 5, 6}, Start: 20 * time.Hour, End: 10 * time.Hour},
		}},
	}
	keyFile := t.TempDir() + "/key"
	testkit.Check(auth.CreateKeyFile(keyFile))
	seen := map[string]int{}
	rapid.Check(t, func(rt *rapid.T) {
		h := &history{
			T: rt, key: testkit.Must(auth.ReadKeyFile(keyFile)), now: time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC),
			waveOf: map[string]int{}, approvals: map[fleet.Stage]map[string]time.Time{}, skipped: map[string]bool{},
			patchModel: patchModel{
				frozen: map[string]string{}, before: map[string]string{}, patchedAt: map[string]time.Time{}, wroteAt: map[string]time.Time{}, waived: map[string]bool{}, seen: seen,
			},
		}
		h.fakeFleet = &fakeFleet{
			judge: h.judge, judgePatch: h.judgePatch, now: func() time.Time { return h.now },
			unplannable: map[string]bool{}, minors: map[string]int{}, rolling: map[string]bool{}, finished: map[string]time.Time{},
			images: map[string]string{}, previewed: map[string]string{}, patching: map[string]bool{}, evaluated: map[string]modelEvaluation{}, passedAt: map[string]time.Time{},
		}
		h.Env = jobs.Env{DB: testkit.Must(db.Open(t.Context(), t.TempDir()+"/db")), Log: slog.New(slog.DiscardHandler), Now: h.fakeFleet.now, Rules: func() fleet.Rules {
			current, images := rules, map[string]string{"aws": h.catalogImage}
			current.Catalog = fleet.Catalog{{Version: parsed("v1.32.9"), Images: images}, {Version: parsed(oldVersion), Images: images}, {Version: parsed(newVersion)}}
			return current
		}}
		defer h.DB.Close()
		h.restart()
		defer h.stop()
		h.begin()
		for range 80 {
			h.step()
		}
		h.finish()
	})
	for _, kind := range []string{"patch", "revert", "overtaken", "failed soak", "waiver"} {
		if seen[kind] == 0 && !testing.Short() { // the quick tier runs only one history
			t.Errorf("no history has a %s, among %v", kind, seen)
		}
	}
	t.Log(seen)
}

type emptyScan struct{}

func (emptyScan) Find(context.Context, fleet.Target, fleet.AddonCatalog) (fleet.AddonScan, error) {
	return fleet.AddonScan{}, nil
}
