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
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

// TestEveryCrashPoint records an undisturbed run of each story, and then tells the story again until the process has been
// killed before and after each of its outside writes and commits. Each run must end as the first did.
func TestEveryCrashPoint(t *testing.T) { atEveryPoint(t, kill) }

// TestEveryCommitThatFails does the same with a disk that refuses each commit once, and a process that lives on.
func TestEveryCommitThatFails(t *testing.T) { atEveryPoint(t, refuseCommit) }

// quickStories are those that the quick tier tells: one that writes to a cluster, and one that writes to AWS.
var quickStories = []string{"Cluster API with new images", "an import that claims, and its removal"}

func atEveryPoint(t *testing.T, blow blow) {
	t.Parallel()
	for name, tell := range stories {
		if testing.Short() && !slices.Contains(quickStories, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recorded := &saboteur{points: map[string]bool{}}
			want := recorded.run(t, tell)
			if len(recorded.writes) == 0 {
				t.Fatal("the undisturbed run wrote nothing")
			}

			s := &saboteur{blow: blow, points: map[string]bool{}}
			missed := func() []string {
				return slices.DeleteFunc(slices.Sorted(maps.Keys(recorded.points)), func(point string) bool {
					_, struck := s.points[point]
					return struck || !recorded.points[point] || !blow.fits(point)
				})
			}
			// One blow can take another point out of its run, as a kill after a write does the commit of its answer.
			runs := 0
			for ; runs < 2 || len(missed()) > 0 && runs < 12; runs++ {
				requireEqual(t, "the end", s.run(t, tell), want)
			}
			requireEqual(t, "the points that were never struck", missed(), []string{})
			t.Logf("%d points recorded, and %d struck in %d runs", len(recorded.points), len(s.points), runs)
		})
	}
}

type blow int

const (
	none blow = iota
	kill
	refuseCommit
)

func (b blow) fits(point string) bool {
	return b != refuseCommit || strings.HasPrefix(point, "before commit")
}

// saboteur strikes once at each point that it meets. It finds them on the wire and at the database, so it knows nothing of what Slipway writes.
type saboteur struct {
	blow blow

	mu sync.Mutex
	// points holds those that were met, and whether each is sure to come again. A commit of mere progress depends on timing.
	points map[string]bool
	writes []string // those of this run that were served
	dead   bool     // nothing that the process does has any effect
}

var errStruck = errors.New("struck by the test")

// strikes reports whether the process cannot get past a point.
func (s *saboteur) strikes(point string, sure bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, met := s.points[point]; s.dead || met || !s.blow.fits(point) {
		return s.dead
	}
	s.points[point], s.dead = sure, s.blow == kill
	return s.blow != none
}

func (s *saboteur) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *saboteur) run(t *testing.T, tell func(*fixture) story) (end ending) {
	t.Run("run", func(t *testing.T) {
		w := openFixture(t, hasCatalog, silent)
		story := tell(w)
		s.writes, s.dead = nil, false
		w.DB.AroundCommit(func(pending db.Reader, commit func() error) error { return s.commit(w, pending, commit) })
		w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
			s.carry(w, reply, r, serve)
		})
		if !testkit.Eventually(waitTimeout, func() bool { s.revive(w); return story.goOn() }) {
			t.Fatalf("it never ended; the trail is %q", trailOf(w.DB.Reader))
		}
		w.stop()
		end = story.end()
	})
	if t.Failed() {
		t.FailNow()
	}
	return end
}

func silent(w *fixture) { w.Log = slog.New(slog.DiscardHandler) }

func (s *saboteur) revive(w *fixture) {
	var dead bool
	if s.locked(func() { dead = s.dead }); dead {
		w.stop()
		s.locked(func() { s.dead = false })
		w.start()
	}
}

func (s *saboteur) carry(w *fixture, reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
	if !r.Writes {
		serve(reply)
		return
	}
	point := r.Name + " after " + placeIn(trailOf(w.DB.Reader))
	if _, resource, ok := strings.Cut(string(r.Body), "ResourceId.1="); ok { // a claim tags several kinds of resource in a row
		point += " of " + strings.Split(resource, "-")[0]
		if strings.Contains(resource, "added-cluster") {
			point += ", with real names"
		}
		if strings.Contains(resource, "Tag.1.Key=CloudSecondaryClusterID") {
			point += ", in its second slot"
		}
	}
	if s.strikes("before "+point, true) {
		panic(http.ErrAbortHandler)
	}
	if !intended(w) && !refreshesInsights(r) {
		w.t.Errorf("%s has no stored intent", point)
	}
	answer := httptest.NewRecorder()
	serve(answer)
	s.locked(func() { s.writes = append(s.writes, r.Name) })
	if s.strikes("after "+point, true) {
		panic(http.ErrAbortHandler)
	}
	replay(reply, answer)
}

func replay(reply http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(reply.Header(), answer.Header())
	reply.WriteHeader(answer.Code)
	_, _ = reply.Write(answer.Body.Bytes())
}

// intended reports whether the database says that some write is due.
func intended(w *fixture) bool {
	ctx := context.Background()
	return len(testkit.Must(w.DB.UnsettledVPCs(ctx))) > 0 || slices.ContainsFunc(testkit.Must(w.DB.StartedUpgrades(ctx)), func(u fleet.Upgrade) bool {
		return u.Progress[u.Current()].Write == fleet.WriteIntended
	})
}

func (s *saboteur) commit(w *fixture, pending db.Reader, commit func() error) error {
	stored, after := trailOf(w.DB.Reader), trailOf(pending)
	point, audited := "commit of "+placeIn(after), len(after) > len(stored)
	if !audited {
		point = "commit at " + callSite() + " after " + placeIn(stored)
	}
	if s.strikes("before "+point, audited) {
		return errStruck
	}
	if err := commit(); err != nil {
		return err
	}
	if s.strikes("after "+point, audited) {
		return errStruck
	}
	return nil
}

// trailOf lists the changes of upgrades, rollouts and claims, oldest first. It leaves out the one row that only a lost answer brings.
func trailOf(r db.Reader) (trail []string) {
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

// placeIn names the end of a trail by its last change, and how many of those there have been.
func placeIn(trail []string) string {
	if len(trail) == 0 {
		return "the start"
	}
	last := trail[len(trail)-1]
	return fmt.Sprintf("%s #%d", last, len(slices.DeleteFunc(slices.Clone(trail), func(change string) bool { return change != last })))
}

// callSite names the lines of this package that led to a commit.
func callSite() string {
	var site []string
	callers := make([]uintptr, 32)
	for frames, more := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]), true; more && len(site) < 3; {
		var f runtime.Frame
		if f, more = frames.Next(); strings.HasPrefix(f.Function, "slipway/jobs.") && !strings.HasSuffix(f.File, "_test.go") {
			site = append(site, fmt.Sprint(path.Base(f.File), ":", f.Line))
		}
	}
	return strings.Join(site, " < ")
}
