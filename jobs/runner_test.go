package jobs_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/testkit"
)

var (
	controlPlaneOnly = []string{"patch kubeadmcontrolplanes"}
	bothPatches      = []string{"patch kubeadmcontrolplanes", "patch machinedeployments"}
)

func (v upgradeFixture) requireWrites(want []string) {
	v.t.Helper()
	if diff := cmp.Diff(want, v.writes()); diff != "" {
		v.t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func (v upgradeFixture) requireSuccess(writes []string) {
	v.t.Helper()
	v.awaitState(fleet.Succeeded)
	v.requireWrites(writes)
	if v.cluster.WorkersStartedEarly() {
		v.t.Error("the workers were written before the control plane was done")
	}
}

// awaitStatus returns once one status has all the words. Name all that matter, since one on the way may have only some.
func (v upgradeFixture) awaitStatus(words ...string) fleet.Upgrade {
	v.t.Helper()
	return v.awaitUpgrade(fmt.Sprintf("the status to say %q", words), func(u fleet.Upgrade) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(u.Status, word) })
	})
}

// startFrozen approves with the cluster's controllers stopped, and returns once the control plane has been written.
func (v upgradeFixture) startFrozen() {
	v.t.Helper()
	v.cluster.Freeze(true)
	v.decide(fleet.Approve)
	v.awaitStatus("has not yet observed")
}

func (v upgradeFixture) setWorkersVersion(version string) {
	v.management.Edit("MachineDeployment", "default", "prod-general", `{"spec": {"template": {"spec": {"version": "`+version+`"}}}}`)
}

func TestAnApprovedUpgradeRunsEveryPhaseOnWatchEventsAlone(t *testing.T) {
	for _, apiVersion := range []string{"v1beta1", "v1beta2"} {
		t.Run(apiVersion, func(t *testing.T) {
			spec := smallCluster("prod")
			spec.Image = "ami-" + oldVersion
			v := newFixture(t).request(apiVersion, spec, fleet.Request{Images: fleet.Images{Default: "ami-" + newVersion}})
			v.decide(fleet.Approve)
			v.requireSuccess([]string{"create awsmachinetemplates", "patch kubeadmcontrolplanes", "create awsmachinetemplates", "patch machinedeployments"})
			v.await("the cluster to show its new version", func() bool {
				c := v.named("prod")
				return c.State == fleet.Stable && c.Version == newVersion
			})
		})
	}
}

func TestNothingIsWrittenWithoutAnApprovalEvenAfterARestart(t *testing.T) {
	w := newFixture(t)
	waiting := w.requestSmall()
	w.restart()
	// A second upgrade, run to its end, proves that the runner has had its chance.
	control := w.request("v1beta2", smallCluster("control"), fleet.Request{})
	control.decide(fleet.Approve)
	control.requireSuccess(bothPatches)
	waiting.requireWrites(nil)
}

func TestIntentIsCommittedBeforeEachWrite(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.driver.onApply(func(step fleet.Step, apply func() error) error {
		if u := v.upgrade(); u.Progress[u.Current()].Write != fleet.WriteIntended {
			t.Errorf("%s is written with no intent stored", step.Object)
		}
		return apply()
	})
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}

func TestNothingIsWrittenUntilTheIntentCanBeStored(t *testing.T) {
	v := newFixture(t).requestSmall()
	raw := testkit.Must(sql.Open("sqlite3", v.dbFile))
	defer raw.Close()
	testkit.Must(raw.ExecContext(v.ctx(), `CREATE TRIGGER broken BEFORE INSERT ON events WHEN NEW.action = 'upgrade.write'
		BEGIN SELECT RAISE(ABORT, 'the disk is full'); END`))

	var reads atomic.Int32
	firstTryOver := make(chan struct{})
	v.driver.onObserve(func(_ fleet.Step, observe func() error) error {
		if reads.Add(1) == 3 { // the first leads to preflight
			close(firstTryOver)
		}
		return observe()
	})
	v.decide(fleet.Approve)
	<-firstTryOver
	v.requireWrites(nil)

	testkit.Must(raw.ExecContext(v.ctx(), `DROP TRIGGER broken`))
	v.requireSuccess(bothPatches)
}

func TestAPauseLetsTheRollEndAndStartsNoOther(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.startFrozen()
	v.decide(fleet.Pause)
	v.cluster.Freeze(false)
	v.awaitStatus("Paused before the step")
	v.requireWrites(controlPlaneOnly)
	v.decide(fleet.Resume)
	v.requireSuccess(bothPatches)
}

func TestADecisionMadeDuringAReadStopsTheWriteThatWouldFollow(t *testing.T) {
	for _, action := range []fleet.Action{fleet.Pause, fleet.Cancel} {
		t.Run(string(action), func(t *testing.T) {
			v := newFixture(t).requestSmall()
			decided := make(chan struct{})
			decide := sync.OnceFunc(func() { v.decide(action); close(decided) })
			v.driver.onObserve(func(step fleet.Step, observe func() error) error {
				err := observe()
				if step.Phase == fleet.PhaseWorkers {
					decide()
				}
				return err
			})
			v.decide(fleet.Approve)
			<-decided
			control := v.request("v1beta2", smallCluster("control"), fleet.Request{})
			control.decide(fleet.Approve)
			control.requireSuccess(bothPatches)
			v.requireWrites(controlPlaneOnly)
		})
	}
}

func TestHeldWorkersWaitForASecondApproval(t *testing.T) {
	v := newFixture(t).request("v1beta2", smallCluster("prod"), fleet.Request{HoldWorkers: true})
	v.decide(fleet.Approve)
	v.awaitStatus("second approval")
	v.requireWrites(controlPlaneOnly)
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}

func TestAnApprovalThatExpiresMidwayMustBeGivenAgain(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.startFrozen()
	v.skew.Store(int64(fleet.ApprovalLifetime))
	v.cluster.Freeze(false)
	v.await("a new approval to be due, after a stall", func() bool { return strings.Contains(v.upgrade().Status, "new approval") })
	v.requireWrites(controlPlaneOnly)
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}

func TestAnUnhealthyCNIHoldsTheWorkersBack(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.startFrozen()
	v.cluster.BreakCNI(true)
	v.cluster.Freeze(false)
	v.awaitStatus("Waiting for the Nodes and the CNI", "CNI pod kube-system/cilium-", "crashes")
	v.requireWrites(controlPlaneOnly)
	v.cluster.BreakCNI(false)
	v.requireSuccess(bothPatches)
}

func TestAFieldThatSomeoneElseChangedStopsTheRunAndShowsBothValues(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.startFrozen()
	v.setWorkersVersion("v1.33.6")
	v.cluster.Freeze(false)
	if u := v.awaitState(fleet.NeedsAttention); !strings.Contains(u.Status, "v1.33.6") || !strings.Contains(u.Status, newVersion) {
		t.Errorf("the status is %q, want both values", u.Status)
	}
	v.setWorkersVersion(oldVersion)
	v.decide(fleet.Retry)
	v.awaitState(fleet.Succeeded)
}

func TestARefusedWriteNeedsAttentionAndCanBeRetried(t *testing.T) {
	v := newFixture(t).requestSmall()
	revoke := sync.OnceFunc(func() { v.management.SetFault(apiserver.ReadOnly) }) // any earlier, preflight would find it
	v.driver.onApply(func(_ fleet.Step, apply func() error) error { revoke(); return apply() })
	v.decide(fleet.Approve)
	if u := v.awaitState(fleet.NeedsAttention); !strings.Contains(u.Status, "403") {
		t.Errorf("the status is %q, want the refusal", u.Status)
	}
	v.management.SetFault(apiserver.Healthy)
	v.decide(fleet.Retry)
	v.requireSuccess(bothPatches)
}

func TestAnOutageIsShownAndWaitedOut(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.management.SetFault(apiserver.Down)
	v.decide(fleet.Approve)
	if u := v.awaitStatus("can be read again"); u.State != fleet.Running || u.UnobservedSince.IsZero() {
		t.Errorf("the upgrade is %s and unobserved since %v, want it running and out of sight", u.State, u.UnobservedSince)
	}
	v.management.SetFault(apiserver.Healthy)
	v.requireSuccess(bothPatches)
}

func TestAWriteWhoseReplyIsLostIsNotMadeAgain(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.management.SetFault(apiserver.LoseReplies)
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}

func TestARestartOnEitherSideOfEachWriteEndsTheSame(t *testing.T) {
	v := newFixture(t).requestSmall()
	stops := make(chan struct{}, 4)
	var calls atomic.Int32
	v.driver.onApply(func(_ fleet.Step, apply func() error) error {
		if calls.Add(1)%2 == 0 {
			_ = apply() // the process dies before it hears the answer
		}
		stops <- struct{}{}
		return fault.Errorf(fault.Unavailable, "killed")
	})
	v.decide(fleet.Approve)
	for range cap(stops) {
		<-stops
		v.restart()
	}
	v.requireSuccess(bothPatches)
}

func TestAPanicInADriverIsRecordedAndSurvived(t *testing.T) {
	v := newFixture(t).requestSmall()
	var exploded atomic.Bool
	v.driver.onObserve(func(_ fleet.Step, observe func() error) error {
		if !exploded.Swap(true) {
			panic("bad data")
		}
		return observe()
	})
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
	timeline := testkit.Must(v.DB.Timeline(v.ctx(), v.id, fleet.Query{Limit: fleet.MaxPageSize})).Items
	if !slices.ContainsFunc(timeline, func(e fleet.Event) bool { return strings.Contains(e.Message, "internal error") }) {
		t.Error("the timeline does not show the failure")
	}
}

func TestOfManyRacingRequestsOneIsStored(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.decide(fleet.Reject)
	var stored atomic.Int32
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			switch _, err := v.upgrades.Request(v.ctx(), operator, v.named("prod").ID, fleet.Request{Version: testkit.Must(fleet.ParseVersion(newVersion))}); {
			case err == nil:
				stored.Add(1)
			case fault.CodeOf(err) != fault.Conflict:
				t.Errorf("got %v, want a conflict", err)
			}
		})
	}
	racing.Wait()
	if stored.Load() != 1 {
		t.Errorf("%d requests were stored, want 1", stored.Load())
	}
}
