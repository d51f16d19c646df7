package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

// TestEveryCrashPoint records an undisturbed run of each scenario, and then repeats the scenario until the process has been
// killed before and after each of its outside writes and commits. Each run must end as the first did.
func TestEveryCrashPoint(t *testing.T) { atEveryPoint(t, kill) }

// TestEveryCommitThatFails does the same, but fails each commit once instead of killing the process.
func TestEveryCommitThatFails(t *testing.T) { atEveryPoint(t, refuseCommit) }

// quickScenarios are the scenarios of the quick tier: one that writes to a cluster, and one that writes to AWS.
var quickScenarios = []string{"Cluster API with new images", "an import that claims, and its removal"}

func atEveryPoint(t *testing.T, failure failureMode) {
	t.Parallel()
	for name, setUp := range scenarios {
		if testing.Short() && !slices.Contains(quickScenarios, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recorded := &faultInjector{points: map[string]bool{}}
			want := recorded.run(t, setUp)
			if len(recorded.writes) == 0 {
				t.Fatal("the undisturbed run wrote nothing")
			}

			s := &faultInjector{failure: failure, points: map[string]bool{}}
			missed := func() []string {
				return slices.DeleteFunc(slices.Sorted(maps.Keys(recorded.points)), func(point string) bool {
					_, hit := s.points[point]
					return hit || !recorded.points[point] || !failure.appliesTo(point)
				})
			}
			// A fault can remove a later point from its run: a kill after a write skips the commit of the result.
			runs := 0
			for ; runs < 2 || len(missed()) > 0 && runs < 12; runs++ {
				requireEqual(t, "the end", s.run(t, setUp), want)
			}
			requireEqual(t, "the points that were never hit", missed(), []string{})
			t.Logf("%d points recorded, and %d hit in %d runs", len(recorded.points), len(s.points), runs)
		})
	}
}

type failureMode int

const (
	none failureMode = iota
	kill
	refuseCommit
)

func (m failureMode) appliesTo(point string) bool {
	return m != refuseCommit || strings.HasPrefix(point, "before commit")
}

// faultInjector injects one fault at each write and commit. It finds them at the network and the database, so it needs no list of them.
type faultInjector struct {
	failure failureMode

	mu sync.Mutex
	// points holds the points reached so far, and whether each occurs in every run. A commit that only records progress depends on timing.
	points map[string]bool
	writes []string // the writes that were served in this run
	dead   bool     // the process was killed, so nothing that it does has any effect
}

var errInjected = errors.New("injected by the test")

// failsAt reports whether the process fails at a point.
func (s *faultInjector) failsAt(point string, certain bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, met := s.points[point]; s.dead || met || !s.failure.appliesTo(point) {
		return s.dead
	}
	s.points[point], s.dead = certain, s.failure == kill
	return s.failure != none
}

func (s *faultInjector) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *faultInjector) run(t *testing.T, setUp func(*fixture) scenario) (end finalState) {
	t.Run("run", func(t *testing.T) {
		w := openFixture(t, polls, hasCatalog, silent)
		scenario := setUp(w)
		s.writes, s.dead = nil, false
		w.DB.AroundCommit(func(pending db.Reader, commit func() error) error { return s.commit(w, pending, commit) })
		w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
			s.intercept(w, reply, r, serve)
		})
		if !testkit.Eventually(waitTimeout, func() bool { s.restartIfKilled(w); return scenario.advance() }) {
			statuses := display.Strings(testkit.Must(w.DB.Upgrades(w.ctx(), fleet.Query{})).Items, func(u fleet.Upgrade) string { return u.Status })
			t.Fatalf("it never ended; the upgrades say %q, and the trail is %q", statuses, auditTrail(w.DB.Reader))
		}
		w.stop()
		end = scenario.end()
	})
	if t.Failed() {
		t.FailNow()
	}
	return end
}

func silent(w *fixture) { w.Log = slog.New(slog.DiscardHandler) }

func (s *faultInjector) restartIfKilled(w *fixture) {
	var dead bool
	if s.locked(func() { dead = s.dead }); dead {
		w.stop()
		s.locked(func() { s.dead = false })
		w.start()
	}
}

func (s *faultInjector) intercept(w *fixture, reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
	if !r.Writes {
		serve(reply)
		return
	}
	point := r.Name + " after " + positionIn(auditTrail(w.DB.Reader))
	if _, resource, ok := strings.Cut(string(r.Body), "ResourceId.1="); ok { // a claim tags several kinds of resource in a row
		point += " of " + strings.Split(resource, "-")[0]
		if strings.Contains(resource, "added-cluster") {
			point += ", with real names"
		}
		if strings.Contains(resource, "Tag.1.Key=CloudSecondaryClusterID") {
			point += ", in its second slot"
		}
	}
	if s.failsAt("before "+point, true) {
		panic(http.ErrAbortHandler)
	}
	if !hasStoredIntent(w) && !refreshesInsights(r) {
		w.t.Errorf("%s has no stored intent", point)
	}
	answer := httptest.NewRecorder()
	serve(answer)
	s.locked(func() { s.writes = append(s.writes, r.Name) })
	if s.failsAt("after "+point, true) {
		panic(http.ErrAbortHandler)
	}
	replay(reply, answer)
}

func replay(reply http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(reply.Header(), answer.Header())
	reply.WriteHeader(answer.Code)
	_, _ = reply.Write(answer.Body.Bytes())
}

// hasStoredIntent reports whether the database says that some write is due.
func hasStoredIntent(w *fixture) bool {
	ctx := context.Background()
	return len(testkit.Must(w.DB.VPCsInTransition(ctx))) > 0 || slices.ContainsFunc(testkit.Must(w.DB.Upgrades(ctx, fleet.Query{})).Items, func(u fleet.Upgrade) bool {
		p := u.Progress[u.Current()]
		mergesOrCloses := func(id fleet.PullID) bool { return u.Pull(id).Merging || u.Pull(id).CloseBecause != "" }
		return u.UnderWay() && p.Write == fleet.WriteIntended || slices.ContainsFunc(u.FollowedPulls(), mergesOrCloses)
	})
}

func (s *faultInjector) commit(w *fixture, pending db.Reader, commit func() error) error {
	stored, after := auditTrail(w.DB.Reader), auditTrail(pending)
	point, audited := "commit of "+positionIn(after), len(after) > len(stored)
	if !audited {
		point = "commit at " + callSite() + " after " + positionIn(stored)
	}
	if s.failsAt("before "+point, audited) {
		return errInjected
	}
	if err := commit(); err != nil {
		return err
	}
	if s.failsAt("after "+point, audited) {
		return errInjected
	}
	return nil
}

// auditTrail lists the audit rows of upgrades, rollouts and claims, oldest first. It omits upgrade.follow, which only a lost response causes.
func auditTrail(r db.Reader) (trail []string) {
	testkit.Check(r.WalkAudit(context.Background(), fleet.Query{}, func(batch []fleet.Event) error {
		for _, e := range batch {
			if !strings.HasPrefix(e.Action, "cluster.") && e.Action != "upgrade.follow" {
				trail = append(trail, strings.TrimSpace(e.Action+" "+e.ClusterName))
			}
		}
		return nil
	}))
	return trail
}

// positionIn identifies the end of a trail by its last row, and that row's count.
func positionIn(trail []string) string {
	if len(trail) == 0 {
		return "the start"
	}
	last := trail[len(trail)-1]
	return fmt.Sprintf("%s #%d", last, len(slices.DeleteFunc(slices.Clone(trail), func(change string) bool { return change != last })))
}

// callSite returns the lines in the services that led to a commit.
func callSite() string {
	var site []string
	callers := make([]uintptr, 32)
	for frames, more := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]), true; more && len(site) < 3; {
		var f runtime.Frame
		if f, more = frames.Next(); strings.HasPrefix(f.Function, "slipway/jobs") && !strings.HasSuffix(f.File, "_test.go") {
			site = append(site, fmt.Sprint(path.Base(f.File), ":", f.Line))
		}
	}
	return strings.Join(site, " < ")
}
