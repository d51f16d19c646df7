// Package reload puts a changed config file in force while Slipway runs.
package reload

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
	"slipway/jobs"
)

// File is the config file. Its errors hold no credential.
type File interface {
	Path() string
	Read() (text string, err error)
	// Parse checks a text and changes nothing. Calling apply puts it in force.
	Parse(text string) (change fleet.ConfigChange, apply func(), err error)
}

// Options are the service's settings and dependencies.
type Options struct {
	File    File             // nil if the server has none
	Poll    time.Duration    // zero means 2 s
	Signals <-chan os.Signal // each one reloads at once
	// Applied is called after each reload that changes a setting.
	Applied func(context.Context, fleet.ConfigChange) error
}

// Service reloads the config file when it changes, and on request.
type Service struct {
	jobs.Env
	options Options
	status  atomic.Pointer[fleet.ConfigStatus]

	mu               sync.Mutex // one reload at a time
	polled, accepted *reading   // nil until the first
}

var errNoFile = fault.Errorf(fault.Invalid, "there is no config file to reload: start the server with --config and a regular file")

// reading is the result of one read of the file.
type reading struct{ text, problem string }

func (r reading) equals(other *reading) bool { return other != nil && r == *other }

// New returns a service whose file has just been loaded.
func New(env jobs.Env, options Options) *Service {
	options.Poll = cmp.Or(options.Poll, 2*time.Second)
	s := &Service{Env: env, options: options}
	var status fleet.ConfigStatus
	if options.File != nil {
		status = fleet.ConfigStatus{File: options.File.Path(), LoadedAt: env.Now()}
	}
	s.status.Store(&status)
	return s
}

// Status returns the outcome of the last reload.
func (s *Service) Status() fleet.ConfigStatus { return *s.status.Load() }

// Reload reads the file now. The error is Invalid if there is no file, or if it is refused.
func (s *Service) Reload(ctx context.Context, by account.User) (fleet.ConfigStatus, error) {
	if s.options.File == nil {
		return s.Status(), errNoFile
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A caller who hangs up must not leave a reload half done.
	err := s.load(context.WithoutCancel(ctx), by.Name, s.read())
	status := s.Status()
	if err == nil && status.Problem != "" {
		err = fault.Errorf(fault.Invalid, "the config file is refused, so nothing has changed: %s", status.Problem)
	}
	return status, err
}

// Run reloads the file when its content changes, and on each signal, until ctx ends.
// It polls, because that works on any file system and through any rename or symlink swap.
func (s *Service) Run(ctx context.Context) error {
	for s.options.File == nil {
		select {
		case <-s.options.Signals:
			s.Log.Warn(errNoFile.Error())
		case <-ctx.Done():
			return nil
		}
	}
	ticker := time.NewTicker(s.options.Poll)
	defer ticker.Stop()
	for {
		task := s.poll
		select {
		case <-ticker.C:
		case <-s.options.Signals:
			task = s.onSignal
		case <-ctx.Done():
			return nil
		}
		if err := safely.Run(func() error { return task(ctx) }); err != nil && ctx.Err() == nil {
			s.Log.Warn("will try again", "job", "reload", "error", err)
		}
	}
}

func (s *Service) onSignal(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load(ctx, fleet.System, s.read())
}

// poll waits for the same content twice in a row, since the first half of a file is often valid too.
// A refused file is checked again each time: the cause may be in another file that it names.
func (s *Service) poll(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.read()
	stable := r.equals(s.polled)
	if s.polled = &r; !stable || r.equals(s.accepted) && s.Status().Problem == "" {
		return nil
	}
	return s.load(ctx, fleet.System, r)
}

func (s *Service) read() reading {
	text, err := s.options.File.Read()
	if err != nil {
		return reading{problem: err.Error()}
	}
	return reading{text: text}
}

// load accepts or refuses what was read. It returns an error only if it could not record which.
func (s *Service) load(ctx context.Context, actor string, r reading) error {
	if r.problem != "" {
		return s.refuse(ctx, actor, r.problem)
	}
	change, apply, err := s.options.File.Parse(r.text)
	if err != nil {
		return s.refuse(ctx, actor, err.Error())
	}
	old := s.Status()
	status := fleet.ConfigStatus{File: old.File, LoadedAt: s.Now(), NeedsRestart: change.NeedsRestart}
	changed := len(change.Keys()) > 0
	if !changed && old.Problem == "" && slices.Equal(old.NeedsRestart, status.NeedsRestart) {
		s.accepted = &r
		s.status.Store(&status)
		return nil
	}

	// The audit row comes first, so that no setting is ever in force without one.
	event := fleet.Event{At: status.LoadedAt, Actor: actor, Action: "config.reload", Message: "Reloaded the config file: " + describe(change)}
	if err := s.DB.Update(ctx, func(tx db.Tx) error { return tx.Record(ctx, event) }); err != nil {
		return err
	}
	apply()
	s.accepted = &r
	s.Log.InfoContext(ctx, "reloaded the config file", "file", status.File, "change", describe(change))
	if changed {
		if err := s.options.Applied(ctx, change); err != nil {
			s.Log.WarnContext(ctx, "the config file is in force, but what depends on it is not yet up to date", "error", err)
		}
	}
	return s.publish(ctx, status)
}

// refuse reports a problem, unless it is the one that was reported last.
func (s *Service) refuse(ctx context.Context, actor, problem string) error {
	status := s.Status()
	if status.Problem == problem {
		return nil
	}
	now := s.Now()
	event := fleet.Event{At: now, Actor: actor, Action: "config.refuse", Message: "Refused the config file, so nothing has changed: " + problem}
	if err := s.DB.Update(ctx, func(tx db.Tx) error { return tx.Record(ctx, event) }); err != nil {
		return err
	}
	s.Log.ErrorContext(ctx, "the config file is refused, so the earlier settings stay in force", "file", status.File, "error", problem)
	status.Problem, status.ProblemSince = problem, cmp.Or(status.ProblemSince, now)
	return s.publish(ctx, status)
}

// publish stores the status, and has the open pages rendered again, which no query would tell them to.
func (s *Service) publish(ctx context.Context, status fleet.ConfigStatus) error {
	s.status.Store(&status)
	return s.DB.Update(ctx, func(tx db.Tx) error { tx.InvalidateWatches(); return nil })
}

func describe(c fleet.ConfigChange) string {
	var clauses []string
	add := func(verb string, keys []string) {
		if len(keys) > 0 {
			clauses = append(clauses, verb+" "+strings.Join(keys, ", "))
		}
	}
	add("added", c.Added)
	add("changed", c.Changed)
	add("removed", c.Removed)
	add("a restart is needed for", c.NeedsRestart)
	return cmp.Or(strings.Join(clauses, "; "), "it matches the settings in force")
}
