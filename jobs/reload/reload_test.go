package reload

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/config"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
)

const (
	limit  = "maxRunningUpgrades: 5\n"
	freeze = "freezes: [{name: winter, from: 2026-12-20, until: 2027-01-04}]\n"
)

var ada = account.User{Name: "ada"}

// fixture is the service over a real file and real SQLite. It polls only when a test says so.
type fixture struct {
	*Service
	t       *testing.T
	file    *config.Live
	logs    testkit.Transcript
	signals chan os.Signal
	applied [][]string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, signals: make(chan os.Signal)}
	path, getenv := filepath.Join(t.TempDir(), "slipway.yaml"), func(string) string { return "" }
	testkit.Check(os.WriteFile(path, []byte(limit+freeze), 0o600))
	f.file = config.NewLive(path, getenv, testkit.Must(config.Read(path, getenv)))
	env := jobs.Env{DB: testkit.Must(db.Open(t.Context(), filepath.Join(t.TempDir(), "db"))), Log: slog.New(slog.NewTextHandler(&f.logs, nil)), Now: time.Now}
	t.Cleanup(func() { testkit.Check(env.DB.Close()) })
	f.Service = New(env, Options{File: f.file, Poll: time.Hour, Signals: f.signals, Applied: func(_ context.Context, change fleet.ConfigChange) error {
		f.applied = append(f.applied, change.Keys())
		return nil
	}})
	return f
}

func (f *fixture) write(text string) { testkit.Check(os.WriteFile(f.file.Path(), []byte(text), 0o600)) }

func (f *fixture) polls(times int) {
	for range times {
		testkit.Check(f.poll(f.t.Context()))
	}
}

func (f *fixture) wantInForce(maxRunning, freezes int) {
	f.t.Helper()
	rules := f.file.Current().Rules
	testkit.WantEqual(f.t, [2]int{rules.MaxRunning, len(rules.Calendar.Freezes)}, [2]int{maxRunning, freezes})
}

func (f *fixture) trail() []string {
	events := testkit.Must(f.DB.Audit(f.t.Context(), fleet.Query{Sort: "time"})).Items
	return display.Strings(events, func(e fleet.Event) string { return e.Actor + " " + e.Action + " " + e.Message })
}

func TestAChangedFileIsLoadedOnceAndAudited(t *testing.T) {
	f := newFixture(t)
	changed := f.DB.Changed()
	if f.polls(3); f.DB.Changed() != changed {
		t.Error("a file that has not changed caused a commit")
	}
	f.write("maxRunningUpgrades: 7\ncatalog: [{version: v1.34.1}]\nutilities: []")
	f.polls(4)
	f.wantInForce(7, 0)
	testkit.WantEqual(t, f.trail(), []string{
		"(slipway) config.reload Reloaded the config file: added catalog; changed maxRunningUpgrades; removed freezes; a restart is needed for utilities",
	})
	testkit.WantEqual(t, f.applied, [][]string{{"catalog", "maxRunningUpgrades", "freezes"}})
	testkit.WantEqual(t, f.Status().NeedsRestart, []string{"utilities"})
}

func TestAFileThatIsStillBeingWrittenIsNotLoaded(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{"", limit, limit + freeze[:20], limit + freeze} {
		f.write(text)
		f.polls(1)
		f.wantInForce(5, 1)
	}
	testkit.WantEqual(t, f.trail(), []string{})
}

func TestABadFileChangesNothingAndSaysSoOnce(t *testing.T) {
	for cause, spoil := range map[string]func(*fixture){
		`unknown key "freeze"`: func(f *fixture) { f.write("maxRunningUpgrades: 7\nfreeze: []") },
		"it has no keys":       func(f *fixture) { f.write("") },
		"no such file":         func(f *fixture) { testkit.Check(os.Remove(f.file.Path())) },
	} {
		f := newFixture(t)
		loaded := f.Status().LoadedAt
		spoil(f)
		f.polls(5)
		status, err := f.Reload(t.Context(), ada)
		testkit.WantError(t, err, fault.Invalid, cause)
		f.wantInForce(5, 1)
		if !strings.Contains(status.Problem, cause) || status.ProblemSince.IsZero() || !status.LoadedAt.Equal(loaded) {
			t.Errorf("the status is %+v", status)
		}
		if trail := f.trail(); len(trail) != 1 || !strings.Contains(trail[0], "config.refuse") || strings.Count(f.logs.String(), "is refused") != 1 {
			t.Errorf("it audited %q, and logged:\n%s", trail, &f.logs)
		}

		f.write(limit + freeze)
		f.polls(2)
		if status := f.Status(); status.Problem != "" || !status.ProblemSince.IsZero() || len(f.trail()) != 2 || f.applied != nil {
			t.Errorf("once it is mended, the status is %+v and the trail %q", status, f.trail())
		}
	}
}

func TestAConfigMapsSwapAndAnEditorsRenameAreFollowed(t *testing.T) {
	f := newFixture(t)
	in := func(name string) string { return filepath.Join(filepath.Dir(f.file.Path()), name) }
	link := func(target, name string) {
		testkit.Check(errors.Join(os.Symlink(target, in("..tmp")), os.Rename(in("..tmp"), in(name))))
	}
	link("..data/slipway.yaml", "slipway.yaml")
	for _, version := range []string{"1", "2"} {
		testkit.Check(errors.Join(os.Mkdir(in(version), 0o700), os.WriteFile(in(version+"/slipway.yaml"), []byte("maxRunningUpgrades: "+version), 0o600)))
		link(version, "..data")
		f.polls(2)
	}
	f.wantInForce(2, 0)
	testkit.Check(errors.Join(os.WriteFile(in("new"), []byte(limit), 0o600), os.Rename(in("new"), f.file.Path())))
	f.polls(2)
	f.wantInForce(5, 0)
}

func TestNothingIsInForceWithoutItsAuditRow(t *testing.T) {
	f := newFixture(t)
	f.write(limit)
	f.DB.AroundCommit(func(db.Reader, func() error) error { return errors.New("the disk is full") })
	if f.polls(1); f.poll(t.Context()) == nil {
		t.Error("the failure was not reported")
	}
	f.wantInForce(5, 1)
	f.DB.AroundCommit(func(_ db.Reader, commit func() error) error { return commit() })
	f.polls(1)
	f.wantInForce(5, 0)
}

func TestAUserOrASignalReloadsAtOnceAndPagesSeeIt(t *testing.T) {
	f := newFixture(t)
	var inForce []int
	f.DB.AroundCommit(func(_ db.Reader, commit func() error) error {
		inForce = append(inForce, f.file.Current().Rules.MaxRunning)
		return commit()
	})
	f.write("maxRunningUpgrades: 6")
	testkit.Must(f.Reload(t.Context(), ada))
	if !strings.HasPrefix(f.trail()[0], "ada config.reload") || !slices.Contains(inForce, 6) {
		t.Errorf("it audited %q, and committed under the limits %v", f.trail(), inForce)
	}

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { testkit.Check(f.Run(ctx)) })
	f.write("maxRunningUpgrades: 8")
	f.signals <- syscall.SIGHUP
	f.signals <- syscall.SIGHUP // it is taken once the first has been handled
	cancel()
	running.Wait()
	f.wantInForce(8, 0)
}

func TestWithoutAFileThereIsNothingToReload(t *testing.T) {
	status, err := New(jobs.Env{}, Options{}).Reload(t.Context(), ada)
	testkit.WantError(t, err, fault.Invalid, "--config")
	testkit.WantEqual(t, status, fleet.ConfigStatus{})
}
